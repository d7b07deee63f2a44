"""What a solver is given, and what it is scored on."""

import sys
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.model_selection import KFold, RepeatedKFold, RepeatedStratifiedKFold, StratifiedKFold, check_cv
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_random_state, check_X_y

from sparsebench.common import STORED_TYPES, Array, Matrix
from sparsebench.engines.arrays import holds_integers
from sparsebench.harness.solvers import Solver
from sparsebench.problems.generator import Problem
from sparsebench.problems.outcomes import describe_binary, outcome_of, two_labels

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
    outcome: str = "continuous"
    levels: tuple[float, float] = (0.0, 1.0)  # of a binary y

    @property
    def support(self) -> Array:
        """The true support, where the truth is known."""
        return self.problem.support if self.problem else np.flatnonzero([] if self.coef is None else self.coef)

    def target_for(self, solver: Solver) -> Array:
        """y, which a classifier gets as 0 or 1."""
        return (self.y == self.levels[1]).astype(float) if self.outcome == "binary" and solver.classifies else self.y

    def tell(self, solver: Solver) -> Solver:
        """The solver with its formulas worked out. A LookupError says that one needs what is not known here."""
        known = dict(self.labels)
        if solver.formulas and self.problem:
            known |= {name: getattr(self.problem, name) for name in ("n_nonzero", "noise", "noise_floor", "snr")}
        y = self.target_for(solver) if solver.description else self.y  # a user's own is not imported here
        return solver.given_data(self.X, y, **known)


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
    truth = problem.coef, problem.noise_floor, problem
    return Task(problem.X, problem.y, test, problem_labels(problem), *truth, problem.outcome)


def check_rows(X: Matrix, y: Any) -> tuple[Matrix, Array]:
    """A user's data, checked. A y of two words becomes 0 and 1."""
    labelled = None if y is None else two_labels(y)
    X, y = check_X_y(X, labelled[0] if labelled else y, accept_sparse="csr", dtype=STORED_TYPES, y_numeric=True)
    return X, y.astype(float)


def announce_outcome(y: Array, given: str | None) -> str:
    """`outcome_of`, with a note on standard error if it was recognised as binary."""
    outcome = outcome_of(y, given)
    if outcome == "binary" and given is None:
        print(describe_binary(y), file=sys.stderr)
    return outcome


def fold_tasks(
    X: Matrix, y: Array, name: str, cv: Any = 5, seed: int = 0, skip: int = 0, outcome: str = "continuous"
) -> Iterator[Task]:
    """A task for each split, with the columns standardised on its training rows.

    A count means that many shuffled folds, and their training rows come shuffled too, lest a solver's own
    consecutive folds follow the file's sorting. Other splits may be in time or by group, and keep their order. The
    first `skip` splits are passed over. For a binary outcome the shuffled folds are stratified.
    """
    cv = 5 if cv is None else cv
    levels, is_binary = (float(y.min()), float(y.max())), outcome == "binary"
    classes = y == levels[1] if is_binary else y
    if isinstance(cv, int | np.integer):
        stratified = is_binary and np.bincount(classes).min() >= cv
        splitter = (StratifiedKFold if stratified else KFold)(cv, shuffle=True, random_state=seed)
    else:
        splitter = check_cv(cv)
    is_shuffled = isinstance(splitter, KFold | StratifiedKFold) and splitter.shuffle
    unordered = is_shuffled or isinstance(splitter, RepeatedKFold | RepeatedStratifiedKFold)
    labels = {"design": name, "n_samples": X.shape[0], "n_features": X.shape[1], "seed": seed}
    for fold, (train, test) in islice(enumerate(splitter.split(X, classes)), skip, None):
        if unordered:
            train = check_random_state(seed).permutation(train)
        rows, scaler = standardised(X[train])
        yield Task(
            rows,
            y[train],
            (scaler.transform(X[test]), y[test]),
            {**labels, "fold": fold},
            outcome=outcome,
            levels=levels,
        )
        del rows  # before the next are made


def standardised(X: Matrix) -> tuple[Matrix, StandardScaler]:
    """X with columns of variance 1, centred unless it is sparse, and the scaler that does the same to other rows."""
    scaler = StandardScaler(with_mean=not sparse.issparse(X))
    if sparse.issparse(X) or not holds_integers(X):
        return scaler.fit_transform(X), scaler
    for rows in np.array_split(X, min(len(X), _SCALER_PARTS)):
        scaler.partial_fit(rows)
    return scaler.transform(X), scaler
