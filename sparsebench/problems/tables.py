"""From a table as it is to `Observations`. All that is refused is in one message, and all that is done in one note."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sparsebench.common import Array
from sparsebench.problems.columns import Kind, kind_in_file, kind_of, stray_cells
from sparsebench.problems.files.numbers import as_text, numbers_in
from sparsebench.problems.observations import Observations, dependence_of

_FOOTER = re.compile(r"(grand )?(totals?|sum|mean|average)\b.*", re.IGNORECASE)
_MOST_NAMED = 4  # in a note; a refusal names all
_LEFT_OUT = {
    Kind.LABELS: "identifiers or free text",
    Kind.COUNTER: "counting the rows",
    Kind.DATES: "dates",
    Kind.EMPTY: "empty",
}


class Column(NamedTuple):
    """The index of `cells` holds the row numbers that the user sees."""

    name: str
    cells: pd.Series
    numbers: Array  # NaN where a cell is none
    kind: Kind

    def on(self, rows: Array) -> "Column":
        """On the rows of this mask."""
        return self if rows.all() else self._replace(cells=self.cells[rows], numbers=self.numbers[rows])

    def values(self) -> Any:
        """Floats, or categories."""
        return self.numbers if self.kind is Kind.NUMBERS else pd.Categorical(as_text(self.cells))


def read_columns(frame: pd.DataFrame, decimal: str | None) -> list[Column]:
    """Each with the kind that its cells show."""
    numbers = np.asfortranarray(numbers_in(frame, decimal))
    pairs = zip(frame.items(), numbers.T, strict=True)
    return [Column(str(name), cells, read, kind_of(cells, read)) for (name, cells), read in pairs]


def as_feature_of_file(column: Column, is_first: bool, is_kept: bool) -> Column:
    """With an index recognised. What the user keeps is numbers if it can be, and otherwise categories."""
    if not is_kept:
        return column._replace(kind=kind_in_file(column.name, is_first, column.kind, column.numbers))
    has_faults = column.kind is Kind.NUMBERS and len(stray_cells(column.cells, column.numbers).faults)
    return column._replace(kind=Kind.CATEGORIES) if has_faults or column.kind in (Kind.LABELS, Kind.DATES) else column


def check_first_and_last_rows(columns: list[Column]) -> None:
    """Refuse a row of units under the header, and one of totals at the end."""
    numeric = [column for column in columns if column.kind is Kind.NUMBERS]
    wordy = [c.cells.iloc[0] for c in numeric if np.isnan(c.numbers[0]) and isinstance(c.cells.iloc[0], str)]
    if len(wordy) > 1 and np.isnan([column.numbers[:2] for column in numeric]).all(axis=0).tolist() == [True, False]:
        row = numeric[0].cells.index[0]
        raise ValueError(f"row {row} looks like units or a second header ({wordy[0]!r}, {wordy[1]!r}). Remove it.")
    for column in columns:
        last = column.cells.iloc[-1]
        if isinstance(last, str) and _FOOTER.fullmatch(last.strip()) and column.cells.eq(last).sum() == 1:
            raise ValueError(f"row {column.cells.index[-1]} looks like a summary ({last!r}). Remove it.")


def observations(
    columns: list[Column], target: Column | None, groups: pd.Series | None, times: pd.Series | None, in_file: bool
) -> tuple[Observations, Array]:
    """From the features and the rest, and which rows have a target. Without one, y is all zeros."""
    if not columns:
        raise ValueError("it has no feature column.")
    y, labels = target_values(target) if target else (np.zeros(len(columns[0].cells)), ())
    rows = ~np.isnan(y)
    if np.count_nonzero(rows) < 2:
        raise ValueError(f"only {np.count_nonzero(rows)} of its rows have a target.")
    columns = [column.on(rows) for column in columns]
    refuse_faults(columns, target, in_file)
    features = [column for column in columns if column.kind in (Kind.NUMBERS, Kind.CATEGORIES)]
    if not features:
        raise ValueError(f"it has no feature column. {' '.join(_left_out(columns, in_file))}".strip())
    notes = [*_of_target(target, rows, labels), *_left_out(columns, in_file), *notes_on_features(features)]
    dependence = dependence_of(*(None if column is None else column[rows] for column in (groups, times)))
    names = [column.name for column in features]
    return Observations(table_of(features), y[rows], names, tuple(notes), labels, dependence), rows


def table_of(features: list[Column]) -> Any:
    """A matrix if all are numbers without a gap, and otherwise a DataFrame."""
    if all(column.kind is Kind.NUMBERS and not np.isnan(column.numbers).any() for column in features):
        return np.ascontiguousarray(np.array([column.numbers for column in features]).T)
    frame = pd.DataFrame(dict(enumerate(column.values() for column in features)))
    return frame.set_axis([column.name for column in features], axis=1)


def target_values(column: Column) -> tuple[Array, tuple[str, ...]]:
    """y, with NaN where it is missing, and the two words that it stands for."""
    text = as_text(column.cells) if column.kind is not Kind.NUMBERS else None
    if text is None or np.array_equal(text.isna(), np.isnan(column.numbers)):
        return column.numbers, ()
    places, words = pd.factorize(text, sort=True)
    if len(words) != 2:
        rarest = _some(text.value_counts(ascending=True).index)
        raise ValueError(f"the target must hold numbers or two labels, but it has {len(words)}, such as {rarest}.")
    return np.where(places < 0, np.nan, places), tuple(words)


def refuse_faults(columns: list[Column], target: Column | None = None, in_file: bool = True) -> None:
    """Raise one ValueError for all the cells that are no numbers though they look it."""
    faults = {}
    for column in (*columns, *([target] if target else [])):
        if column.kind is Kind.NUMBERS and len(cells := stray_cells(column.cells, column.numbers).faults):
            faults[column.name] = f"column {column.name!r}, row {cells.index[0]} holds {cells.iloc[0]!r}"
    if faults:
        can_drop = in_file and not (target and list(faults) == [target.name])
        ways = " Or --drop the column, or --keep it as categories." if can_drop else ""
        raise ValueError(f"{'; '.join(faults.values())}: not a finite number. Correct it, or leave it blank.{ways}")


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(map(repr, list(names)[:_MOST_NAMED])) + more


def _of_target(target: Column | None, rows: Array, labels: tuple[str, ...]) -> list[str]:
    notes = [f"In the target, {labels[0]!r} is read as 0 and {labels[1]!r} as 1."] if labels else []
    if target and (count := np.count_nonzero(~rows)):
        words = as_text(target.cells[~rows]).dropna().unique()
        such = f" (it holds {_some(words)})" if len(words) else ""
        notes.append(f"Left out {count:,} {'row' if count == 1 else 'rows'} without a target{such}.")
    return notes


def _left_out(columns: list[Column], in_file: bool) -> list[str]:
    groups = {
        reason: [c.name or "(unnamed)" for c in columns if c.kind is kind and (c.name or kind is not Kind.EMPTY)]
        for kind, reason in _LEFT_OUT.items()
    }
    listed = "; ".join(f"{_some(names)} ({reason})" for reason, names in groups.items() if names)
    return [f"Left out {listed}{'; --keep overrides' if in_file else ''}."] if listed else []


def notes_on_features(features: list[Column]) -> list[str]:
    """Which are categories, which have gaps, and which words were read as gaps."""
    numeric = [column for column in features if column.kind is Kind.NUMBERS and np.isnan(column.numbers).any()]
    categories, notes = [column.name for column in features if column.kind is Kind.CATEGORIES], []
    if categories:
        notes.append(f"Read as categories: {_some(categories)}.")
    if numeric:
        notes.append(f"Gaps are marked, and filled with the training median, in {_some([c.name for c in numeric])}.")
    strays = [
        f"{_some(words.unique())} in {column.name!r} (first in row {words.index[0]})"
        for column in numeric
        if len(words := stray_cells(column.cells, column.numbers).words)
    ]
    return [*notes, f"Words among numbers count as gaps: {'; '.join(strays)}."] if strays else notes
