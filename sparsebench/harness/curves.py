"""Error against time and iterations, and the time to a target error, for any solver with a budget parameter."""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sparsebench.harness.budgets import GROWING, Budgeted
from sparsebench.harness.measure import Row, Trial, attempt, label
from sparsebench.harness.measure import measure as measure_whole
from sparsebench.harness.solvers import Solver
from sparsebench.harness.tasks import Task

# The measures that can have a target.
ERRORS = ("squared_error", "relative_risk", "test_mse", "test_deviance", "duality_gap")


class Hit(NamedTuple):
    """The first step at the target, and the time of a fit that ends there. NaN if it is never reached."""

    n_iter: float
    seconds: float


MISSED = Hit(np.nan, np.nan)


def measure_curve(
    solver: Solver,
    task: Task,
    repeats: int = 3,
    *,
    parameter: str = "max_iter",
    budgets: Iterable[int] | None = None,
    max_seconds: float = 1.0,
) -> Row:
    """A row whose "curve" holds the seconds and scores of a fit from the start at each budget. It never raises.

    By default the budget grows from 1 by factors of sqrt(2), until the solver stops by itself, twice the budget
    changes nothing, or one fit passes `max_seconds`. Given `budgets` all get a point: see `Budgeted.at_each`.
    A fixed-alpha Lasso has its tolerance taken away; any other solver keeps its own rule for stopping.
    """

    def work(trial: Trial) -> Row:
        budgeted = Budgeted(trial, parameter)
        if not budgeted.names:
            return {"status": f"skipped: it has no {parameter}"}
        if budgets is None:
            return {"curve": list(budgeted.grow(max_seconds, repeats))}
        return {"curve": budgeted.at_each(_checked(budgets), repeats)}

    return attempt(solver, task, work)


def _checked(budgets: Iterable[int]) -> list[int]:
    given = list(budgets)
    if not given or not all(isinstance(budget, int | np.integer) and budget >= 1 for budget in given):
        raise ValueError(f"budgets must be whole numbers of at least 1. Got {given!r}.")
    return sorted({int(budget) for budget in given})


def measure_to_target(
    solver: Solver,
    task: Task,
    repeats: int = 3,
    *,
    parameter: str = "max_iter",
    measure: str = "squared_error",
    error: float | None = None,
    slack: float = 1.0,
    max_seconds: float = 10.0,
) -> Row:
    """The row of `measure`, with the `iterations_to_target` and `seconds_to_target` of `first_hit`. It never raises.

    The target is `error`, by default `slack` times the problem's minimax error.
    """
    if measure not in ERRORS:
        return label(solver, task, f"failed: a target is for one of {', '.join(ERRORS)}, not for {measure!r}")
    if error is None:
        if task.problem is None or measure != "squared_error":
            return label(solver, task, f"skipped: there is no minimax {measure} here, so the target must be given")
        error = slack * task.problem.minimax_error
    row = measure_whole(solver, task, repeats)
    if "seconds" not in row:
        return row

    def work(trial: Trial) -> Row:
        budgeted = Budgeted(trial, parameter)
        if measure not in row:
            hit = MISSED
        elif budgeted.names:
            hit = first_hit(budgeted, measure, error, repeats, max_seconds)
        else:
            hit = _whole_hit(row, measure, error)
        return row | {"iterations_to_target": hit.n_iter, "seconds_to_target": hit.seconds}

    return attempt(solver, task, work)


def _whole_hit(row: Row, measure: str, target: float) -> Hit:
    return Hit(row.get("n_iter", np.nan), row["seconds"]) if row.get(measure, np.inf) <= target else MISSED


def first_hit(
    budgeted: Budgeted,
    measure: str,
    target: float,
    repeats: int = 3,
    max_seconds: float = 10.0,
    budgets: Iterable[int] = GROWING,
) -> Hit:
    """The smallest budget whose fit has `measure` at most `target`, and the time of that fit.

    The budget grows until the target is reached, and is then bisected. An error that falls and rises again may dip
    under the target between two budgets, so if none reaches it, the search closes in on the least error. It gives up
    where `Budgeted.grow` ends. A solver that takes no budget is timed whole, if it reaches the target.
    """
    if not budgeted.names:
        return _whole_hit(budgeted.at(1, repeats).point, measure, target)
    errors: dict[int, float] = {}
    for point in budgeted.grow(max_seconds, budgets=budgets):
        errors[point["budget"]] = point.get(measure, np.inf)
        if errors[point["budget"]] <= target:
            break
    while (budget := _next_budget(errors, target)) is not None:
        errors[budget] = budgeted.at(budget).point.get(measure, np.inf)
    first = min((budget for budget in errors if errors[budget] <= target), default=None)
    return MISSED if first is None else Hit(first, budgeted.fit(first, repeats)[1])


def _next_budget(errors: dict[int, float], target: float) -> int | None:
    """The middle of the gap before the first hit, or else of the wider gap beside a dip. None if it is closed."""
    budgets = sorted(errors)
    best = min(budgets, key=lambda budget: max(errors[budget], target))
    if errors[best] <= target:
        gaps = [gap for gap in pairwise(budgets) if gap[1] == best]
    elif errors[budgets[-1]] > (1 + 1e-6) * errors[best]:  # it rose again, by more than rounding
        gaps = [gap for gap in pairwise(budgets) if best in gap]
    else:
        return None
    low, high = max(gaps, key=lambda gap: gap[1] - gap[0], default=(best, best))
    return (low + high) // 2 if high - low > 1 else None
