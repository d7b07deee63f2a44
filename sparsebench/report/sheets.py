"""What a table shows to a reader, in any format: its columns, marks, caption and finding."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from rich.cells import cell_len

from sparsebench.harness.finding import caption, finding_on_one_problem
from sparsebench.harness.summary import RANKED, by_problem, problem_keys, with_baseline
from sparsebench.harness.wording import heading, is_number, show, show_with_error

MOST_SHEETS = 30  # problems with a sheet of their own; the rest share one
PROSE = 50  # characters beyond which a cell is a sentence, and may be folded
_ORDER = (
    *RANKED,
    "test_auc",
    "relative_risk",
    "precision",
    "recall",
    "exact_support",
    "support_f1",
    "n_nonzero",
    "n_iter",
)
_FOR_PROGRAMS = re.compile(r"_vs_|_(se|iqr|best|tied)$|^(compile_seconds|baseline|draws|drawn|oracle)$")


class Cell(NamedTuple):
    """A value as text, with its standard error, its ratio to the baseline, and "best" or "tied" if it is."""

    text: str
    error: str = ""
    ratio: str = ""
    mark: str = ""

    def figure(self, plus_minus: str = " ± ") -> str:
        """The value with its standard error."""
        return f"{self.text}{plus_minus}{self.error}" if self.error else self.text

    @property
    def brackets(self) -> str:
        """The ratio, to follow the figure."""
        return f" ({self.ratio}x)" if self.ratio else ""


class Column(NamedTuple):
    """A column's name in the data, its heading, its cells, and whether they are numbers."""

    name: str
    heading: str
    cells: list[Cell]
    numeric: bool


class Sheet(NamedTuple):
    """One table for reading. `problem` names its group of rows, if the table was split."""

    columns: list[Column]
    title: str = ""
    problem: str = ""
    caption: str = ""
    finding: str = ""

    @property
    def full_title(self) -> str:
        """The title and the problem."""
        return ": ".join(filter(None, [self.title, self.problem]))

    def explanation(self, best: str = "Bold", tied: str = "†") -> str:
        """The caption, with the meaning of a format's marks."""
        marked = any(cell.mark for column in self.columns for cell in column.cells)
        return f"{best}: the best; {tied}: tied with it. {self.caption}" if marked else self.caption


def fold(text: str, room: float, width: Callable[[str], float] = cell_len) -> list[str]:
    """Lines no wider than `room`, by default in terminal cells. A longer word stays whole, on a line of its own."""
    lines: list[str] = []
    for word in text.split():
        if lines and width(f"{lines[-1]} {word}") <= room:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


def is_summary(table: pd.DataFrame) -> bool:
    """Whether it has a row for each solver on each problem, as from `summarise`."""
    if table.empty or "solver" not in table or table.columns[-1] != "status":
        return False
    keys = [*problem_keys(table), "solver"]
    return "seed" not in table.columns.drop(keys) and not table.duplicated(keys).any()


def sheets(table: pd.DataFrame, title: str = "") -> list[Sheet]:
    """A summary gives a sheet for each problem. Any other table gives one."""
    title = show(title)
    if not is_summary(table):
        return [Sheet(_filled([_column(table, name) for name in table]), title)]
    keys = problem_keys(table)
    problems = by_problem(with_baseline(table, keys), keys)
    result = []
    for part in problems[:MOST_SHEETS]:
        labels = [f"{heading(key)} {show(part[key].iloc[0])}" for key in keys if pd.notna(part[key].iloc[0])]
        columns = _solver_columns(part.drop(columns=keys))
        result.append(Sheet(columns, title, ", ".join(labels), caption(part), finding_on_one_problem(part)))
    if problems[MOST_SHEETS:]:
        rest = pd.concat(problems[MOST_SHEETS:])
        result.append(Sheet(_solver_columns(rest), title, "the other problems", caption(rest)))
    return result


def _solver_columns(table: pd.DataFrame) -> list[Column]:
    labels = [*problem_keys(table), "solver"]
    figures = [name for name in _ORDER if name in table and name not in labels]
    others = [name for name in table if name not in (*labels, *figures) and not _FOR_PROGRAMS.search(name)]
    if "precision" in figures and "support_f1" in figures:
        figures.remove("support_f1")
    if {"relative_risk", "squared_error"} <= {*figures} and _is_multiple(table, "relative_risk", "squared_error"):
        figures.remove("relative_risk")  # as on uncorrelated columns, where it says nothing new
    if "true_nonzero" in others and table["true_nonzero"].nunique() == 1:  # the caption has it
        others.remove("true_nonzero")
    if table["status"].eq("ok").all():
        others.remove("status")
    columns = [_column(table, name) for name in labels] + [_figures(table, name) for name in figures]
    return _filled(columns + [_column(table, name) for name in others])


def _is_multiple(table: pd.DataFrame, name: str, of: str) -> bool:
    ratios = (table[name] / table[of]).dropna()
    return ratios.empty or bool(np.allclose(ratios, ratios.iloc[0], atol=0))


def _filled(columns: list[Column]) -> list[Column]:
    return [column for column in columns if not column.cells or any(cell.text for cell in column.cells)]


def _column(table: pd.DataFrame, name: str) -> Column:
    values = table[name].astype(object)
    numeric = all(map(is_number, values.dropna()))
    return Column(name, show(heading(str(name))), [Cell(show(value)) for value in values], numeric)


def _figures(table: pd.DataFrame, name: str) -> Column:
    cells = []
    for row in table.to_dict("records"):
        text, error = show_with_error(row[name], row.get(f"{name}_se", np.nan))
        ratio = show(row.get(f"{name}_vs_baseline")) if name in RANKED else ""
        mark = next((mark for mark in ("best", "tied") if row.get(f"{name}_{mark}") is True), "")
        cells.append(Cell(text, error, ratio, mark))
    return Column(name, heading(name), cells, numeric=True)
