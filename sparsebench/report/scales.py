"""Axes: where values go on them, how they are marked, and when panels share them."""

import re
from textwrap import fill
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import ticker

from sparsebench.report.plots import StoredPlot, is_numeric, levels, words

_LEAST_FILL = 0.25  # of a shared axis, that each panel's values must span
_MOST_LABELS = 30


class Scale(NamedTuple):
    """An axis of numbers, or of named levels at 0, 1, 2..."""

    log: bool
    levels: list[Any] | None

    def place(self, values: pd.Series) -> pd.Series:
        """The values' coordinates."""
        if self.levels is None:
            return values
        return pd.Series(pd.Index(self.levels).get_indexer(pd.Index(values)), values.index)

    def visible(self, coordinates: Any) -> Any:
        """The coordinates, with NaN for those that are off the scale."""
        numbers = np.asarray(coordinates, float)
        return np.where(np.isfinite(numbers) & ((numbers > 0) | (not self.log)), numbers, np.nan)


def choose_scale(plot: StoredPlot, rows: pd.DataFrame, name: str) -> Scale:
    """Text is drawn as levels. So are a heat map's axes, and settings that include infinity, as a noiseless SNR."""
    values = rows[plot[name]]
    is_setting = plot["kind"] == "line" and name == "x"
    if plot["kind"] == "heatmap" or not is_numeric(values) or (is_setting and np.isinf(values).any()):
        return Scale(False, levels(values))
    return Scale(name in plot["log"], None)


def plain_number(value: float, _: Any = None) -> str:
    """A tick's label."""
    return f"{value:,.0f}" if 1000 <= value < 1e6 else re.sub(r"e\+?(-?)0*", r"e\1", f"{value:g}")


def mark_levels(axis: Any, plot: StoredPlot, named: list[Any], inches: float) -> None:
    """Name the levels. Of many numbers only some are named, and labels that would collide are turned."""
    is_text = any(isinstance(level, str) for level in named)
    step = -(-len(named) // (_MOST_LABELS if is_text else max(int(3.5 * inches), 1)))
    step = 1 if is_text and axis.axis_name == "y" else step
    labels = [words(plot, level) for level in named[::step]]
    if axis.axis_name == "x" and len(labels) * (1 + max(map(len, labels))) > 9.5 * inches:
        labels = [fill(label, 24) for label in labels]
        axis.set_ticks(range(0, len(named), step), labels, rotation=60, ha="right", rotation_mode="anchor")
    else:
        axis.set_ticks(range(0, len(named), step), labels)


def mark_log_axis(axis: Any, crowded: bool, settings: pd.Series | None = None) -> None:
    """Plain numbers, and enough of them to read a value from: the settings themselves, if there is room."""
    axis.set_major_formatter(plain_number)
    axis.set_minor_locator(ticker.NullLocator())
    low, high = sorted(axis.get_view_interval())
    if settings is not None and _has_room_for_ticks(settings):
        axis.set_ticks(np.unique(settings))
        axis.set_major_formatter(lambda value, _: plain_number(value if value >= 100 else float(f"{value:.3g}")))
    elif high < 4 * low:
        axis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 5, 10]))
    elif high < 200 * low:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 3) if crowded else (1, 2, 5)))


def _has_room_for_ticks(values: pd.Series) -> bool:
    gaps = np.diff(np.log(np.unique(values)))
    return bool(gaps.size == 0 or gaps.min() > gaps.sum() / 9)


def open_up(panel: Any, name: str) -> None:
    """Widen a logarithmic axis around a single value, whose range Matplotlib can leave as wide as a rounding error."""
    low, high = getattr(panel, f"get_{name}lim")()
    if np.isclose(low, high, rtol=1e-9, atol=0):
        getattr(panel, f"set_{name}lim")(low / 2, 2 * high)


def share(panels: list[Any], name: str, always: bool = False) -> bool:
    """Give the panels one range on this axis, unless that would flatten one of them. Returns whether they have it."""
    axes = [getattr(panel, f"{name}axis") for panel in panels]
    ranges = np.array([sorted(axis.get_view_interval()) for axis in axes])
    ends = axes[0].get_transform().transform(ranges.ravel()).reshape(-1, 2)
    if not always and np.ptp(ends, axis=1).min() < _LEAST_FILL * np.ptp(ends):
        return False
    for panel in panels:
        getattr(panel, f"set_{name}lim")(ranges.min(), ranges.max())
    return True
