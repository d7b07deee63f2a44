"""Heat maps, on one colour scale for all of a plot's panels."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from sparsebench.common import Array
from sparsebench.harness.summary import SHARES
from sparsebench.report.panels import Panel
from sparsebench.report.plots import StoredPlot, hue_label
from sparsebench.report.scales import Scale, mark_log_axis, plain_number

_SMALLEST_TYPE = 8  # points
_MOST_NUMBERS = 200  # cells in a plot that still have their values written in them


def _ends_passed(values: Array, low: float, high: float) -> str:
    """The ends of the colour bar that some value lies beyond, as Matplotlib's `extend` names them."""
    if (values < low).any():
        return "both" if (values > high).any() else "min"
    return "max" if (values > high).any() else "neither"


class HeatMaps:
    """Draws a plot's panels. A cell without a value is hatched, and one beyond the scale has the colour of its end."""

    def __init__(self, plot: StoredPlot, panels: list[Panel], x: Scale, y: Scale) -> None:
        self.plot, self.x, self.y = plot, x, y
        values = np.array([self.cells(panel.rows) for panel in panels])
        self.is_log = "c" in plot["log"]
        shown = Scale(self.is_log, None).visible(values)
        shown = shown[np.isfinite(shown)]
        low, high = (shown.min(), shown.max()) if shown.size else (1.0, 1.0)
        if plot["hue"] in SHARES and not self.is_log:
            low, high = 0.0, 1.0
        elif low == high:
            low, high = sorted((low / 2, 2 * high)) if low else (0.0, 1.0)
        self.limits = low, high
        self.shades = ScalarMappable((LogNorm if self.is_log else Normalize)(low, high), "viridis")
        self.beyond = _ends_passed(values, low, high)
        self.has_few_cells = values.size <= _MOST_NUMBERS

    def cells(self, rows: pd.DataFrame) -> Array:
        """The median or mean at each level of y and of x; NaN where nothing was measured."""
        places = [self.y.place(rows[self.plot["y"]]).rename("y"), self.x.place(rows[self.plot["x"]]).rename("x")]
        table = rows[self.plot["hue"]].groupby(places).agg(self.plot["statistic"]).unstack()
        down, across = (range(len(scale.levels or [])) for scale in (self.y, self.x))
        return table.reindex(index=down, columns=across).to_numpy(float)

    def draw(self, axes: Any, rows: pd.DataFrame) -> None:
        """Draw one panel."""
        values = self.cells(rows)
        down, across = (np.arange(size + 1) - 0.5 for size in values.shape)
        axes.grid(False)
        axes.pcolormesh(across, down, values.clip(*self.limits), norm=self.shades.norm, cmap=self.shades.cmap)
        if np.isnan(values).any():
            axes.patch.set(hatch="//", edgecolor="#cccccc")

    def write_values(self, axes: Any, rows: pd.DataFrame) -> None:
        """Write each cell's value in it, if the panel as laid out has room for legible type."""
        if not self.has_few_cells:
            return
        values = self.cells(rows)
        width, height = 72 * axes.bbox.size / axes.figure.dpi / values.shape[::-1]  # of a cell, in points
        for figures in (2,) if self.plot["hue"] in SHARES else (3, 2):
            texts = {place: plain_number(float(f"{value:.{figures}g}")) for place, value in np.ndenumerate(values)}
            size = min(12, 1.5 * width / max(map(len, texts.values())), 0.8 * height)
            if size >= _SMALLEST_TYPE:
                break
        else:
            return
        brightness = np.asarray(self.shades.norm(np.nan_to_num(values).clip(*self.limits)))
        for row, column in np.argwhere(~np.isnan(values)):
            ink = "black" if brightness[row, column] > 0.55 else "white"
            axes.text(column, row, texts[row, column], ha="center", va="center", color=ink, size=size)

    def explain(self, figure: Figure) -> None:
        """Add the colour bar."""
        label = hue_label(self.plot)
        if self.plot["swept"] and self.plot["hue"] not in self.plot["names"]:
            label = f"{label}, {self.plot['statistic']}"
        aspect = 5 * figure.get_figheight()
        bar = figure.colorbar(self.shades, ax=figure.axes, label=label, extend=self.beyond, aspect=aspect, pad=0.02)
        if self.is_log:
            mark_log_axis(bar.ax.yaxis, crowded=True)
