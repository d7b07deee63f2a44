"""One Lasso problem by any of the solvers, all to the same duality gap."""

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.descent import compiled_for, shared_out, whole_loss
from sparsebench.engines.design import Design
from sparsebench.engines.lars import lars_knots
from sparsebench.engines.lasso import LassoPath, LassoSolver
from sparsebench.engines.spectrum import top_eigenvalue
from sparsebench.engines.working_set import WorkingSet
from sparsebench.kernels.lasso import Objective, full_gap
from sparsebench.kernels.proximal import Proximal, iterate

# The default limit on iterations, which differ widely in cost.
BUDGETS = {"cd": 1000, "ista": 1_000_000, "fista": 1_000_000, "hoff": 20_000, "lars": 100_000}


def solve_one(solver: LassoSolver, alpha: float, start: Array | None) -> LassoPath:
    """The solution at `alpha` by `solver.method`. LARS always starts from zero."""
    if solver.method in ("cd", "hoff"):
        return solver.solve(np.array([alpha], float), start)
    design = solver.design
    rounded = solver.method != "lars" and design.X.dtype == np.float32  # their gradient is summed in float32
    tol = max(solver.tol, 1e-6 * design.null * rounded)
    objective = Objective(float(alpha), bool(solver.positive), design.norms, tol)
    if solver.method == "lars":
        w, taken, gap = _by_lars(design, objective, solver.max_iter)
    else:
        w = np.zeros(design.n_features) if start is None else start * (design.scale > 0)
        taken, gap = _by_proximal_steps(design, objective, w, solver.max_iter, solver.method == "fista")
    return LassoPath(np.arange(w.size), w[None], np.array([gap]), np.array([taken]), tol)


def _by_lars(design: Design, objective: Objective, max_iter: int) -> tuple[Array, int, float]:
    path = lars_knots(design, objective.alpha, max_iter, True, objective.positive)
    w, support = np.zeros(design.n_features), WorkingSet(design)
    w[path[-1].columns] = path[-1].coefs
    support.add(path[-1].columns)
    residual = design.target - support.fitted(path[-1].coefs)
    return w, len(path) - 1, full_gap(objective, w, design.correlate(residual[None])[0], residual @ residual, 0.0)


def _by_proximal_steps(design: Design, objective: Objective, w: Array, limit: int, fast: bool) -> tuple[int, float]:
    if not design.z.any():
        w[:] = 0.0
        return 0, 0.0
    # Each coordinate steps by the inverse of its squared norm, so the units of a column do not slow the rest.
    inverse = np.divide(1, design.norms, out=np.zeros(w.size), where=design.norms > 0)
    loss, taken = whole_loss(design), 0
    with shared_out(loss) as (loss,):
        step = inverse / top_eigenvalue(loss, design, np.sqrt(inverse))
        state = Proximal(w, np.empty(w.size), step, w.copy(), np.array([1.0, 0.0]), fast)
        while True:
            budget = min(limit - taken, 10 + 10**9 // design.entries)  # so that Ctrl-C gets a chance
            used, gap = compiled_for(loss, iterate)(loss, objective, state, budget)
            taken += used
            if gap <= objective.tol or taken == limit:
                return taken, gap
