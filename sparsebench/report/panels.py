"""Dividing a plot's rows into panels, and its panels into figures."""

from typing import Any, NamedTuple

import pandas as pd

from sparsebench.report.plots import StoredPlot, words
from sparsebench.report.tables import heading, show

PANELS_IN_A_FIGURE = 12
_MOST_ACROSS = 4


class Panel(NamedTuple):
    """The rows that have one combination of the plot's panel columns."""

    title: str
    rows: pd.DataFrame


class Grid(NamedTuple):
    """One figure's panels, by row and column."""

    panels: dict[tuple[int, int], Panel]
    down: int
    across: int

    def is_leftmost(self, row: int, column: int) -> bool:
        """Whether no panel is to the left of this one."""
        return not any((row, other) in self.panels for other in range(column))

    def is_lowest(self, row: int, column: int) -> bool:
        """Whether no panel is under this one."""
        return not any((other, column) in self.panels for other in range(row + 1, self.down))


def split(plot: StoredPlot, rows: pd.DataFrame) -> list[Panel]:
    """A panel for each combination that occurs, with missing values or without."""
    if not plot["panel"]:
        return [Panel("", rows)]
    return [Panel(_title(plot, key), part) for key, part in rows.groupby(plot["panel"], sort=False, dropna=False)]


def _title(plot: StoredPlot, values: tuple[Any, ...]) -> str:
    named = [
        words(plot, value) if isinstance(value, str) else f"{heading(column)} = {show(value)}"
        for column, value in zip(plot["panel"], values, strict=True)
        if not pd.isna(value)
    ]
    return ", ".join(named or [f"no {heading(column)}" for column in plot["panel"]])


def arrange(plot: StoredPlot, panels: list[Panel]) -> list[Grid]:
    """A grid for each figure: rows by columns if two factors vary and that fits, and otherwise in reading order."""
    places = _by_two_factors(plot, panels)
    if places is None:
        across = _across(plot, len(panels))
        places = [divmod(number, across) for number in range(len(panels))]
    across = 1 + max(column for _, column in places)
    down, rows_in_all = PANELS_IN_A_FIGURE // across, 1 + max(row for row, _ in places)
    placed = sorted(zip(places, panels, strict=True), key=lambda pair: pair[0])
    return [
        Grid(
            {(row - top, column): panel for (row, column), panel in placed if top <= row < top + down},
            min(down, rows_in_all - top),
            across,
        )
        for top in range(0, rows_in_all, down)
    ]


def _across(plot: StoredPlot, count: int) -> int:
    """Figures are kept narrow, so that a phone can show their type."""
    if plot["kind"] == "heatmap" and count <= 3:
        return count
    if count in (1, 3) or (plot["kind"] == "box" and count == 2):
        return 1
    return 2 if count <= 6 else 3


def _by_two_factors(plot: StoredPlot, panels: list[Panel]) -> list[tuple[int, int]] | None:
    """Each panel's row and column, unless the grid would be too wide or half empty."""
    firsts = pd.concat([panel.rows[:1] for panel in panels])
    codes = [pd.factorize(firsts[column], use_na_sentinel=False)[0] for column in plot["panel"]]
    varied = [code for code in codes if code.max() > 0]
    if len(varied) != 2:
        return None
    down, across = varied if varied[1].max() < _MOST_ACROSS else varied[::-1]
    if across.max() >= _MOST_ACROSS or 2 * len(panels) <= (down.max() + 1) * (across.max() + 1):
        return None
    return list(zip(down.tolist(), across.tolist(), strict=True))
