"""One solver on one task: a row of a table, whatever the solver does."""

import sys
import warnings
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from copy import deepcopy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from sparsebench.common import Array, Matrix
from sparsebench.harness import metrics
from sparsebench.harness.coefficients import coefficients_of, final_coefficients, iterations_of, selected_by
from sparsebench.harness.inner_folds import takes_frames, with_folds
from sparsebench.harness.outcomes import Scores, score_classes, score_numbers
from sparsebench.harness.solvers import Solver
from sparsebench.harness.tasks import Task
from sparsebench.harness.timing import Timing, timed, timed_to_gap
from sparsebench.harness.uncertainty import mean_standard_error

Row = dict[str, Any]
GAP = 1e-6  # the relative duality gap to which fixed-alpha Lasso solvers are timed
_BLOCKS = 10  # of test rows; their means pair two solvers on a single draw, and fit in a cell of a table


class Details(NamedTuple):
    """Of one solver on one fold: the features that it selected, and the `pairs` of its scores."""

    selected: set[str]
    pairs: tuple[Array, Array] | None


class Trial:
    """A solver on a task: the data that it is given, and the scores of a model fitted to them."""

    def __init__(self, solver: Solver, task: Task) -> None:
        self.solver, self.task, self.y = solver, task, task.target_for(solver)
        self.columns: Any = task.support if solver.oracle and task.coef is not None else slice(None)
        self.is_frame = task.frames is not None and not solver.description and takes_frames(solver.make())
        self.X = task.frames.train if task.frames and self.is_frame else task.X[:, self.columns]
        if solver.oracle and not self.X.shape[1]:
            self.X, self.columns = np.zeros((self.y.size, 1)), [0]

    def copies(self) -> tuple[Solver, Matrix, Array]:
        """Copies of all that a fit could change."""
        solver = replace(self.solver, parameters=deepcopy(self.solver.parameters))
        return solver, in_order(self.X, solver.order), self.y.copy()

    def fit_arguments(
        self, make: Callable[[Solver, Matrix, Array], Any] = Solver.make_for
    ) -> tuple[Any, Matrix, Array]:
        """A new model, and copies of X and y. The model's own folds follow the task's groups or times."""
        solver, X, y = self.copies()
        model = make(solver, X, y)
        if self.task.dependence:
            model = with_folds(model, self.task.dependence, X, y)
        return model, X, y

    def duality_gap(self, model: Any) -> float:
        """The duality gap of a fixed-alpha Lasso, over the mean square of y."""
        alphas = np.array([metrics.fixed_alpha(self.X, self.y)])
        return metrics.relative_gap(self.X, self.y, model.coef_[:, None], alphas)

    def test_scores(self, model: Any) -> Scores:
        """On the test rows, if there are any."""
        if not self.task.test:
            return Scores({}, {})
        X, y = self.task.test
        X = in_order(self.task.frames.test if self.task.frames and self.is_frame else X[:, self.columns], "C")
        if self.task.outcome == "binary":
            return score_classes(model, X, y, self.task.levels, self.solver.classifies)
        return score_numbers(model, X, y, self.task.outcome)

    def coefficients(self, model: Any) -> Array | None:
        """None if the model is not linear."""
        if self.is_frame:
            return final_coefficients(model)
        return coefficients_of(model, self.X, self.task.outcome == "count")

    def coefficient_scores(self, fitted: Array | None, model: Any = None) -> Row:
        """The scores of coefficients for the columns that the solver was given. None has no scores."""
        if fitted is None:
            return {}
        if self.is_frame:  # they are for columns of the pipeline's own making
            return {"n_nonzero": int(metrics.is_nonzero(fitted).sum())}
        coef, truth = np.zeros(self.task.X.shape[1]), self.task.coef
        coef[self.columns] = fitted
        selected = selected_by(model, coef)
        row: Row = {"n_nonzero": int(metrics.is_nonzero(selected).sum())}
        if truth is not None:
            row["squared_error"] = metrics.squared_error(coef, truth)
            leading = np.zeros_like(truth)  # a decaying tail counts as error, but nobody is asked to select it
            leading[self.task.support] = truth[self.task.support]
            row["support_f1"] = metrics.support_f1(coef, leading, self.task.noise_floor)
            row |= metrics.support_scores(selected, leading)
        if self.task.problem is not None and np.isfinite(risk := self.task.problem.relative_risk(coef)):
            row["relative_risk"] = float(risk)
        return row


def label(solver: Solver, task: Task, status: str) -> Row:
    """A row with no measurement. The status is "ok", "not converged", or "skipped", "failed" or
    "timed out", each with its reason after a colon."""
    row = {"solver": solver.name, **task.labels, "status": " ".join(status.split())}
    return row | {"oracle": 1} if solver.oracle else row


def describe(error: BaseException) -> str:
    """An exception's type and message, short enough for a table."""
    return f"{type(error).__name__}: {error}"[:300]


def measure(solver: Solver, task: Task, repeats: int = 3) -> Row:
    """Fit, time and score. The solver sees neither the test rows nor the true coefficients."""
    return attempt(solver, task, lambda trial: _fit_and_score(trial, repeats))


def attempt(solver: Solver, task: Task, work: Callable[[Trial], Row]) -> Row:
    """The labelled row that `work` measures, "ok" unless it has a status, or one that says why there is none."""
    if reason := _reason_to_skip(solver, task):
        return label(solver, task, f"skipped: {reason}")
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(sys.stderr):  # tables go to stdout
            row = work(Trial(solver, task))
    except (Exception, SystemExit) as error:
        return label(solver, task, f"failed: {describe(error)}")
    return label(solver, task, "ok") | row


def _reason_to_skip(solver: Solver, task: Task) -> str:
    if solver.oracle and task.coef is None:
        return "the true support is not known"
    if solver.outcome not in ("continuous", task.outcome):
        return f"it is for a {solver.outcome} outcome"
    if solver.dense_only and sparse.issparse(task.X):
        return "it does not take sparse X"
    if task.y.size > solver.max_samples:
        return f"it is too slow beyond {solver.max_samples:,} rows"
    try:
        solver.make()
    except ModuleNotFoundError as error:
        return f"{error.name} is not installed (it comes with the 'peers' extra)" if error.name else str(error)
    except Exception as error:
        return f"it cannot be constructed: {describe(error)}"
    return ""


def in_order(X: Matrix, order: str) -> Matrix:
    """A copy of X in that memory order, so that a solver which overwrites its input harms no other."""
    if isinstance(X, pd.DataFrame):
        return X.copy()
    if sparse.issparse(X):  # the peers know sparse matrices, and not all know sparse arrays
        return (sparse.csc_matrix if order == "F" else sparse.csr_matrix)(X, copy=True)
    return np.array(X, order="F" if order == "F" else "C")


def fit(model: Any, X: Matrix, y: Array) -> Any:
    """All that is timed as a fit."""
    model.fit(X, y)
    getattr(model, "coef_", None)  # an online model works it out when asked, and that time counts
    return model


def _time_fit(trial: Trial, repeats: int) -> tuple[Timing, Row]:
    """The timing, and whether the solver converged: by its duality gap if it has one, or else by its own word."""
    if trial.solver.fixed_alpha:
        alpha = metrics.fixed_alpha(trial.X, trial.y)
        timing, gap = timed_to_gap(
            lambda tol, solver, X, y: fit(solver.make(alpha=alpha, tol=tol), X, y),
            trial.duality_gap,
            GAP,
            repeats,
            trial.copies,
        )
        return timing, {"status": "ok" if gap <= GAP else "not converged", "duality_gap": gap}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        timing = timed(fit, repeats, trial.fit_arguments)
    unconverged = any(issubclass(warning.category, ConvergenceWarning) for warning in caught)
    return timing, {"status": "not converged" if unconverged else "ok"}


def _fit_and_score(trial: Trial, repeats: int) -> Row:
    timing, row = _time_fit(trial, repeats)
    model = timing.result
    row |= {"seconds": timing.seconds, "compile_seconds": timing.compile_seconds}
    row["seconds_samples"] = _as_text(timing.samples)
    if (n_iter := iterations_of(model)) is not None:
        row["n_iter"] = n_iter
    scores = trial.test_scores(model)
    for name, losses in scores.by_row.items():
        row |= {name: float(losses.mean()), f"{name}_se": mean_standard_error(losses)}
        row[f"{name}_samples"] = _as_text(block.mean() for block in np.array_split(losses, min(_BLOCKS, losses.size)))
    row |= scores.whole
    coef, task = trial.coefficients(model), trial.task
    if task.keeps_details and task.preparation:
        used: Iterable[int] = ()
        if coef is not None and not trial.is_frame:
            used = np.flatnonzero(metrics.is_nonzero(selected_by(model, coef)))
        row["details"] = Details({task.preparation.terms[j] for j in used}, scores.pairs)
    return row | trial.coefficient_scores(coef, model)


def _as_text(samples: Iterable[float]) -> str:
    return " ".join(f"{sample:.6g}" for sample in samples)
