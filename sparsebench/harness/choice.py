"""Which solver of a comparison on data to take: the sparsest of those that cannot be told from the best."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import pandas as pd

from sparsebench.harness.solvers import SOLVERS, Solver
from sparsebench.harness.summary import prediction_error
from sparsebench.harness.wording import heading, show, some_of

_RIDGES = ("Ridge", "RidgeCV", "PoissonRegressor")


class Choice(NamedTuple):
    """A solver's name, or None if none is linear; and why, in words."""

    solver: str | None
    reason: str


def _is_ridge(solver: Solver) -> bool:
    if solver.source == SOLVERS["sklearn-ridge-logistic"].source:
        return not {"l1_ratio", "penalty"} & set(solver.parameters)
    return solver.class_name in _RIDGES


def choose(table: pd.DataFrame, solvers: Iterable[Solver], unsaveable: Collection[str] = ()) -> Choice:
    """From the summary of these solvers on one data set. Those named `unsaveable` count as having no coefficients."""
    error, by_name = prediction_error(table), {solver.name: solver for solver in solvers}
    scored = table.reindex(columns=["solver", error, f"{error}_se", f"{error}_tied", "n_nonzero"]).dropna(subset=error)
    scored = scored.sort_values(error, kind="stable").set_index("solver")
    scored["n_nonzero"] = scored["n_nonzero"].mask(scored.index.isin(unsaveable))
    if scored.empty:
        return Choice(None, "No solver was scored, so none is chosen.")
    best, tied = str(scored.index[0]), scored[scored[f"{error}_tied"].eq(True)]
    # A test on a few folds has little power, so the mean must also be within the best's standard error.
    mean = next((str(name) for name in tied.index if by_name[name].is_mean), None)
    if mean is not None and scored.loc[mean, error] <= scored.loc[best, [error, f"{error}_se"]].sum():
        return Choice(mean, "Nothing predicts clearly better than the mean, so no feature is chosen.")
    linear = scored.dropna(subset="n_nonzero")
    if linear.empty:
        return Choice(None, "No solver gave coefficients, so there are no features to choose.")
    rivals = tied.dropna(subset="n_nonzero")
    if rivals.empty:
        name = str(linear.index[0])
        return Choice(name, f"Chose {name}, the best linear model. {best} predicts clearly better.")
    name = str(rivals["n_nonzero"].idxmin())
    count = rivals.loc[name, "n_nonzero"]
    size = f"{show(count)} feature{'' if count == 1 else 's'} in a typical fold"
    if by_name[name].class_name == "SpikeSlabRegressor":
        size += ", and small shares of the less likely ones"
    if _is_ridge(by_name[name]):
        return Choice(name, f"Chose {name}: ridge regression wins, so the signal is not sparse. It has {size}.")
    best_by = f"the best {heading(error)}"
    others = [str(other) for other in rivals.index if other != name]
    why = f"the sparsest of those tied for {best_by}, beside {some_of(others)}"
    if not others:
        why = f"no other linear model ties for {best_by}"
    return Choice(name, f"Chose {name}, with {size}: {why}.")
