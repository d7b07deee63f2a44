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

from sparsebench.common import STORED_TYPES, Array, Matrix
from sparsebench.problems.delimited import find_column, numbers_in, read_delimited
from sparsebench.problems.outcomes import two_labels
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
    target: str | int | Path | None = None,
    *,
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
) -> Dataset:
    """Read CSV or TSV (also .gz, .bz2, .xz, .zip), Parquet, .npz, .npy or svmlight (.svm, .svmlight, .libsvm).

    `target` is the column to predict, in any letter case; in .npz it is the array's name, "y" by default.
    `drop` lists columns to leave out, and `keep` those that look like an index and are features.

    A .npy file holds X, and is memory-mapped, so it may be larger than memory. `target` is then the path of a second
    .npy that holds y, or the number of y's column, counting from 0 (-1 is the last). X stays mapped as long as the
    columns that are left out are at its ends. In .npy and .npz, int8, uint8, int16, bool and float32 keep their type.
    """
    return _read(Path(path), target, drop, keep, separator, decimal, encoding, needs_target=True)


def load_design(
    path: str | Path,
    target: str | int | Path | None = None,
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
    A .npy file of over 2 GB keeps its constant columns, so as to stay mapped; `make_problem` passes over them.
    """
    X = _read(Path(path), target, drop, keep, separator, decimal, encoding, needs_target=False).X
    usable = usable_columns(X) if X.shape[0] else np.empty(0)
    if not usable.size:
        raise ValueError(f"{path}: it has no column that varies.")
    return X if _is_too_large_to_copy(X) else _only(X, usable)


def _read(
    path: Path,
    named: str | int | Path | None,
    drop: Sequence[str],
    keep: Sequence[str],
    separator: str | None,
    decimal: str | None,
    encoding: str,
    needs_target: bool,
) -> Dataset:
    """Where no target is needed, named or part of the format, y is all zeros."""
    target = None if named is None else str(named)
    if path.stat().st_size > MAX_BYTES and not is_npy(path):
        raise ValueError(f"{path} is over the limit of {MAX_BYTES / 1e9:g} GB. A .npy file has no limit.")
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    try:
        if is_npy(path):
            return _from_npy(path, target, drop, needs_target)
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


def is_npy(path: object) -> bool:
    """Whether this is the name of a file of one NumPy array."""
    return str(path).lower().endswith(".npy")


def _from_npy(path: Path, target: str | None, drop: Sequence[str], needs_target: bool) -> Dataset:
    X = _map(path)
    if X.ndim != 2:
        raise ValueError(f"X must be a matrix, but its shape is {X.shape}.")
    if target is None and not needs_target:
        return _from_arrays(X, np.zeros(len(X)), None, drop)
    if target is not None and is_npy(target):
        if not Path(target).is_file():
            raise ValueError(f"its target, {target}, is not a file.")
        return _from_arrays(X, _map(Path(target)), None, drop)
    number = re.fullmatch(r"x?(-?\d+)", target or "", re.IGNORECASE)
    if not number or not -X.shape[1] <= int(number[1]) < X.shape[1]:
        raise ValueError(f"--target must be a .npy file of y, or its column's number from 0 to {X.shape[1] - 1}.")
    column = int(number[1]) % X.shape[1]
    return _from_arrays(X, X[:, column], None, [*drop, f"x{column}"])


def _map(path: Path) -> Array:
    """Read-only. Unlike `np.load`, it never takes the file for a pickle or an archive."""
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise ValueError(f"{path.name} is not a whole .npy file of numbers ({error}).") from error


def _is_too_large_to_copy(X: Matrix) -> bool:
    return isinstance(X, np.memmap) and X.nbytes > MAX_BYTES


def _only(X: Matrix, columns: Array) -> Matrix:
    """`X[:, columns]` for increasing columns. A mapped X stays so if they are adjacent."""
    if columns.size == X.shape[1]:
        return X
    if isinstance(X, np.memmap) and columns[-1] - columns[0] < columns.size:
        return X[:, columns[0] : columns[-1] + 1]
    if _is_too_large_to_copy(X):
        raise ValueError("it is too large to copy, so only its first and last columns can be the target or dropped.")
    return X[:, columns]


def _from_arrays(X: Matrix, y: Array, given: Any, drop: Sequence[str]) -> Dataset:
    if X.ndim != 2 or y.shape not in ((X.shape[0],), (X.shape[0], 1)):
        raise ValueError(f"X must be a matrix with a row for each y, but their shapes are {X.shape} and {y.shape}.")
    if "c" in (X.dtype.kind, y.dtype.kind) or X.dtype.names or y.dtype.names:
        raise ValueError(f"X and y must hold real numbers, but they hold {X.dtype} and {y.dtype}.")
    names = [f"x{j}" for j in range(X.shape[1])] if given is None else [str(name) for name in given]
    if len(names) != X.shape[1]:
        raise ValueError(f"there are {len(names)} feature names for {X.shape[1]} columns.")
    if drop:
        kept = np.delete(np.arange(len(names)), [find_column(names, name) for name in drop])
        if not kept.size:
            raise ValueError("it has no feature column.")
        X, names = _only(X, kept), [names[j] for j in kept]
    if X.dtype not in STORED_TYPES:
        if _is_too_large_to_copy(X):
            types = ", ".join(np.dtype(kind).name for kind in STORED_TYPES)
            raise ValueError(f"it holds {X.dtype}, and is too large to convert. Save it as one of {types}.")
        X = X.astype(float)
    y = np.array(y, dtype=float).ravel()
    _check_finite(X, names)
    _check_finite(y[:, None], ["y"])
    return Dataset(X, y, names, [])


def _check_finite(X: Matrix, names: list[str]) -> None:
    """Name the first entry that is not. Extremes show one, and need no temporary of X's size."""
    values = X.data if sparse.issparse(X) else X
    if X.dtype.kind != "f" or np.isfinite([values.min(initial=0), values.max(initial=0)]).all():
        return
    if sparse.issparse(X):
        entries = sparse.coo_array(X)
        row, column = (axis[np.isfinite(entries.data).argmin()] for axis in entries.coords)
    else:
        row = (np.isfinite(X.min(axis=1)) & np.isfinite(X.max(axis=1))).argmin()
        column = np.isfinite(X[row]).argmin()
    raise ValueError(f"column {names[column]!r}, row {row + 1} is missing or not finite.")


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
    if goal is not None and (labelled := two_labels(frame[goal])):
        place = frame.columns.get_loc(goal)
        if np.isnan(values[:, place]).all():  # not numbers with a decimal comma, say
            values = values.copy()
            values[:, place], (first, second) = labelled
            notes.append(f"In the target, {first!r} is read as 0 and {second!r} as 1.")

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
