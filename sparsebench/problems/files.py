"""Reading a user's data file. What could be read in two ways is refused, with the option that settles it."""

import re
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from sparsebench.common import Array, Matrix
from sparsebench.problems.delimited import find_column, numbers_in, read_delimited
from sparsebench.problems.population import usable_columns

MAX_BYTES = 2 * 10**9
_INDEX = re.compile(r"|unnamed: ?\d+(\.\d+)?|\.\.\.1|id|index|idx|level_0|row[ ._]?(names?|id|number)?", re.IGNORECASE)
_QUANTITY = r"\W*\d[\d.,]*\s*\S{0,3}"  # a number with a unit is a fault to report, not a row's name
_FOOTER = re.compile(r"(grand )?(totals?|sum|mean|average)\b.*", re.IGNORECASE)


class Dataset(NamedTuple):
    """Numbers ready to fit, the names of X's columns, and what was left out on the way."""

    X: Matrix
    y: Array
    names: list[str]
    notes: list[str]


def load_file(
    path: str | Path,
    target: str | None = None,
    *,
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
) -> Dataset:
    """Read CSV or TSV (also .gz, .bz2, .xz, .zip), Parquet, .npz or svmlight (.svm, .svmlight, .libsvm).

    `target` is the column to predict, in any letter case; in .npz it is the array's name, "y" by default.
    `drop` lists columns to leave out, and `keep` those that look like an index and are features.
    """
    return _read(Path(path), target, drop, keep, separator, decimal, encoding, needs_target=True)


def load_design(
    path: str | Path,
    target: str | None = None,
    *,
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
) -> Matrix:
    """X alone, for `make_problem(design=X)`, from any file that `load_file` reads and with its options.

    No target is needed; one that is named is left out. So are constant columns, and X's shape is therefore the
    largest `n_samples` and `n_features`. A text file's first row is its header, even if it holds numbers.
    """
    X = _read(Path(path), target, drop, keep, separator, decimal, encoding, needs_target=False).X
    usable = usable_columns(X) if X.shape[0] else np.empty(0)
    if not usable.size:
        raise ValueError(f"{path}: it has no column that varies.")
    return X if usable.size == X.shape[1] else X[:, usable]


def _read(
    path: Path,
    target: str | None,
    drop: Sequence[str],
    keep: Sequence[str],
    separator: str | None,
    decimal: str | None,
    encoding: str,
    needs_target: bool,
) -> Dataset:
    """Where no target is needed, named or part of the format, y is all zeros."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is over the limit of {MAX_BYTES / 1e9:g} GB.")
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    try:
        if suffixes & {".svm", ".svmlight", ".libsvm"}:
            return _from_svmlight(path, drop)
        if ".npz" in suffixes:
            return _from_npz(path, target or ("y" if needs_target else None), drop)
        if suffixes & {".xls", ".xlsx", ".ods"}:
            raise ValueError("a workbook cannot be read. Save the sheet as CSV.")
        if target is None and needs_target:
            raise ValueError("name the column to predict with --target.")
        if suffixes & {".parquet", ".pq"}:
            frame = pd.read_parquet(path).rename(columns=str)
            frame.index = pd.RangeIndex(1, len(frame) + 1)
        else:
            frame, decimal = read_delimited(path, target, separator, decimal, encoding)
        return _from_frame(frame, target, drop, keep, decimal)
    except UnicodeError as error:
        raise ValueError(f"{path} is not {encoding} text. Give --encoding, such as cp1252 or utf-16.") from error
    except (ValueError, LookupError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{path}: {error}") from error


def _from_svmlight(path: Path, drop: Sequence[str]) -> Dataset:
    """The file's feature 3 is named x3, whether it counts from 0 or from 1."""
    X, y = load_svmlight_file(path, zero_based=True)
    first = 1 if X.indices.size and X.indices.min() > 0 else 0
    return _from_arrays(X[:, 1:] if first else X, y, [f"x{j}" for j in range(first, X.shape[1])], drop)


def _from_npz(path: Path, target: str | None, drop: Sequence[str]) -> Dataset:
    with np.load(path, allow_pickle=False) as arrays:
        X = arrays[arrays.files[find_column(arrays.files, "X", "array")]]
        y = arrays[arrays.files[find_column(arrays.files, target, "array")]] if target else np.zeros(X.shape[:1])
        return _from_arrays(X, y, arrays.get("feature_names"), drop)


def _from_arrays(X: Matrix, y: Array, given: Any, drop: Sequence[str]) -> Dataset:
    if X.ndim != 2 or y.shape not in ((X.shape[0],), (X.shape[0], 1)):
        raise ValueError(f"X must be a matrix with a row for each y, but their shapes are {X.shape} and {y.shape}.")
    names = [f"x{j}" for j in range(X.shape[1])] if given is None else [str(name) for name in given]
    if len(names) != X.shape[1]:
        raise ValueError(f"there are {len(names)} feature names for {X.shape[1]} columns.")
    if drop:
        kept = np.delete(np.arange(len(names)), [find_column(names, name) for name in drop])
        X, names = X[:, kept], [names[j] for j in kept]
    X, y = X if X.dtype == np.float32 else X.astype(float, copy=False), y.astype(float).ravel()
    for values, labels in (X, names), (y[:, None], ["y"]):
        if not np.isfinite(values.data if sparse.issparse(values) else values).all():
            entries = sparse.coo_array(values)
            row, column = (axis[np.isfinite(entries.data).argmin()] for axis in entries.coords)
            raise ValueError(f"column {labels[column]!r}, row {row + 1} is missing or not finite.")
    return Dataset(X, y, names, [])


def _from_frame(
    frame: pd.DataFrame, target: str | None, drop: Sequence[str], keep: Sequence[str], decimal: str | None
) -> Dataset:
    """The frame's index holds the row numbers that the user sees."""
    names = list(frame.columns)
    frame = frame.set_axis(range(len(names)), axis=1)
    goal = None if target is None else find_column(names, target)
    kept = {find_column(names, name) for name in keep}
    frame = frame.drop(columns=[j for j in {find_column(names, name) for name in drop} if j != goal])
    values, notes = numbers_in(frame, decimal), []
    if len(frame) < 2:
        raise ValueError(f"it has {len(frame)} rows of data.")

    ordered, used = np.sort(values, axis=0), np.ones(frame.shape[1], bool)
    counting = (np.diff(ordered, axis=0) == 1).all(axis=0) & (len(frame) > 4)
    for place, j in enumerate(frame.columns):
        wordy = np.isnan(ordered[0, place])  # not one number in it
        if j == goal or j in kept or not (counting[place] or wordy or _INDEX.fullmatch(names[j])):
            continue
        column = frame[j]
        wordy = wordy and not column.astype(str).str.fullmatch(_QUANTITY).all()
        if wordy and _FOOTER.fullmatch(str(column.iloc[-1]).strip()):
            raise ValueError(f"row {frame.index[-1]} looks like a summary ({column.iloc[-1]!r}). Remove it.")
        if not names[j] and column.isna().all():
            used[place] = False
        elif (_INDEX.fullmatch(names[j]) and (names[j] or j == 0 or counting[place] or wordy)) or (
            wordy and column.is_unique and column.notna().all()
        ):
            used[place] = False
            notes.append(f"Column {j + 1} ({names[j]!r}) names the rows, so it is not a feature; --keep overrides.")
        elif counting[place]:
            raise ValueError(f"column {names[j]!r} counts the rows, like an index. Say --drop or --keep {names[j]!r}.")

    for row, place in np.argwhere(~np.isfinite(values) & used)[:1]:
        value, name = frame.iat[row, place], names[frame.columns[place]]
        fault = "is missing" if pd.isna(value) else f"holds {str(value)!r}, which is not a finite number"
        raise ValueError(f"column {name!r}, row {frame.index[row]} {fault}. Correct it, or --drop the column.")
    features = used & (frame.columns != goal)
    if not features.any():
        raise ValueError("it has no feature column.")
    y = np.zeros(len(frame)) if goal is None else values[:, frame.columns.get_loc(goal)].copy()
    return Dataset(np.ascontiguousarray(values[:, features]), y, [names[j] for j in frame.columns[features]], notes)
