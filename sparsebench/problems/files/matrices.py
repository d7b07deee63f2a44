"""Files that hold a matrix of numbers: .npy, .npz and svmlight."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from sparsebench.common import STORED_TYPES, Array, Matrix
from sparsebench.problems.files.header import find_column
from sparsebench.problems.observations import Observations

MAX_BYTES = 2 * 10**9
_MOST_FEATURES = 25_000_000  # each has a name in memory


def from_svmlight(path: Path, drop: Sequence[str]) -> Observations:
    """The file's feature 3 is named x3, whether it counts from 0 or from 1."""
    too_high = ValueError(f"it has a feature number over the limit of {_MOST_FEATURES:,}. Number the features anew.")
    try:
        X, y = load_svmlight_file(path, zero_based=True)
    except OverflowError as error:
        raise too_high from error
    if X.shape[1] > _MOST_FEATURES + 1:
        raise too_high
    first = 1 if X.indices.size and X.indices.min() > 0 else 0
    return _from_arrays(X[:, 1:] if first else X, y, [f"x{j}" for j in range(first, X.shape[1])], drop)


def from_npz(path: Path, target: str | None, drop: Sequence[str]) -> Observations:
    """Arrays X, `target` and optionally feature_names."""
    with np.load(path, allow_pickle=False) as arrays:

        def read(name: str) -> Array:
            name = arrays.files[find_column(arrays.files, name, "array")]
            try:
                return arrays[name]
            except ValueError as error:  # unpickling them could run code
                raise ValueError(f"its array {name!r} holds Python objects. Save it as numbers or as str.") from error

        X = read("X")
        y = read(target) if target else np.zeros(X.shape[:1])
        return _from_arrays(X, y, read("feature_names") if "feature_names" in arrays else None, drop)


def is_npy(path: object) -> bool:
    """Whether this is the name of a file of one NumPy array."""
    return str(path).lower().endswith(".npy")


def from_npy(path: Path, target: str | None, drop: Sequence[str], needs_target: bool) -> Observations:
    """X, mapped. The target is another .npy file, or the number of a column."""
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


def is_too_large_to_copy(X: Matrix) -> bool:
    """Whether X must stay mapped."""
    return isinstance(X, np.memmap) and X.nbytes > MAX_BYTES


def only_columns(X: Matrix, columns: Array) -> Matrix:
    """`X[:, columns]` for increasing columns. A mapped X stays so if they are adjacent."""
    if columns.size == X.shape[1]:
        return X
    if isinstance(X, np.memmap) and columns[-1] - columns[0] < columns.size:
        return X[:, columns[0] : columns[-1] + 1]
    if is_too_large_to_copy(X):
        raise ValueError("it is too large to copy, so only its first and last columns can be the target or dropped.")
    return X[:, columns]


def _from_arrays(X: Matrix, y: Array, given: Any, drop: Sequence[str]) -> Observations:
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
        X, names = only_columns(X, kept), [names[j] for j in kept]
    if X.dtype not in STORED_TYPES:
        if is_too_large_to_copy(X):
            types = ", ".join(np.dtype(kind).name for kind in STORED_TYPES)
            raise ValueError(f"it holds {X.dtype}, and is too large to convert. Save it as one of {types}.")
        X = X.astype(float)
    y = np.array(y, dtype=float).ravel()
    _check_finite(X, names)
    _check_finite(y[:, None], ["y"])
    return Observations(X, y, names)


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
