"""The cells of a table as numbers, with any decimal and thousands marks, or as text."""

import re
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from sparsebench.common import Array

GAPS = ["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>"]  # "None" is often a category
_SPACES = " '\u00a0\u202f"  # thousands marks that are never decimal ones
_TRUTH = {"TRUE": "1", "FALSE": "0", "True": "1", "False": "0", "true": "1", "false": "0"}


def _grouped(mark: str) -> str:
    return rf"[+-]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+"


def could_all_be_thousands(cells: Iterable[str]) -> bool:
    """Whether some numbers have a dot, and each of those is like 1.234."""
    dotted = [cell for cell in cells if "." in cell and re.fullmatch(r"[+\-\u2212]?[\d.,]+([eE][+-]?\d+)?", cell)]
    return bool(dotted) and all(re.fullmatch(_grouped("."), cell) for cell in dotted)


def as_text(column: pd.Series) -> pd.Series:
    """Each cell without its outer spaces, and a whole number without ".0". A blank is a gap."""

    def spelt(cell: Any) -> str | None:
        return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip() or None

    codes, distinct = pd.factorize(column)
    return pd.Series(np.array([*map(spelt, distinct), None], object)[codes], column.index, object)


def numbers_in(frame: pd.DataFrame, decimal: str | None) -> Array:
    """The frame as floats, with NaN for whatever is not a number. One decimal mark holds for the whole of it."""
    parsed = np.array([pd.api.types.is_numeric_dtype(dtype) for dtype in frame.dtypes], bool)
    if parsed.all():
        return frame.to_numpy(float, na_value=np.nan)
    values = np.empty(frame.shape)
    values[:, parsed] = frame.loc[:, parsed].to_numpy(float, na_value=np.nan)
    fractional = bool((np.nan_to_num(values[:, parsed], posinf=0, neginf=0) % 1).any())
    codes, cells = pd.factorize(frame.loc[:, ~parsed].to_numpy(object).ravel())
    is_number = np.array([isinstance(cell, Real | np.bool_) for cell in cells], bool)  # as a workbook's cells may be
    read = np.full(cells.size + 1, np.nan)  # the last is for gaps
    read[:-1][is_number] = cells[is_number].astype(float)
    read[:-1][~is_number] = _from_text(pd.Series(cells[~is_number], dtype=object).astype("string"), decimal, fractional)
    values[:, ~parsed] = read[codes].reshape(len(frame), np.count_nonzero(~parsed))
    return values


def _from_text(text: pd.Series, decimal: str | None, fractional: bool) -> Array:
    text = text.str.strip().str.replace("\u2212", "-").replace(_TRUTH)
    decimal = decimal or _decimal_mark(text, fractional)
    other = "." if decimal == "," else ","
    marks = other + _SPACES
    thousands = text.str.fullmatch(rf"{_grouped(marks)}(?:[{decimal}]\d*)?")
    text = text.mask(thousands, text[thousands].str.replace(f"[{marks}]", "", regex=True))
    text = text.mask(text.str.contains(other, regex=False), "").str.replace(decimal, ".")
    numeric = text.str.fullmatch(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")
    return text.where(numeric, "nan").to_numpy(object).astype(float)


def _decimal_mark(text: pd.Series, fractional: bool) -> str:
    """A mark is surely the decimal one if it stands where a thousands mark could not."""
    ambiguous: dict[str, str] = {}
    for mark, other in ",.", ".,":
        marked = text[text.str.fullmatch(rf"[+-]?[\d{other}{_SPACES}]*[{mark}]\d+(?:[eE][+-]?\d+)?")]
        if mark == "," and fractional:
            continue
        if not marked.str.fullmatch(_grouped(mark)).all():
            return mark
        ambiguous |= dict.fromkeys(marked[:1], mark)
    if ambiguous and not fractional:
        raise ValueError(
            f"{next(iter(ambiguous))!r} may have a decimal or a thousands mark. Give --decimal '.' or ','."
        )
    return "."
