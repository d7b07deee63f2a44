"""Delimited text as spreadsheets, R and pandas save it: finding the header, and reading the numbers."""

import bz2
import csv
import gzip
import lzma
import re
import unicodedata
import zipfile
from collections.abc import Sequence
from difflib import get_close_matches
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sparsebench.common import Array

_SEPARATORS = ",;\t| "
_SPACES = " '\u00a0\u202f"  # thousands marks that are never decimal ones
_HEAD = 50  # lines among which the header is looked for
_NUMERIC = re.compile(r"[+\-\u2212]?[\d.,]+([eE][+-]?\d+)?|TRUE|FALSE|True|False|NA|NaN")


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def find_column(names: Sequence[str], wanted: str, kind: str = "column") -> int:
    """The position of the one name that equals `wanted`, or else does apart from case and spacing."""
    found = [j for j, name in enumerate(names) if name == wanted]
    found = found or [j for j, name in enumerate(names) if _folded(name) == _folded(wanted)]
    if len(found) > 1:
        raise ValueError(f"{kind}s {found[0] + 1} and {found[1] + 1} are both named like {wanted!r}. Rename one.")
    if not found:
        nearest = get_close_matches(wanted, names, n=3) or names[:5]
        raise ValueError(f"there is no {kind} {wanted!r}. It has, among others: {', '.join(map(repr, nearest))}.")
    return found[0]


def _open(path: Path, encoding: str) -> Any:
    if path.suffix.lower() == ".zip":
        members = [entry for entry in zipfile.Path(path).iterdir() if entry.is_file()]
        if len(members) != 1:
            raise ValueError(f"the archive must hold one file, not {len(members)}.")
        return members[0].open(encoding=encoding)
    module: Any = {".gz": gzip, ".bz2": bz2, ".xz": lzma}.get(path.suffix.lower())
    return module.open(path, "rt", encoding=encoding) if module else path.open(encoding=encoding)


def _holds(names: list[str], target: str | None) -> bool:
    return target is not None and _folded(target) in map(_folded, names)


def _header(lines: list[str], separator: str, target: str | None) -> tuple[list[str], int, list[list[str]]] | None:
    """The names, the lines before the data, and some rows: a row as wide as the numbers under it, if
    possible one that holds the target. With no target, it is the first that spans the table, as a title does not."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        rows = [([cell.strip() for cell in row], reader.line_num) for row in reader]
    except csv.Error:  # with the wrong separator, a wide line is one huge field
        return None
    filled = [k for k, (row, _) in enumerate(rows) if any(row)]
    found = []
    for above, below in pairwise(filled):
        names, cells = rows[above][0], rows[below][0]
        count, numeric = sum(map(bool, cells)), sum(bool(_NUMERIC.fullmatch(cell)) for cell in cells)
        if count > 1 and 2 * numeric >= count and sum(map(bool, names)) >= max(count - 1, 2):
            found.append((names, rows[below - 1][1], [row for row, _ in rows[below:]]))
            if _holds(names, target):
                return found[-1]
    if target is None and found:
        width = max(sum(map(bool, below[0])) for _, _, below in found)
        found = [header for header in found if sum(map(bool, header[0])) >= width - 1]
    return next(iter(found), None)


def read_delimited(
    path: Path, target: str | None, separator: str | None, decimal: str | None, encoding: str
) -> tuple[pd.DataFrame, str | None]:
    """The table, with each row's line number as its index, and the decimal mark if it is known."""
    separator = separator and separator.replace("\\t", "\t")
    if decimal not in (None, ".", ",") or len(separator or ",") != 1:
        raise ValueError("--decimal is '.' or ',', and --separator is one character.")
    with _open(path, encoding) as text:
        lines = list(islice(text, _HEAD))
    layouts = {mark: layout for mark in separator or _SEPARATORS if (layout := _header(lines, mark, target))}
    if not layouts:
        raise ValueError(f"no header with numbers under it in the first {_HEAD} lines. Try --separator.")
    # The right separator is one that shows the target, and among those the one that splits the most.
    mark = max(layouts, key=lambda m: (_holds(layouts[m][0], target), m != " ", len(layouts[m][0])))
    names, skipped, sample = layouts[mark]
    if target is not None:
        find_column(names, target)

    dotted = [cell for row in sample for cell in row if "." in cell and _NUMERIC.fullmatch(cell)] if mark == ";" else []
    grouped = bool(dotted) and all(re.fullmatch(_grouped("."), cell) for cell in dotted)
    with _open(path, encoding) as text:
        for _ in range(skipped):
            text.readline()
        options = {"header": None, "skip_blank_lines": False, "skipinitialspace": True, "low_memory": False}
        frame = pd.read_csv(text, sep=mark, dtype=str if grouped or decimal == "," else None, **options)
    frame.index += skipped + 1
    if frame.shape[1] == len(names) + 1:  # R leaves the header without a name for the row names
        names = [*names, ""] if frame.iloc[:, -1].isna().all() else ["", *names]
    names = names if any(names[frame.shape[1] :]) else names[: frame.shape[1]]
    if frame.shape[1] != len(names):
        raise ValueError(f"the header has {len(names)} names, but row {skipped + 1} has {frame.shape[1]} fields.")
    return frame.dropna(how="all").set_axis(names, axis=1), decimal


def _grouped(mark: str) -> str:
    return rf"[+-]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+"


def numbers_in(frame: pd.DataFrame, decimal: str | None) -> Array:
    """The frame as floats, with NaN for whatever is not a number. One decimal mark holds for the whole of it."""
    parsed = frame.dtypes.map(pd.api.types.is_numeric_dtype).to_numpy(bool)
    values = np.empty(frame.shape)
    values[:, parsed] = frame.loc[:, parsed].to_numpy(float, na_value=np.nan)
    if parsed.all():
        return values
    text = pd.Series(frame.loc[:, ~parsed].to_numpy(object).ravel()).astype("string").fillna("")
    text = text.str.strip().str.replace("\u2212", "-").replace({"TRUE": "1", "FALSE": "0", "True": "1", "False": "0"})
    decimal = decimal or _decimal_mark(
        text, fractional=bool((np.nan_to_num(values[:, parsed], posinf=0, neginf=0) % 1).any())
    )
    other = "." if decimal == "," else ","
    marks = other + _SPACES
    thousands = text.str.fullmatch(rf"{_grouped(marks)}(?:[{decimal}]\d*)?")
    text = text.mask(thousands, text[thousands].str.replace(f"[{marks}]", "", regex=True))
    text = text.mask(text.str.contains(other, regex=False), "").str.replace(decimal, ".")
    numeric = text.str.fullmatch(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")
    values[:, ~parsed] = text.where(numeric, "nan").to_numpy(object).astype(float).reshape(len(frame), -1)
    return values


def _decimal_mark(text: pd.Series, fractional: bool) -> str:
    """A mark is surely the decimal one if it stands where a thousands mark could not."""
    doubtful: dict[str, str] = {}
    for mark, other in ",.", ".,":
        marked = text[text.str.fullmatch(rf"[+-]?[\d{other}{_SPACES}]*[{mark}]\d+(?:[eE][+-]?\d+)?")]
        if mark == "," and fractional:
            continue
        if not marked.str.fullmatch(_grouped(mark)).all():
            return mark
        doubtful |= dict.fromkeys(marked[:1], mark)
    if doubtful and not fractional:
        raise ValueError(f"{next(iter(doubtful))!r} may have a decimal or a thousands mark. Give --decimal '.' or ','.")
    return "."
