"""The runs of the study `scaling`. Every problem has more columns than rows.

The smallest coefficients must shrink with the noise floor, or nothing scales; the controls show that.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from sparsebench.common import Array
from sparsebench.harness.hitting import LASSO_SLACK, steps_to_target, steps_until, time_to_target
from sparsebench.harness.measure import Row
from sparsebench.harness.metrics import squared_error
from sparsebench.harness.tasks import problem_labels
from sparsebench.harness.timing import pass_seconds
from sparsebench.problems.generator import Problem, make_problem
from sparsebench.studies.tools import holdout_descent

CONSTANT, INCREASING = "hadamard-constant", "hadamard-increasing"
SCHEDULES = {CONSTANT: "constant", INCREASING: "increasing"}
LASSOS = ("lasso", "sklearn-lasso")
FEWEST_ROWS = 250


def _spike(n: int, d: int, seed: int) -> Problem:
    """One coefficient of 16, and four at 4 times the noise floor."""
    return make_problem(n, d, 5, design="rademacher", signal="spike", amplitude=16, random_state=seed)


def _with_signal(problem: Problem, coef: Array) -> Problem:
    """The same X and noise."""
    return replace(problem, coef=coef, y=problem.y + problem.X @ (coef - problem.coef))


def counted(n: int, d: int, seed: int) -> list[Row]:
    """Iterations to the minimax error, with the controls. The watched engine takes the dense engine's steps."""
    problem, rows = _spike(n, d, seed), []
    frozen = _with_signal(problem, _spike(FEWEST_ROWS, d, seed).coef)
    for solver, schedule in SCHEDULES.items():
        steps = steps_to_target(problem, schedule)
        rows.append({"setting": "headline", "solver": solver, "n_iter": steps, "operations": 2 * n * d * steps})
        rows.append({"setting": "frozen signal", "solver": solver, "n_iter": steps_to_target(frozen, schedule)})
    error = squared_error(holdout_descent(problem).coef_, problem.coef)
    rows.append({"setting": "holdout", "solver": INCREASING, "error_over_target": error / problem.minimax_error})
    rows += _five_ones(_with_signal(problem, np.sign(problem.coef)))
    return [problem_labels(problem) | row for row in rows]


def _five_ones(problem: Problem) -> list[Row]:
    def noise_enters(path: Array) -> Array:
        return np.abs(path[:, problem.coef == 0]).max(axis=1) > problem.noise_floor / 100

    validated = holdout_descent(problem, "constant")
    steps = {
        "five ones": steps_to_target(problem, "constant"),
        "five ones, validation stop": validated.path_iter_[validated.loss_path_.argmin()],
        "five ones, noise enters": steps_until(problem, "constant", noise_enters),
    }
    return [{"setting": setting, "solver": CONSTANT, "n_iter": value} for setting, value in steps.items()]


def clocked(setting: str, n: int, d: int, seed: int) -> list[Row]:
    """Seconds to the minimax error on the dense engine, and the same in passes over X."""
    problem = _spike(n, d, seed)
    labels, one_pass = problem_labels(problem) | {"setting": setting}, pass_seconds(problem.X)
    hits = {solver: time_to_target(problem, solver) for solver in SCHEDULES}
    return [
        labels | {"solver": solver, **hit._asdict(), "passes": hit.seconds / one_pass} for solver, hit in hits.items()
    ]


def at_equal_error(n: int, d: int, seed: int) -> list[Row]:
    """Seconds to one error that the Lasso can reach too."""
    problem = _spike(n, d, seed)
    reach = partial(time_to_target, problem, slack=LASSO_SLACK)
    hits = {solver: reach(solver, engine="auto") for solver in (*LASSOS, *SCHEDULES)}
    hits |= {f"{solver}, dense engine": reach(solver, engine="dense") for solver in SCHEDULES}
    labels = problem_labels(problem) | {"setting": "equal error"}
    return [labels | {"solver": name, **hit._asdict()} for name, hit in hits.items()]
