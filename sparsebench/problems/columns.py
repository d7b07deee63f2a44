"""What each column of a user's table is: numbers, categories, something to leave out, or a fault."""

import re
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import pandas as pd

from sparsebench.common import Array
from sparsebench.problems.files.numbers import as_text

_INDEX = re.compile(r"|unnamed: ?\d+(\.\d+)?|\.\.\.1|id|index|idx|level_0|row[ ._]?(names?|id|number)?", re.IGNORECASE)
_QUANTITY = r"\W*\d[\d.,]*\s*\S{0,3}"  # a number with a unit
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = rf"\d{{1,4}}[-/. ](?:\d{{1,2}}|{_MONTH})[-/. ]\d{{1,4}}|{_MONTH} \d{{1,2}},? \d{{4}}|\d{{4}}[-/]\d\d"
_DATE = rf"(?i)(?:{_DAY})(?:[T ].*)?|\d?\d:\d\d(?::[\d.]+)?"
_FEW_LEVELS = 20  # numbers or quantities that take more values are no categories
_FEW_WORDS = 0.1  # of the cells
_NONE = pd.Series(dtype=object)


class Kind(Enum):
    """Those from `EMPTY` on are no features."""

    NUMBERS = auto()
    CATEGORIES = auto()
    EMPTY = auto()
    DATES = auto()
    LABELS = auto()  # of the rows, or free text
    COUNTER = auto()  # consecutive integers, which may be an index or a feature


def kind_of(column: pd.Series, numbers: Array) -> Kind:
    """From its cells alone. `numbers` has NaN where a cell is none; most cells of `NUMBERS` are."""
    if column.dtype.kind in "biuf":
        return Kind.EMPTY if np.isnan(numbers).all() else Kind.NUMBERS
    if column.dtype.kind in "mM":
        return Kind.DATES
    text = as_text(column).dropna()
    if text.empty:
        return Kind.EMPTY
    read = numbers[~np.isnan(numbers)]
    is_varied = np.unique(read).size > min(_FEW_LEVELS, read.size / 2)
    mostly_numbers = read.size >= (1 - _FEW_WORDS) * text.size or (2 * read.size >= text.size and is_varied)
    is_text = not isinstance(column.dtype, pd.CategoricalDtype)
    if mostly_numbers and is_text:
        return Kind.NUMBERS
    levels = pd.Series(text.unique())
    if levels.str.fullmatch(_DATE).mean() > 0.5:
        return Kind.DATES
    is_unique = levels.size == text.size
    if is_text and (is_unique or levels.size > _FEW_LEVELS) and levels.str.fullmatch(_QUANTITY).all():
        return Kind.NUMBERS  # whose cells are all faults
    return Kind.LABELS if is_unique or levels.size > max(text.size / 2, _FEW_LEVELS) else Kind.CATEGORIES


def kind_in_file(name: str, is_first: bool, kind: Kind, numbers: Array) -> Kind:
    """A file also holds the index that R or pandas wrote, which is known by its name or by counting the rows."""
    counts = numbers.size > 4 and np.ptp(numbers) == numbers.size - 1 and (np.diff(np.sort(numbers)) == 1).all()
    if kind is not Kind.EMPTY and _INDEX.fullmatch(name) and (name or is_first or counts or kind is not Kind.NUMBERS):
        return Kind.LABELS
    return Kind.COUNTER if counts and kind is Kind.NUMBERS else kind


class Strays(NamedTuple):
    """The cells of a column of numbers that are neither numbers nor gaps."""

    words: pd.Series  # such as "unknown"
    faults: pd.Series  # which may have been meant as numbers


def stray_cells(column: pd.Series, numbers: Array) -> Strays:
    """The words and the faults in a column of numbers."""
    if column.dtype.kind in "biuf" and not np.isinf(numbers).any():
        return Strays(_NONE, _NONE)
    strays = as_text(column[~np.isfinite(numbers)]).dropna()
    is_fault = strays.str.contains(r"(?i)\d|^[+-]?inf(?:inity)?$").to_numpy(bool)
    return Strays(strays[~is_fault], strays[is_fault])
