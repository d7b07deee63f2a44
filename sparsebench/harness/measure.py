"""One solver on one task: a row of a table, whatever the solver does."""

import sys
import warnings
from collections.abc import Iterable
from contextlib import redirect_stdout
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from sparsebench.common import Array, Matrix
from sparsebench.harness import metrics
from sparsebench.harness.solvers import Solver
from sparsebench.harness.tasks import Task
from sparsebench.harness.timing import timed, timed_to_gap
from sparsebench.harness.uncertainty import mean_standard_error

Row = dict[str, Any]
GAP = 1e-6  # the relative duality gap to which fixed-alpha Lasso solvers are timed
_BLOCKS = 10  # of test rows; their means pair two solvers on a single draw, and fit in a cell of a table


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
    if reason := _reason_to_skip(solver, task):
        return label(solver, task, f"skipped: {reason}")
    try:
        with warnings.catch_warnings(record=True) as caught, redirect_stdout(sys.stderr):  # tables go to stdout
            warnings.simplefilter("always")
            row = _fit_and_score(solver, task, repeats)
    except (Exception, SystemExit) as error:
        return label(solver, task, f"failed: {describe(error)}")
    unconverged = any(issubclass(warning.category, ConvergenceWarning) for warning in caught)
    reached = row["duality_gap"] <= GAP if solver.fixed_alpha else not unconverged
    return {**label(solver, task, "ok" if reached else "not converged"), **row}


def _reason_to_skip(solver: Solver, task: Task) -> str:
    if solver.oracle and task.coef is None:
        return "the true support is not known"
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
    if sparse.issparse(X):  # the peers know sparse matrices, and not all know sparse arrays
        return (sparse.csc_matrix if order == "F" else sparse.csr_matrix)(X, copy=True)
    return np.array(X, order="F" if order == "F" else "C")


def _fit(solver: Solver, X: Matrix, y: Array, **overrides: Any) -> Any:
    model = solver.make(**overrides)
    model.fit(X, y)
    getattr(model, "coef_", None)  # an online model works it out when asked, and that time counts
    return model


def _fit_and_score(solver: Solver, task: Task, repeats: int) -> Row:
    d = task.X.shape[1]
    columns: Any = np.flatnonzero(task.coef) if solver.oracle and task.coef is not None else slice(None)
    X, y = task.X[:, columns], task.y
    row: Row = {}
    if solver.oracle and not X.shape[1]:
        X, columns = np.zeros((y.size, 1)), [0]

    def copies() -> tuple[Solver, Matrix, Array]:
        """Of all that a fit could change."""
        return replace(solver, parameters=deepcopy(solver.parameters)), in_order(X, solver.order), y.copy()

    if solver.fixed_alpha:
        alpha = metrics.fixed_alpha(X, y)
        timing, row["duality_gap"] = timed_to_gap(
            lambda tol, *given: _fit(*given, alpha=alpha, tol=tol),
            lambda model: metrics.relative_gap(X, y, model.coef_[:, None], np.array([alpha])),
            GAP,
            repeats,
            copies,
        )
    else:
        timing = timed(_fit, repeats, copies)
    model = timing.result
    row |= {"seconds": timing.seconds, "compile_seconds": timing.compile_seconds}
    row["seconds_samples"] = _as_text(timing.samples)
    if (n_iter := getattr(model, "n_iter_", None)) is not None and np.size(n_iter) == 1:
        row["n_iter"] = int(np.ravel(n_iter)[0])
    if task.test:
        predicted = _finite(model.predict(in_order(task.test[0][:, columns], "C")), "predictions")
        losses = (predicted.reshape(task.test[1].shape) - task.test[1]) ** 2
        row |= {"test_mse": float(losses.mean()), "test_mse_se": mean_standard_error(losses)}
        row["test_mse_samples"] = _as_text(block.mean() for block in np.array_split(losses, min(_BLOCKS, losses.size)))
    if np.size(getattr(model, "coef_", [])) == X.shape[1]:
        coef = np.zeros(d)
        coef[columns] = _finite(model.coef_, "coefficients")
        row["n_nonzero"] = int(metrics.is_nonzero(coef).sum())
        if task.coef is not None:
            row["squared_error"] = metrics.squared_error(coef, task.coef)
            row["support_f1"] = metrics.support_f1(coef, task.coef, task.noise_floor)
            row |= metrics.support_scores(coef, task.coef)
    return row


def _as_text(samples: Iterable[float]) -> str:
    return " ".join(f"{sample:.6g}" for sample in samples)


def _finite(values: Any, what: str) -> Array:
    array = np.asarray(values, dtype=float).ravel()
    if not np.isfinite(array).all():
        raise ValueError(f"its {what} hold NaN or infinity")
    return array
