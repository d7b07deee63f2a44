"""Reading a user's data file. What could be read in two ways is refused, with the option that settles it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sparsebench.common import Array, Matrix
from sparsebench.docstrings import inherit_docs
from sparsebench.problems.columns import Kind
from sparsebench.problems.files.header import find_column
from sparsebench.problems.files.matrices import is_too_large_to_copy, only_columns
from sparsebench.problems.files.source import Source
from sparsebench.problems.observations import Observations
from sparsebench.problems.population import usable_columns
from sparsebench.problems.tables import (
    Column,
    as_feature_of_file,
    check_first_and_last_rows,
    observations,
    read_columns,
)


class Dataset(NamedTuple):
    """X and y, the names of X's columns, and what was done on the way."""

    X: Any
    y: Array
    names: list[str]
    notes: list[str]


def load_file(
    path: str | Path,
    target: str | int | Path | None = None,
    *,
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    sheet: str | int | None = None,
) -> Dataset:
    """Read CSV or TSV (also .gz, .bz2, .xz, .zip), a workbook, Parquet, .npz, .npy or svmlight.

    A .npy file holds X, and is memory-mapped, so it may be larger than memory. X stays mapped as long as the columns
    that are left out are at its ends. In .npy and .npz, int8, uint8, int16, bool and float32 keep their type.

    Parameters
    ----------
    path : str or Path
        The file.
    target : str, int or Path, default=None
        The column to predict, in any letter case. In .npz it is the array's name, and None means "y". For .npy it is
        the path of a second .npy that holds y, or the number of y's column, counting from 0 (-1 is the last).
    drop : sequence of str, default=()
        Columns to leave out.
    keep : sequence of str, default=()
        Columns that would be left out or refused, and are features.
    separator : str, default=None
        The character between fields. None finds it from the text.
    decimal : {".", ","}, default=None
        The decimal mark. None finds it from the text, and refuses numbers that could be read either way.
    encoding : str, default="utf-8-sig"
        The text's encoding.
    sheet : str or int, default=None
        A workbook's sheet, by its name or its number from 1. It is needed if several sheets could hold the table.

    Returns
    -------
    X : {ndarray, sparse array, DataFrame} of shape (n_samples, n_features)
        The first field of a named tuple. It is a DataFrame, which `compare` takes, if the table has categories or gaps.
    y : ndarray of shape (n_samples,)
        The target.
    names : list of str
        The names of X's columns.
    notes : list of str
        What was done to the table on the way.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "trial.csv")
    ...     _ = path.write_text("dose,weight,yield\\n0.5,7.1,2.2\\n1.5,6.4,3.9\\n0.8,8.3,2.7\\n")
    ...     data = load_file(path, "yield")
    >>> data.names, data.y
    (['dose', 'weight'], array([2.2, 3.9, 2.7]))
    """
    data = read_observations(Source(Path(path), separator, decimal, encoding, sheet), target, drop, keep)
    return Dataset(data.X, data.y, data.names, list(data.notes))


@inherit_docs(load_file)
def load_design(
    path: str | Path,
    target: str | int | Path | None = None,
    *,
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    sheet: str | int | None = None,
) -> Matrix:
    """X alone, for `make_problem(design=X)`, from any file of numbers that `load_file` reads.

    Constant columns are left out, so X's shape is the largest `n_samples` and `n_features`. A .npy file of over 2 GB
    keeps them, so as to stay mapped; `make_problem` passes over them. A text file's first row is its header, even if
    it holds numbers.

    Parameters
    ----------
    target : str, int or Path, default=None
        A target to leave out, named as in `load_file`. There need not be one.

    Returns
    -------
    {ndarray, sparse array} of shape (n_samples, n_features)
        The design.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "trial.csv")
    ...     _ = path.write_text("dose,weight,yield\\n0.5,7.1,2.2\\n1.5,6.4,3.9\\n0.8,8.3,2.7\\n")
    ...     X = load_design(path)
    >>> X.shape
    (3, 3)
    """
    source = Source(Path(path), separator, decimal, encoding, sheet)
    X = read_observations(source, target, drop, keep, needs_target=False).X
    if isinstance(X, pd.DataFrame):
        others = [name for name, column in X.items() if column.dtype != float or column.isna().any()]
        raise ValueError(f"{path}: a design has only numbers, and no gaps. Drop {', '.join(map(repr, others))}.")
    usable = usable_columns(X) if X.shape[0] else np.empty(0)
    if not usable.size:
        raise ValueError(f"{path}: it has no column that varies.")
    return X if is_too_large_to_copy(X) else only_columns(X, usable)


def read_observations(
    source: Source,
    target: str | int | Path | None,
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    group: str | None = None,
    time: str | None = None,
    needs_target: bool = True,
) -> Observations:
    """As `load_file`. The columns `group` and `time` are no features, and say how the rows hang together."""
    name = None if target is None else str(target)
    with source.reading():
        if (matrix := source.matrix(name, drop, needs_target)) is not None:
            if group or time:
                raise ValueError("--group and --time name columns of a table, and it holds a matrix.")
            return matrix
        if name is None and needs_target:
            raise ValueError("name the column to predict with --target.")
        data = _from_table(source.table(name), source.decimal, (name, group, time), drop, keep)
    return data._replace(frame=data.X) if isinstance(data.X, pd.DataFrame) else data


def _from_table(
    frame: pd.DataFrame, decimal: str | None, special: Sequence[str | None], drop: Sequence[str], keep: Sequence[str]
) -> Observations:
    """`special` names the target, the group and the time."""
    names = list(frame.columns)
    places = [None if name is None else find_column(names, name) for name in special]
    kept, dropped = ({find_column(names, name) for name in some} for some in (keep, drop))
    if len(frame) < 2:
        raise ValueError(f"it has {len(frame)} rows of data.")
    used = [j for j in range(len(names)) if j not in dropped or j in places]
    columns = dict(zip(used, read_columns(frame.iloc[:, used] if dropped else frame, decimal), strict=True))
    check_first_and_last_rows(list(columns.values()))
    target, groups, times = (None if j is None else columns[j] for j in places)
    features = [as_feature_of_file(column, j == 0, j in kept) for j, column in columns.items() if j not in places]
    return observations(features, target, groups and groups.cells, times and _times(times), in_file=True)[0]


def _times(column: Column) -> pd.Series:
    return pd.Series(column.numbers, column.cells.index) if column.kind is Kind.NUMBERS else column.cells
