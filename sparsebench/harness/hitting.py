"""Iterations and seconds to reach the minimax error, the only honest clock for a claim about complexity.

A stop chosen on validation rows wanders over a flat stretch that grows like sqrt(n), and would show scaling
where there is none.
"""

import warnings
from collections.abc import Callable
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from sparsebench.common import Array, Matrix
from sparsebench.estimators.hadamard import HadamardGD, estimate_w_max
from sparsebench.harness.measure import in_order
from sparsebench.harness.metrics import squared_error
from sparsebench.harness.solvers import SOLVERS
from sparsebench.harness.timing import timed
from sparsebench.problems.generator import Problem

FLAGS_OFF: dict[str, Any] = dict.fromkeys(("early_stopping", "fit_intercept", "standardize"), False)
LASSO_SLACK = 4  # the Lasso is biased, so its target is this much looser
# Each budget lets the descent go twice as far as the last, which for increasing steps is one more phase. A run far past
# the target would fit the noise, and the watched engine would then need every column.
_BUDGETS = {"constant": [2000 * 2**k for k in range(8)], "increasing": list(range(1400, 10_000, 280))}


class Hit(NamedTuple):
    """The first step at the target, and the time of a fit that ends there. NaN if it is never reached."""

    n_iter: float
    seconds: float


def literal(problem: Problem, schedule: str, max_iter: int, **overrides: Any) -> HadamardGD:
    """The talk's recursion with the authors' constants: no guard, no scaling, no intercept, no stop."""
    constants: dict[str, Any] = {"init_scale": 1e-12, "step_size": 1 / (20 * estimate_w_max(problem.X, problem.y))}
    return HadamardGD(schedule, max_iter=max_iter, **FLAGS_OFF | constants | overrides)


def quiet() -> Any:
    """A context for runs that may diverge or be cut short on purpose."""
    return warnings.catch_warnings(action="ignore", category=ConvergenceWarning)


def path_errors(model: Any, problem: Problem) -> Array:
    """The squared error of each stored iterate."""
    return ((model.coef_path_ - problem.coef) ** 2).sum(axis=1)


def first_step(model: Any, reached: Array) -> float:
    """The first stored step at which `reached` is true, or NaN."""
    return float(model.path_iter_[reached.argmax()]) if reached.any() else np.nan


def steps_until(problem: Problem, schedule: str, reached: Callable[[Array], Array]) -> float:
    """The literal recursion's first step that is `reached`, to within 5 steps or 0.2%, or NaN.

    `reached` judges each row of an array of iterates.
    """
    for budget in _BUDGETS[schedule]:
        model = literal(problem, schedule, budget, store_path=True, record_every=max(5, budget // 1000))
        step = first_step(model.fit(problem.X, problem.y), reached(model.coef_path_))
        if not np.isnan(step) or model.n_iter_ < budget:
            return step
    return np.nan


def steps_to_target(problem: Problem, schedule: str, slack: float = 1) -> float:
    """The first step within `slack` times the minimax error."""
    target = slack * problem.minimax_error
    return steps_until(problem, schedule, lambda path: ((path - problem.coef) ** 2).sum(axis=1) <= target)


def _fit_seconds(model: Any, X: Matrix, y: Array) -> float:
    """The time of a fit from the start, each on its own copy of the data."""
    return timed(lambda new, *data: new.fit(*data), arguments=lambda: (clone(model), deepcopy(X), y.copy())).seconds


def time_to_target(problem: Problem, solver: str, *, slack: float | None = None, engine: str = "dense") -> Hit:
    """How long a named solver takes to reach the minimax error `k noise^2 ln(d) / n` of a problem.

    "hadamard-constant" and "hadamard-increasing" run the talk's recursion on the dense engine, whose cost the
    claim is about. A fixed-alpha Lasso such as "lasso" or "sklearn-lasso" is given the theory's alpha, the
    noise floor, and a target 4 times looser. `slack` sets that factor for any solver, and `engine` is `HadamardGD`'s.
    """
    X, y = problem.X, problem.y
    if solver in ("hadamard-constant", "hadamard-increasing"):
        schedule = solver.removeprefix("hadamard-")
        steps = steps_to_target(problem, schedule, slack or 1)
        if np.isnan(steps):
            return Hit(np.nan, np.nan)
        model = literal(problem, schedule, max(int(steps), 1), engine=engine)
        model.set_params(max_iter=1).fit(X, y).set_params(max_iter=max(int(steps), 1))  # compiles
        return Hit(steps, _fit_seconds(model, X, y))
    if solver not in SOLVERS or not SOLVERS[solver].fixed_alpha:
        raise ValueError(f"{solver!r} is not a Hadamard schedule or a fixed-alpha Lasso.")
    X, target = in_order(X, "F"), (slack or LASSO_SLACK) * problem.minimax_error
    with quiet():
        for limit in range(1, 300):
            model = SOLVERS[solver].make(alpha=problem.noise_floor, max_iter=limit, tol=1e-12, fit_intercept=False)
            if squared_error(model.fit(deepcopy(X), y.copy()).coef_, problem.coef) <= target:
                return Hit(limit, _fit_seconds(model, X, y))
            if model.n_iter_ < limit:
                break
    return Hit(np.nan, np.nan)
