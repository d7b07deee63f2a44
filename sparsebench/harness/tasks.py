"""What a solver is given, and what it is scored on."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.model_selection import KFold, RepeatedKFold, check_cv
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_random_state

from sparsebench.common import Array, Matrix
from sparsebench.engines.arrays import holds_integers
from sparsebench.harness.solvers import Solver
from sparsebench.problems.generator import Problem

_SCALER_PARTS = 16  # a scaler makes two copies in float64 of the integers that it is fitted to


class Task(NamedTuple):
    """Training rows, test rows, the columns that label each result, and the truth where it is known."""

    X: Matrix
    y: Array
    test: tuple[Matrix, Array] | None
    labels: dict[str, Any]
    coef: Array | None = None
    noise_floor: float = 0.0
    problem: Problem | None = None

    @property
    def support(self) -> Array:
        """The true support, where the truth is known."""
        return self.problem.support if self.problem else np.flatnonzero([] if self.coef is None else self.coef)

    def tell(self, solver: Solver) -> Solver:
        """The solver with its formulas worked out. A LookupError says that one needs what is not known here."""
        known = dict(self.labels)
        if solver.formulas and self.problem:
            known |= {name: getattr(self.problem, name) for name in ("n_nonzero", "noise", "noise_floor", "snr")}
        return solver.given_data(self.X, self.y, **known)


def problem_labels(problem: Problem) -> dict[str, Any]:
    """The columns that say which problem a row was measured on."""
    n, d = problem.X.shape
    k = problem.n_nonzero
    return {"design": problem.design, "n_samples": n, "n_features": d, "true_nonzero": k, "seed": problem.seed}


def problem_task(problem: Problem, n_test: int = 1000) -> Task:
    """A generated problem, scored on `n_test` fresh rows, or fewer if they would outweigh a large X."""
    n, d = problem.X.shape
    n_test = min(n_test, max(n, 10**7 // d))
    test = problem.test_rows(n_test) if n_test else None
    return Task(problem.X, problem.y, test, problem_labels(problem), problem.coef, problem.noise_floor, problem)


def fold_tasks(X: Matrix, y: Array, name: str, cv: Any = 5, seed: int = 0, skip: int = 0) -> Iterator[Task]:
    """A task for each split, with the columns standardised on its training rows.

    A count means that many shuffled folds, and their training rows come shuffled too, lest a solver's own
    consecutive folds follow the file's sorting. Other splits may be in time or by group, and keep their order. The
    first `skip` splits are passed over.
    """
    cv = 5 if cv is None else cv
    splitter = KFold(cv, shuffle=True, random_state=seed) if isinstance(cv, int | np.integer) else check_cv(cv)
    unordered = isinstance(splitter, RepeatedKFold) or (isinstance(splitter, KFold) and splitter.shuffle)
    labels = {"design": name, "n_samples": X.shape[0], "n_features": X.shape[1], "seed": seed}
    for fold, (train, test) in islice(enumerate(splitter.split(X, y)), skip, None):
        if unordered:
            train = check_random_state(seed).permutation(train)
        rows, scaler = standardised(X[train])
        yield Task(rows, y[train], (scaler.transform(X[test]), y[test]), {**labels, "fold": fold})
        del rows  # before the next are made


def standardised(X: Matrix) -> tuple[Matrix, StandardScaler]:
    """X with columns of variance 1, centred unless it is sparse, and the scaler that does the same to other rows."""
    scaler = StandardScaler(with_mean=not sparse.issparse(X))
    if sparse.issparse(X) or not holds_integers(X):
        return scaler.fit_transform(X), scaler
    for rows in np.array_split(X, min(len(X), _SCALER_PARTS)):
        scaler.partial_fit(rows)
    return scaler.transform(X), scaler
