"""What a solver is given, and what it is scored on."""

import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import KFold, RepeatedKFold, RepeatedStratifiedKFold, StratifiedKFold, check_cv
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_random_state

from sparsebench.common import Array, Matrix, Split
from sparsebench.engines.arrays import holds_integers
from sparsebench.harness.solvers import Solver
from sparsebench.problems.encoding import Encoding, Numbers, encode, learn_encoding, terms_of
from sparsebench.problems.generator import Problem
from sparsebench.problems.observations import Dependence, Observations
from sparsebench.problems.outcomes import describe_binary, outcome_of

_SCALER_PARTS = 16  # a scaler makes two copies in float64 of the integers that it is fitted to


class Preparation(NamedTuple):
    """How a user's columns became a task's. It was learnt from the training rows alone."""

    encoding: Encoding | None  # None for a matrix of numbers
    scaler: StandardScaler
    terms: list[str]  # the names of the task's columns

    def apply(self, X: Any) -> Matrix:
        """Encode and standardise other rows."""
        return self.scaler.transform(X if self.encoding is None else _encoded(self.encoding, X))

    def columns(self, data: Observations) -> Encoding:
        """The encoding, or for a matrix one that takes each column as it is."""
        return self.encoding or [
            Numbers(name, float(mean), False) for name, mean in zip(data.names, self.scaler.mean_, strict=True)
        ]


class Frames(NamedTuple):
    """A task's rows as the user gave them."""

    train: pd.DataFrame
    test: pd.DataFrame | None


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
    preparation: Preparation | None = None
    dependence: Dependence | None = None  # of the training rows
    frames: Frames | None = None
    keeps_details: bool = False  # whether a row is to hold its `Details`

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


def announce(data: Observations, outcome: str | None) -> tuple[str, list[str]]:
    """The kind of outcome, and all that was done to the data. That is also said on standard error, as one note."""
    kind = outcome_of(data.y, outcome)
    notes = [*data.notes, *([describe_binary(data.y)] if kind == "binary" and outcome is None else [])]
    if notes:
        print(" ".join(notes), file=sys.stderr)
    return kind, notes


def fold_tasks(
    data: Observations, name: str, cv: Any = 5, seed: int = 0, skip: int = 0, outcome: str = "continuous"
) -> Iterator[Task]:
    """A task for each split, with the columns encoded and standardised on its training rows.

    The first `skip` splits are passed over.
    """
    labels = {"design": name, "n_samples": data.X.shape[0], "n_features": data.X.shape[1], "seed": seed}
    for fold, (train, test) in islice(enumerate(_splits(data, 5 if cv is None else cv, seed, outcome)), skip, None):
        yield _task(data, train, test, labels | {"fold": fold}, outcome)


def whole_task(data: Observations, outcome: str, seed: int) -> Task:
    """All rows, in the order that a fold's have."""
    if data.dependence and data.dependence.is_time:
        rows = np.argsort(data.dependence.codes, kind="stable")
    else:
        rows = check_random_state(seed).permutation(data.y.size)
    return _task(data, rows, None, {"seed": seed}, outcome)


def _splits(data: Observations, cv: Any, seed: int, outcome: str) -> Iterable[Split]:
    """A count means that many folds by group or by time, or else shuffled ones, stratified for a binary outcome.

    Shuffled folds have their training rows shuffled too, lest a solver's own consecutive folds follow the file's
    sorting. Other splits keep their order.
    """
    dependence = data.dependence
    y = data.y == data.y.max() if outcome == "binary" else data.y
    if isinstance(cv, int | np.integer):
        if dependence:
            splits = dependence.splits(int(cv), seed)
            return splits if dependence.is_time else _shuffled(splits, seed)
        stratified = outcome == "binary" and np.bincount(y).min() >= cv
        cv = (StratifiedKFold if stratified else KFold)(cv, shuffle=True, random_state=seed)
    splitter = check_cv(cv)
    by_group = {"groups": dependence.codes} if dependence and not dependence.is_time else {}
    splits = splitter.split(data.X, y, **by_group)
    is_repeated = isinstance(splitter, RepeatedKFold | RepeatedStratifiedKFold)
    is_shuffled = isinstance(splitter, KFold | StratifiedKFold) and splitter.shuffle
    return _shuffled(splits, seed) if is_shuffled or is_repeated else splits


def _shuffled(splits: Iterable[Split], seed: int) -> Iterator[Split]:
    return ((check_random_state(seed).permutation(train), test) for train, test in splits)


def _task(data: Observations, train: Array, test: Array | None, labels: dict[str, Any], outcome: str) -> Task:
    def rows(X: Any, some: Array) -> Any:
        return X.iloc[some] if isinstance(X, pd.DataFrame) else X[some]

    X = rows(data.X, train)
    encoding = learn_encoding(X) if isinstance(X, pd.DataFrame) else None
    X, scaler = standardised(X if encoding is None else _encoded(encoding, X))
    preparation = Preparation(encoding, scaler, data.names if encoding is None else terms_of(encoding))
    frames = None
    if data.frame is not None:
        frames = Frames(data.frame.iloc[train], None if test is None else data.frame.iloc[test])
    return Task(
        X,
        data.y[train],
        None if test is None else (preparation.apply(rows(data.X, test)), data.y[test]),
        labels,
        outcome=outcome,
        levels=(float(data.y.min()), float(data.y.max())),
        preparation=preparation,
        dependence=data.dependence and data.dependence.on(train),
        frames=frames,
    )


def _encoded(encoding: Encoding, frame: pd.DataFrame) -> Array:
    if not terms_of(encoding):
        raise ValueError("In a fold's training rows no level of any column comes twice, so there is nothing to fit.")
    return encode(encoding, frame)


def standardised(X: Matrix) -> tuple[Matrix, StandardScaler]:
    """X with columns of variance 1, centred unless it is sparse, and the scaler that does the same to other rows."""
    scaler = StandardScaler(with_mean=not sparse.issparse(X))
    if sparse.issparse(X) or not holds_integers(X):
        return scaler.fit_transform(X), scaler
    for rows in np.array_split(X, min(len(X), _SCALER_PARTS)):
        scaler.partial_fit(rows)
    return scaler.transform(X), scaler
