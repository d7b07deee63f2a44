"""The data that a user gives in Python: arrays, or a DataFrame as it is."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length, check_X_y, column_or_1d

from sparsebench.common import STORED_TYPES
from sparsebench.problems.files.header import find_column
from sparsebench.problems.observations import Observations, dependence_of
from sparsebench.problems.tables import observations, read_columns, target_values


def observe(X: Any, y: Any, groups: Any = None, time: Any = None) -> Observations:
    """`groups` and `time` hold a value for each row, or name a column of X, which is then no feature."""
    if y is None:
        raise ValueError("Data requires y to be passed, but the target y is None.")
    given, sides = X, []
    for side in groups, time:
        if isinstance(side, str):
            if not isinstance(X, pd.DataFrame):
                raise ValueError(f"X is no DataFrame, so it has no column {side!r}. Give a value for each row.")
            name = X.columns[find_column([str(name) for name in X.columns], side)]
            side, X = X[name], X.drop(columns=name)
        sides.append(None if side is None else _numbered(side))
    target, (groups, time) = _numbered(y), sides
    check_consistent_length(X, target, groups, time)
    if not isinstance(X, pd.DataFrame):
        return _from_matrix(X, target, groups, time)
    if all(dtype.kind in "biuf" for dtype in X.dtypes) and X.notna().all(axis=None) and target.notna().all():
        return _from_matrix(X, target, groups, time)._replace(names=[str(name) for name in X.columns], frame=given)
    [outcome] = read_columns(target.to_frame("y"), ".")
    data, rows = observations(read_columns(X.set_axis(target.index), "."), outcome, groups, time, in_file=False)
    return data._replace(frame=given[rows])


def _numbered(values: Any) -> pd.Series:
    """With the rows counted from 1."""
    column = values if isinstance(values, pd.Series) else pd.Series(column_or_1d(values))
    return column.set_axis(pd.RangeIndex(1, len(column) + 1))


def _from_matrix(X: Any, target: pd.Series, groups: pd.Series | None, times: pd.Series | None) -> Observations:
    y, labels = target_values(read_columns(target.to_frame("y"), ".")[0])
    X, y = check_X_y(X, y, accept_sparse="csr", dtype=STORED_TYPES)
    return Observations(X, np.array(y, float), [], labels=labels, dependence=dependence_of(groups, times))
