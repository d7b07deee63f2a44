"""A table's columns as numbers. What that takes is learnt from the training rows alone, and is plain data."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sparsebench.common import Array

MOST_LEVELS = 100  # of one column; the rarer count as unseen
_LEAST_ROWS = 2  # of a level; one row would be fitted exactly


class Numbers(NamedTuple):
    """A gap gets the median, and a mark if the training rows had gaps."""

    name: str
    median: float
    marks_gaps: bool

    @property
    def terms(self) -> list[str]:
        """The names of what it becomes."""
        return [self.name, f"{self.name} is missing"] if self.marks_gaps else [self.name]

    def apply(self, column: pd.Series) -> Array:
        """A column for each term."""
        filled = column.fillna(self.median).to_numpy(float)
        return np.column_stack([filled, column.isna()]) if self.marks_gaps else filled[:, None]


class Categories(NamedTuple):
    """An indicator for each level, or for the second of two. None is the level of a gap.

    A rare or unseen level gets the levels' `shares` in their place, and so the average effect.
    """

    name: str
    levels: list[str | None]
    shares: list[float]

    @property
    def _first(self) -> int:
        return 1 if len(self.levels) == 2 else 0

    @property
    def terms(self) -> list[str]:
        """The names of what it becomes."""
        words = (f"{self.name} is missing" if level is None else f"{self.name} = {level}" for level in self.levels)
        return list(words)[self._first :]

    def apply(self, column: pd.Series) -> Array:
        """A column for each term."""
        places = pd.Index(self.levels, dtype=object).get_indexer(column.astype(object))
        if None in self.levels:
            places[column.isna().to_numpy()] = self.levels.index(None)
        return np.vstack([np.eye(len(self.levels)), self.shares])[:, self._first :][places]


Encoding = list[Numbers | Categories]


def learn_encoding(frame: pd.DataFrame) -> Encoding:
    """From a DataFrame of floats and categories."""
    return [_learn(str(name), column) for name, column in frame.items()]


def _learn(name: str, column: pd.Series) -> Numbers | Categories:
    gaps = int(column.isna().sum())
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return Numbers(name, float(column.median()) if gaps < len(column) else 0.0, gaps >= _LEAST_ROWS)
    counts: dict[Any, int] = column.value_counts(sort=False).nlargest(MOST_LEVELS).sort_index().to_dict()
    counts = {level: count for level, count in (counts | {None: gaps}).items() if count >= _LEAST_ROWS}
    return Categories(name, list(counts), [count / sum(counts.values()) for count in counts.values()])


def encode(encoding: Encoding, frame: pd.DataFrame) -> Array:
    """A column for each term. The frame's columns are taken in order."""
    parts = [part.apply(column) for part, (_, column) in zip(encoding, frame.items(), strict=True)]
    return np.hstack([np.empty((len(frame), 0)), *parts])


def terms_of(encoding: Encoding) -> list[str]:
    """The names of `encode`'s columns."""
    return [term for part in encoding for term in part.terms]
