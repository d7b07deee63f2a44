"""What is drawn inside a panel: lines, curves, paths, points or boxes, in the colours of the plot's hue."""

from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter

from sparsebench.harness.summary import SHARES
from sparsebench.report.averages import BANDS, by_budget, middle_and_band
from sparsebench.report.looks import COLOURS, Look, add_legend, choose_looks
from sparsebench.report.plots import StoredPlot, hue_label, is_numeric, levels, words
from sparsebench.report.scales import Scale, plain_number


class Marks:
    """Draws a plot's panels alike, and keeps what a figure's legend has to explain."""

    def __init__(self, plot: StoredPlot, rows: pd.DataFrame, x: Scale, y: Scale, solvers: list[str]) -> None:
        self.plot, self.x, self.y = plot, x, y
        self.handles: dict[Any, Any] = {}
        self.has_band = False
        hue = rows[plot["hue"]]
        self.shades = _shades(hue) if plot["kind"] != "box" else None
        if self.shades:
            self.looks = {None: Look("#888888")}
        else:
            named = [_level(value) for value in hue.unique()]
            self.looks = choose_looks(named, solvers if plot["hue"] == "solver" else [])

    def draw(self, axes: Any, rows: pd.DataFrame) -> None:
        """Draw one panel."""
        kind, x, y, hue = (self.plot[key] for key in ("kind", "x", "y", "hue"))
        if kind == "box":
            sns.boxplot(rows, x=x, y=y, order=self.y.levels, color=COLOURS[0], fill=False, ax=axes)
            return
        if kind == "scatter" and self.shades:
            self._points(axes, rows, Look(self.shades.to_rgba(rows[hue].to_numpy(float))))
            return
        groups = rows.groupby(hue, sort=False, dropna=False)
        opacity = min(0.2, 1.6 / groups.ngroups)  # many bands together must not hide the lines
        for value, part in groups:
            level = _level(value)
            look = self.looks[level] if level in self.looks or not self.shades else Look(self.shades.to_rgba(level))
            if kind == "scatter":
                self.handles[level] = self._points(axes, part, look)
            elif kind == "paths":
                self.handles[level] = self._paths(axes, part, look)
            else:
                self.handles[level] = self._line(axes, part, look, opacity)
        if kind in ("line", "curve") and not self.y.log:
            if y in SHARES:
                axes.set_ylim(-0.04, 1.04)
            elif rows[y].min() < 0 < rows[y].max():
                axes.axhline(0, color="black", lw=0.8)

    def explain(self, figure: Figure) -> None:
        """Add the key to the panels drawn since the last call."""
        plot, entries = self.plot, []
        if self.shades:
            figure.colorbar(self.shades, ax=figure.axes, label=hue_label(plot), format=FuncFormatter(plain_number))
        elif plot["hue"] not in plot["panel"] and (len(self.looks) > 1 or plot["swept"]):
            entries = [(words(plot, level), handle) for level, handle in self.handles.items()]
        title = hue_label(plot) if entries and plot["hue"] != "solver" else ""
        if self.has_band:
            entries.append((BANDS[plot["statistic"]], Patch(color="#888888", alpha=0.25)))
        if entries:
            add_legend(figure, entries, title)
        self.handles, self.has_band = {}, False

    def _coordinates(self, rows: pd.DataFrame) -> list[Any]:
        return [scale.visible(scale.place(rows[self.plot[name]])) for name, scale in (("x", self.x), ("y", self.y))]

    def _points(self, axes: Any, rows: pd.DataFrame, look: Look) -> Any:
        style = {"s": 60, "alpha": 0.85, "edgecolors": "white", "linewidths": 0.6}
        return axes.scatter(*self._coordinates(rows), color=look.colour, marker=look.marker, **style)

    def _paths(self, axes: Any, rows: pd.DataFrame, look: Look) -> Any:
        paths = [path for _, path in rows.groupby(self.plot["unit"], dropna=False)] if self.plot["unit"] else [rows]
        lines = [axes.plot(*self._coordinates(path), color=look.colour, ls=look.dashes, lw=1.5) for path in paths]
        return lines[-1][0]

    def _line(self, axes: Any, rows: pd.DataFrame, look: Look, opacity: float) -> Any:
        x, y, statistic = self.plot["x"], self.plot["y"], self.plot["statistic"]
        if self.plot["kind"] == "curve":
            band = by_budget(rows, x, y, statistic)
        else:
            band = middle_and_band(rows[y], self.x.place(rows[x]), statistic)
        across, middle, high = self.x.visible(band.index), self.y.visible(band["middle"]), self.y.visible(band["high"])
        low = self.y.visible(band["low"])
        low = np.where(np.isnan(low), middle, low)  # a band that reaches zero has no lower end on a logarithmic axis
        if np.isfinite(high).any():
            self.has_band = True
            if len(band) == 1:
                axes.vlines(across, low, high, color=look.colour, alpha=0.3, lw=8)
            else:
                high = np.where(band["high"].isna(), middle, high)
                axes.fill_between(across, low, high, color=look.colour, alpha=opacity, lw=0)
        style = {"ms": 7, "mec": "white", "mew": 0.75, "markevery": 1 + len(band) // 12}
        return axes.plot(across, middle, color=look.colour, marker=look.marker, ls=look.dashes, **style)[0]


def _level(value: Any) -> Any:
    """A key for a value of the hue. NaN would not equal itself."""
    return None if pd.isna(value) else value


def _shades(hue: pd.Series) -> ScalarMappable | None:
    """A colour scale, for more numbers than there are colours. It is logarithmic if they span two decades."""
    numbers = [level for level in levels(hue) if np.isfinite(level)] if is_numeric(hue) else []
    if len(numbers) <= len(COLOURS):
        return None
    low, high = numbers[0], numbers[-1]
    return ScalarMappable((LogNorm if high >= 100 * low > 0 else Normalize)(low, high), "viridis")
