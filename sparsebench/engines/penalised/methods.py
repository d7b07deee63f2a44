"""The Lasso at any penalties by any of the solvers, all to the same duality gap."""

from dataclasses import replace

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.descent.loop import compiled_for, shared_out, whole_loss
from sparsebench.engines.design import Design
from sparsebench.engines.penalised.direct import DirectSolver
from sparsebench.engines.penalised.lars import lars_knots
from sparsebench.engines.penalised.path import LassoPath, LassoSolver
from sparsebench.engines.penalised.penalty import Penalty
from sparsebench.engines.penalised.stages import FAR, stages
from sparsebench.engines.penalised.tolerance import Tolerance
from sparsebench.engines.penalised.unpenalised import Unpenalised
from sparsebench.engines.spectrum import top_eigenvalue
from sparsebench.engines.working_set import WorkingSet, gram_limit
from sparsebench.kernels.penalised.objective import ROUNDING, duality_gap, penalty_value
from sparsebench.kernels.penalised.proximal import MOMENTUM, Proximal, iterate

# The default limit on iterations, which differ widely in cost.
BUDGETS = {"cd": 1000, "ista": 1_000_000, "fista": 1_000_000, "hoff": 20_000, "lars": 100_000}

# Later stages are slow to mend an error that leaves the fit unchanged, so a stage is precise while that is cheap:
# while the support is under half the rows. Beyond that, one looser than the default leaves too many columns.
_SPARSE_STAGE_TOL, _DENSE_STAGE_TOL = 1e-6, 1e-4

_FIRST_CHECKPOINT = 1000  # proximal steps before the first look at their progress


def largest_alpha(design: Design, penalty: Penalty) -> float:
    """The least alpha at which every coefficient that has an l1 penalty is zero."""
    correlations, free = design.z, Unpenalised(design, penalty)
    if free.columns.size:
        w = np.zeros(design.n_features)
        w[free.columns] = free.best(w[free.columns], design.z[free.columns])
        correlations = _residual_correlations(design, w)[1]
    return float(penalty.entry_levels(correlations).max())


def solve_one(solver: LassoSolver, alpha: float, start: Array | None, always_finish: bool = False) -> LassoPath:
    """The solution at `alpha` by `solver.method`. LARS always starts from zero.

    Coordinate descent finishes what another method cannot for rounding, or, with `always_finish`, for its budget.
    """
    path = solve_path(solver, np.array([alpha], float), start)
    if solver.method == "cd" or not path.missed().size:
        return path
    budget = BUDGETS["cd"] if always_finish else solver.max_iter - int(path.n_iter[0])
    if not budget:
        return path
    finisher = replace(solver, method="cd", max_iter=budget)
    rest = solve_path(finisher, np.array([alpha], float), path.last(solver.design.n_features))
    return rest._replace(n_iter=path.n_iter + rest.n_iter)


def solve_path(solver: LassoSolver, alphas: Array, start: Array | None = None) -> LassoPath:
    """The path for decreasing `alphas`; the first begins at `start`. Only "cd" and "hoff" take several."""
    parts: list[LassoPath] = []
    for run in np.split(alphas, 1 + np.flatnonzero(alphas[:-1] > FAR * alphas[1:])):
        if parts:
            start = parts[-1].last(solver.design.n_features)
        start, spent = _approach(solver, run[0], start)
        parts.append(_by_method(replace(solver, max_iter=solver.max_iter - spent), run, start))
        parts[-1].n_iter[0] += spent
    return _mend_directly(solver, alphas, _joined(parts))


def _mend_directly(solver: LassoSolver, alphas: Array, path: LassoPath) -> LassoPath:
    """Solve again by orthogonal factors where the rounding of correlations may have spoilt a solution: where
    the penalty is lost in it, or coordinate descent has failed in its whole default budget."""
    design, d = solver.design, solver.design.n_features
    is_patient = solver.method == "cd" and solver.max_iter >= BUDGETS["cd"]
    if d > gram_limit(design) or solver.penalty.has_ridge or (path.missed().size and not is_patient):
        return path
    lengths = np.sqrt(design.norms[path.columns])
    rounding = ROUNDING * (np.abs(path.coefs) @ lengths) * lengths.max(initial=0.0)
    lost = np.empty(0, np.int64) if solver.penalty.positive else np.flatnonzero((alphas < rounding) & (path.gaps > 0))
    if not (lost.size or path.missed().size):
        return path
    direct, coefs = DirectSolver(design), np.zeros((alphas.size, d))
    coefs[:, path.columns] = path.coefs
    plain, factors = direct.least_squares(), solver.penalty.factors(np.arange(d))
    for i in lost:
        penalty = alphas[i] * np.abs(plain) @ factors  # no loss is below that of least squares, so this bounds its gap
        value = direct.loss(plain) + penalty
        if value + solver.tolerance.floor < direct.loss(coefs[i]) + alphas[i] * np.abs(coefs[i]) @ factors:
            coefs[i], path.gaps[i], path.goals[i] = plain, penalty, solver.tolerance.goal(value, plain, design.norms)
    for i in path.missed():
        if (w := direct.lasso(alphas[i] * factors, solver.penalty.positive)) is not None:
            gap, goal = _gap_and_goal(solver, float(alphas[i]), w)
            if gap < path.gaps[i]:
                coefs[i], path.gaps[i], path.goals[i] = w, gap, goal
    return path._replace(columns=np.arange(d), coefs=coefs)


def _approach(solver: LassoSolver, alpha: float, start: Array | None) -> tuple[Array | None, int]:
    """A start that is near enough to `alpha`, and the iterations that it took: at most half of the budget."""
    design, spent = solver.design, 0
    level = solver.penalty.entry_levels(design.z).max()
    if solver.method == "lars" or design.n_features < design.rows.size or not 0 < FAR * alpha < level:
        return start, spent
    if start is not None and start.any():
        level = solver.penalty.entry_levels(_residual_correlations(design, start)[1]).max()
    for stage in stages(level, alpha, least=ROUNDING * level):
        if (budget := solver.max_iter // 2 - spent) <= 0:
            break
        is_sparse = start is None or 2 * np.count_nonzero(start) < design.rows.size
        tolerance = Tolerance.of(design, _SPARSE_STAGE_TOL if is_sparse else _DENSE_STAGE_TOL)
        path = _by_method(replace(solver, tolerance=tolerance, max_iter=budget), np.array([stage]), start)
        start, spent = path.last(design.n_features), spent + int(path.n_iter[0])
    return start, spent


def _by_method(solver: LassoSolver, alphas: Array, start: Array | None) -> LassoPath:
    design = solver.design
    if solver.method == "lars":
        return _by_lars(solver, float(alphas[0]))
    if solver.method in ("ista", "fista"):
        return _by_proximal_steps(solver, float(alphas[0]), start)
    if not (alphas.any() or solver.penalty.positive) and design.n_features <= gram_limit(design):
        w = DirectSolver(design).least_squares() if design.z.any() else np.zeros(design.n_features)
        return _joined([_single(w, 0.0, 0.0, 1)] * alphas.size)
    return solver.solve(alphas, start)


def _joined(parts: list[LassoPath]) -> LassoPath:
    if len(parts) == 1:
        return parts[0]
    columns, coefs = np.unique(np.concatenate([part.columns for part in parts])), []
    for part in parts:
        coefs.append(np.zeros((len(part.coefs), columns.size)))
        coefs[-1][:, np.searchsorted(columns, part.columns)] = part.coefs
    gaps, goals, n_iter = (np.concatenate([getattr(p, name) for p in parts]) for name in ("gaps", "goals", "n_iter"))
    return LassoPath(columns, np.vstack(coefs), gaps, goals, n_iter)


def _residual_correlations(design: Design, w: Array) -> tuple[float, Array]:
    """The squared norm of the residual at w, and its correlation with every column."""
    support = WorkingSet(design)
    support.add(np.flatnonzero(w))
    residual = design.target - support.fitted(w[support.columns])
    return residual @ residual, design.correlate(residual[None])[0]


def _single(w: Array, gap: float, goal: float, taken: int) -> LassoPath:
    return LassoPath(np.arange(w.size), w[None], np.array([gap]), np.array([goal]), np.array([taken]))


def _gap_and_goal(solver: LassoSolver, alpha: float, w: Array) -> tuple[float, float]:
    objective = solver.penalty.objective(alpha, np.arange(w.size), solver.design.norms)
    squares, correlations = _residual_correlations(solver.design, w)
    gap = duality_gap(objective, w, correlations, squares)
    return gap, solver.tolerance.goal(squares / 2 + penalty_value(objective, w), w, objective.norms)


def _by_lars(solver: LassoSolver, alpha: float) -> LassoPath:
    path = lars_knots(solver.design, alpha, solver.max_iter, True, bool(solver.penalty.positive))
    w = np.zeros(solver.design.n_features)
    w[path[-1].columns] = path[-1].coefs
    return _single(w, *_gap_and_goal(solver, alpha, w), len(path) - 1)


def _by_proximal_steps(solver: LassoSolver, alpha: float, start: Array | None) -> LassoPath:
    design, tolerance, limit = solver.design, solver.tolerance, solver.max_iter
    if not design.z.any():
        return _single(np.zeros(design.n_features), 0.0, 0.0, 0)
    if design.dtype == np.float32:  # the gradient is summed in float32
        floor = 1e-6 * design.null
        tolerance = tolerance._replace(absolute=max(tolerance.absolute, floor), floor=floor)
    w = np.zeros(design.n_features) if start is None else start * (design.scale > 0)
    # Each coordinate steps by the inverse of its squared norm, so the units of a column do not slow the rest.
    inverse = np.divide(1, design.norms, out=np.zeros(w.size), where=design.norms > 0)
    loss, taken, goal = whole_loss(design), 0, tolerance.absolute
    with shared_out(loss) as (loss,):
        step = inverse / top_eigenvalue(loss, design, np.sqrt(inverse))
        momentum = np.array([(1.0, 0.0)], MOMENTUM)
        state = Proximal(w, np.empty(w.size), step, w.copy(), momentum, solver.method == "fista")
        checkpoint, earlier = _FIRST_CHECKPOINT, np.inf
        while True:
            budget = min(min(limit, checkpoint) - taken, 10 + 10**9 // design.entries)  # so that Ctrl-C gets a chance
            objective = solver.penalty.objective(alpha, np.arange(w.size), design.norms, goal)
            used, gap, squares = compiled_for(loss, iterate)(loss, objective, state, budget)
            taken, value = taken + used, squares / 2 + alpha * np.abs(w).sum()
            goal = tolerance.goal(value, w, design.norms)
            if gap <= goal or taken == limit:
                break
            if taken == checkpoint:
                if value >= earlier:  # the last half of the steps gained nothing, so only rounding is left
                    break
                checkpoint, earlier = 2 * checkpoint, value
    return _single(w, gap, goal, taken)
