"""A user's data, and how its rows hang together."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format
from sklearn.model_selection import GroupKFold, TimeSeriesSplit

from sparsebench.common import Array, Split


class Dependence(NamedTuple):
    """Each row's group, or its place in time, as 0, 1, 2 and so on."""

    codes: Array
    is_time: bool

    def on(self, rows: Array) -> "Dependence":
        """The dependence among these rows alone."""
        return self._replace(codes=np.unique(self.codes[rows], return_inverse=True)[1])

    @property
    def most_folds(self) -> int:
        """The largest number of folds that these groups or times allow."""
        return int(self.codes.max()) + (0 if self.is_time else 1)

    def check(self, n_folds: int) -> None:
        """Refuse more folds than it allows."""
        if n_folds > self.most_folds:
            kind = "times" if self.is_time else "groups"
            raise ValueError(f"There are {self.codes.max() + 1} distinct {kind}, too few for {n_folds} folds.")

    def splits(self, n_folds: int, seed: int = 0) -> list[Split]:
        """Folds that keep each group whole, or that test only on later times. Rows of one time stay together."""
        self.check(n_folds)
        if not self.is_time:
            return list(GroupKFold(n_folds, shuffle=True, random_state=seed).split(self.codes, groups=self.codes))
        order = np.argsort(self.codes, kind="stable")
        times = self.codes[order]
        periods = TimeSeriesSplit(n_folds).split(np.arange(times[-1] + 1))
        return [(order[times <= past[-1]], order[np.isin(times, next_)]) for past, next_ in periods]


class Observations(NamedTuple):
    """X is a matrix of numbers, or else a DataFrame whose columns are floats, which may have gaps, or categories."""

    X: Any
    y: Array
    names: list[str]
    notes: tuple[str, ...] = ()  # what was done on the way
    labels: tuple[str, ...] = ()  # the two words of a binary target, which y holds as 0 and 1
    dependence: Dependence | None = None
    frame: pd.DataFrame | None = None  # what a user's own pipeline gets in place of X


def dependence_of(groups: pd.Series | None, times: pd.Series | None) -> Dependence | None:
    """From a column of either. Its index numbers the rows."""
    if groups is not None and times is not None:
        raise ValueError("Give a group or a time, not both.")
    column, kind = (groups, "group") if times is None else (times, "time")
    if column is None:
        return None
    if column.isna().any():
        raise ValueError(f"row {column.index[column.isna()][0]} has no {kind}. Give it one, or remove the row.")
    values = column.astype(str).str.strip() if times is None else _in_time(column)
    return Dependence(pd.factorize(values, sort=True)[0], is_time=times is not None)


def _in_time(column: pd.Series) -> pd.Series:
    """Numbers or dates. Dates that have another order if the day comes first are refused."""
    if pd.api.types.is_numeric_dtype(column) or pd.api.types.is_datetime64_any_dtype(column):
        return column
    text = column.astype(str).str.strip()
    with warnings.catch_warnings(action="ignore"):  # of a format that it could not guess
        formats = dict.fromkeys(guess_datetime_format(text.iloc[0], dayfirst=first) for first in (False, True))
    readings = [pd.to_datetime(text, format=form, errors="coerce", utc=True) for form in ("ISO8601", *formats) if form]
    if readings[0].notna().all():
        return readings[0]
    whole = [dates for dates in readings if dates.notna().all()]
    if not whole:
        row = max(readings, key=pd.Series.count).isna().argmax()
        raise ValueError(
            f"the time in row {text.index[row]}, {text.iloc[row]!r}, is no number, nor a date like 2024-01-31."
        )
    if not whole[0].rank().equals(whole[-1].rank()):
        raise ValueError(f"the time {text.iloc[0]!r} may have the day or the month first. Write dates like 2024-01-31.")
    return whole[0]
