"""Iterations and seconds to reach the minimax error, the only honest clock for a claim about complexity.

A stop chosen on validation rows wanders over a flat stretch that grows like sqrt(n), and would show scaling
where there is none.
"""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sparsebench.common import Array
from sparsebench.estimators.descent.hadamard import HadamardGD, estimate_w_max
from sparsebench.harness.budgets import GROWING, Budgeted
from sparsebench.harness.curves import MISSED, Hit, first_hit
from sparsebench.harness.measure import Trial
from sparsebench.harness.solvers import Solver
from sparsebench.harness.spelling import resolve_solvers
from sparsebench.harness.tasks import problem_task
from sparsebench.problems.generator import Problem

FLAGS_OFF: dict[str, Any] = dict.fromkeys(("early_stopping", "fit_intercept", "standardize"), False)
LASSO_SLACK = 4  # the Lasso is biased, so its target is this much looser
# Each budget lets the descent go twice as far as the last, which for increasing steps is one more phase. A run far past
# the target would fit the noise, and the watched engine would then need every column.
_BUDGETS = {"constant": [2000 * 2**k for k in range(8)], "increasing": list(range(1400, 10_000, 280))}
_LASSO_BUDGETS = range(1, 300)  # each in turn: the error may dip under the target for a single iteration


def literal(problem: Problem, schedule: str, max_iter: int, **overrides: Any) -> HadamardGD:
    """The talk's recursion with the authors' constants: no guard, no scaling, no intercept, no stop."""
    constants: dict[str, Any] = {"init_scale": 1e-12, "step_size": 1 / (20 * estimate_w_max(problem.X, problem.y))}
    return HadamardGD(schedule, max_iter=max_iter, **FLAGS_OFF | constants | overrides)


def quiet() -> Any:
    """A context for runs that may diverge or be cut short on purpose."""
    return warnings.catch_warnings(action="ignore", category=ConvergenceWarning)


def path_errors(model: Any, problem: Problem) -> Array:
    """The squared error of each stored iterate."""
    return _errors(model.coef_path_, problem)


def _errors(path: Array, problem: Problem) -> Array:
    return ((path - problem.coef) ** 2).sum(axis=1)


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
    return _steps_to_error(problem, schedule, slack * problem.minimax_error)


def _steps_to_error(problem: Problem, schedule: str, target: float) -> float:
    return steps_until(problem, schedule, lambda path: _errors(path, problem) <= target)


def time_to_target(
    problem: Problem,
    solver: Any,
    *,
    slack: float | None = None,
    error: float | None = None,
    parameter: str = "max_iter",
    engine: str = "dense",
    max_seconds: float = 10.0,
) -> Hit:
    """The iterations and seconds that a solver takes to reach a squared error, or NaN for both if it never does.

    Parameters
    ----------
    problem : Problem
        The data and the true coefficients.
    solver : str or estimator
        A name, "module:Class(name=value)" or a regressor. It is fitted from the start with ever larger budgets, and
        the smallest that reaches the target is found by bisection. One with no budget is timed whole.
        "hadamard-constant" and "hadamard-increasing" run the published recursion, and their step is found to within
        5 steps or 0.2%. A fixed-alpha Lasso such as "lasso" is given the theory's alpha, the noise floor.
    slack : float, default=None
        The target over the minimax error `k noise^2 ln(d) / n`. None means 1, or 4 for a fixed-alpha Lasso.
    error : float, default=None
        The target itself, in place of that.
    parameter : str, default="max_iter"
        The solver's budget. It may be nested, as in a pipeline.
    engine : {"dense", "auto"}, default="dense"
        That of `HadamardGD`, for the published recursion. The scaling claim is about the cost of "dense".
    max_seconds : float, default=10.0
        The search gives up after a fit that takes longer.

    Returns
    -------
    n_iter : float
        The least budget that reaches the target, as the first field of a named tuple.
    seconds : float
        The time of a fit with that budget.

    Notes
    -----
    The search also gives up when the solver stops by itself, when twice the budget changes nothing, and at a budget of
    2^24, or 299 for a fixed-alpha Lasso. The published recursion is followed, however long that takes, for 256,000
    constant steps or 9,800 increasing ones.

    Examples
    --------
    >>> from sparsebench import make_problem
    >>> hit = time_to_target(make_problem(200, 300, 3), "hadamard-increasing")
    >>> bool(0 < hit.n_iter < 2000)
    True
    """
    resolved, *others = resolve_solvers(solver)
    if others:
        raise ValueError(f"time_to_target takes one solver. Got {solver!r}.")
    slack = slack or (LASSO_SLACK if resolved.fixed_alpha else 1)
    target = slack * problem.minimax_error if error is None else error
    task = problem_task(problem, n_test=0)
    resolved = task.tell(resolved)
    if isinstance(solver, str) and solver in ("hadamard-constant", "hadamard-increasing"):
        schedule = solver.removeprefix("hadamard-")
        steps = _steps_to_error(problem, schedule, target)
        if np.isnan(steps):
            return MISSED
        recursion = Budgeted(Trial(Solver(solver, literal(problem, schedule, 1, engine=engine)), task), "max_iter")
        recursion.fit(1)  # compiles
        return Hit(steps, recursion.fit(max(int(steps), 1), repeats=3)[1])
    budgets: Iterable[int] = GROWING
    if resolved.fixed_alpha:
        theory = {"alpha": problem.noise_floor, "tol": 1e-12, "fit_intercept": False}
        resolved = replace(resolved, parameters={**resolved.parameters, **theory}, fixed_alpha=False)
        budgets = _LASSO_BUDGETS
    with quiet():
        budgeted = Budgeted(Trial(resolved, task), parameter)
        return first_hit(budgeted, "squared_error", target, max_seconds=max_seconds, budgets=budgets)
