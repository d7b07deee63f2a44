"""Drawing a study's declared plots with seaborn."""

import re
from collections.abc import Iterable
from pathlib import Path
from textwrap import fill
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from sparsebench.harness.solvers import SOLVERS
from sparsebench.report.power_laws import draw_power_laws
from sparsebench.report.tables import heading, show

# The colour-blind-safe sets of Okabe and Ito, and of Paul Tol.
_COLOURS = (
    *("#0072B2", "#009E73", "#56B4E9", "#E69F00", "#CC79A7", "#D55E00", "#882255", "#000000"),
    *("#999933", "#332288", "#888888", "#117733", "#AA4499"),
)
_FAR_APART_FIRST = tuple(_COLOURS[index] for index in (5, 0, 1, 7, 4, 3, 2, 10, 6, 8, 9, 11, 12))
_MARKERS = "osD^vPX"
_STYLE = {
    **{"text.parse_math": False, "axes.formatter.use_mathtext": False, "pdf.fonttype": 42},
    **{"font.size": 13, "axes.titlesize": 13, "figure.labelsize": 13, "figure.titlesize": 14, "legend.fontsize": 12},
}
_LOGARITHMS = {"log_error": np.e, "log10_error_over_oracle": 10.0}  # columns that hold one, and its base


class _Look(NamedTuple):
    colour: str
    marker: str


def solver_order(others: Iterable[str]) -> list[str]:
    """Every solver of a report, in the order that fixes its colour and marker."""
    named = sorted(SOLVERS, key=lambda name: not SOLVERS[name].headline)
    return [*named, *sorted(set(others) - set(named))]


def draw(plot: dict[str, Any], rows: pd.DataFrame, solvers: list[str], stem: Path) -> bool:
    """Save a plot as PNG and PDF. Returns False if there is nothing to draw."""
    x, y, hue = plot["x"], plot["y"], plot["hue"]
    if re.search(r"[@(]|__", plot["where"].replace(".str.startswith(", "")):  # results may be someone else's
        raise ValueError(f"The plot {plot['name']!r} must select its rows by plain comparisons.")
    if not {x, y, hue} <= set(rows):
        return False
    rows = (rows.query(plot["where"]) if plot["where"] else rows).dropna(subset=[x, y, hue])
    for column in {hue} if plot["kind"] == "heatmap" else {plot[axis] for axis in plot["log"]}:
        if column in _LOGARITHMS:  # its axis is logarithmic, so it can be marked in plain units
            rows = rows.assign(**{column: _LOGARITHMS[column] ** rows[column]})
    for axis in plot["log"]:
        rows = rows[rows[plot[axis]] > 0]
    if rows.empty:
        return False
    with sns.axes_style("whitegrid"), mpl.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = draw_power_laws(plot, rows) if plot["kind"] == "power law" else _figure(plot, rows, solvers)
        figure.savefig(stem.with_name(f"{stem.name}.png"), dpi=100, metadata={"Software": None})
        figure.savefig(stem.with_name(f"{stem.name}.pdf"), metadata={"Creator": None, "CreationDate": None})
    return True


def _figure(plot: dict[str, Any], rows: pd.DataFrame, solvers: list[str]) -> Figure:
    """The panels, under one title and over one legend. It is kept narrow, so that a phone can show its type."""
    kind, hue, panel = plot["kind"], plot["hue"], plot["panel"]
    parts = list(rows.groupby(panel, sort=False))[:12] if panel else [("", rows)]
    stacked = len(parts) in (1, 3) or (kind == "box" and len(parts) == 2)
    across = 1 if stacked else 2 if len(parts) <= 6 else 3
    down = -(-len(parts) // across)
    looks = {} if kind in ("box", "heatmap") else _looks(list(rows[hue].unique()), solvers if hue == "solver" else [])
    width, panel_height = {1: 7, 2: 7.6, 3: 10}[across], 3.4 if down == 1 else 2.3
    boxes = list(rows[plot["y"]].unique()) if kind == "box" else []  # the same in every panel, so named once a row
    if kind == "box" or not pd.api.types.is_numeric_dtype(rows[plot["y"]]):
        panel_height = 0.6 + 0.3 * rows[plot["y"]].nunique()
    figure = Figure((width, 0.8 + panel_height * down), layout="constrained")
    logarithmic = "" if kind == "heatmap" else plot["log"]
    one_x_axis = kind == "paths" or (stacked and (len(parts) == 2 or (kind == "line" and "x" not in logarithmic)))
    entries: dict[str, Any] = {}
    for place, (value, part) in enumerate(parts, 1):
        shared = figure.axes[0] if figure.axes and one_x_axis else None
        axes = figure.add_subplot(down, across, place, sharex=shared)
        axes.set(**{f"{name}scale": "log" for name in logarithmic})
        if kind == "box":
            sns.boxplot(part, x=plot["x"], y=plot["y"], order=boxes, color=_COLOURS[0], fill=False, ax=axes)
            axes.set_yticks(range(len(boxes)), [_words(plot, box) for box in boxes])
            axes.tick_params(labelleft=(place - 1) % across == 0)
        else:
            entries |= _draw_panel(plot, part, looks, axes)
        title = _words(plot, value) if isinstance(value, str) else f"{heading(panel)} = {show(value)}"
        axes.set(title=fill(title, int(8.5 * width / across)), xlabel="", ylabel="")
    for axes in figure.axes[: len(parts)]:
        for name in logarithmic:
            _mark_log_axis(getattr(axes, f"{name}axis"), crowded=name == "x" and across > 1)
    x_label = plot["x_label"] or heading(plot["x"])
    for axes in figure.axes[len(parts) - across : len(parts)]:
        axes.set_xlabel(fill(x_label, int(8.5 * width / across)))
    y_label = plot.get("y_label") or ("" if kind == "box" else heading(plot["y"]))
    if y_label:
        label_y = figure.axes[0].set_ylabel if down == 1 else figure.supylabel
        label_y(fill(y_label, int(10 * max(panel_height * down, 2))))
    if plot.get("title"):
        figure.suptitle(fill(plot["title"], int(8 * width), break_on_hyphens=False), x=0.01, ha="left", weight="bold")
    if len(entries) == 1 or hue == panel:
        entries = {}
    if kind == "line" and any(part.duplicated([plot["x"], hue]).any() for _, part in parts):
        entries["middle half of the runs"] = Patch(color="#888888", alpha=0.25)
    if entries:
        title = "" if hue == "solver" or len(entries) == 1 else (plot.get("names") or {}).get(hue, heading(hue))
        _add_legend(figure, entries, title)
    return figure


def _words(plot: dict[str, Any], value: Any) -> str:
    return str((plot.get("names") or {}).get(show(value), show(value)))


def _looks(levels: list[Any], solvers: list[str]) -> dict[Any, _Look]:
    """A built-in solver keeps its colour from figure to figure, unless that would give two curves the same one."""
    colours: dict[Any, str] = {}
    for index, solver in enumerate(solvers):
        own = _COLOURS[index % len(_COLOURS)]
        if solver in levels and solver in SOLVERS and own not in colours.values():
            colours[solver] = own
    for level in levels:
        colours.setdefault(level, min(_FAR_APART_FIRST, key=list(colours.values()).count))
    order = solvers or levels
    return {level: _Look(colours[level], _MARKERS[order.index(level) % len(_MARKERS)]) for level in levels}


def _add_legend(figure: Figure, entries: dict[str, Any], title: str) -> None:
    """Under the panels, in as many columns as fit. The figure grows to hold it."""
    style: dict[str, Any] = {"loc": "outside lower center", "frameon": False, "title": title, "columnspacing": 1}
    for columns in range(min(len(entries), 7), 0, -1):
        legend = figure.legend(list(entries.values()), list(entries), ncols=columns, **style)
        extent = legend.get_window_extent()
        if columns == 1 or extent.width < 0.98 * figure.bbox.width:
            break
        legend.remove()
    figure.set_figheight(figure.get_figheight() + extent.height / figure.dpi)


def _tick(value: float, _: Any = None) -> str:
    return f"{value:,.0f}" if 1000 <= value < 1e6 else re.sub(r"e\+?(-?)0*", r"e\1", f"{value:g}")


def _mark_log_axis(axis: Any, crowded: bool) -> None:
    """Plain numbers, and enough of them to read a value from, however short the axis."""
    axis.set_major_formatter(_tick)
    axis.set_minor_formatter(mpl.ticker.NullFormatter())
    if isinstance(axis.get_major_locator(), mpl.ticker.FixedLocator):
        return
    low, high = sorted(axis.get_view_interval())
    if high < 4 * low:
        axis.set_major_locator(mpl.ticker.MaxNLocator(4, steps=[1, 2, 5, 10]))
    elif high < 200 * low:
        axis.set_major_locator(mpl.ticker.LogLocator(subs=(1, 3) if crowded else (1, 2, 5)))


def _has_room_for_ticks(values: pd.Series) -> bool:
    """Whether each of these values can be marked on a logarithmic axis."""
    gaps = np.diff(np.log(np.unique(values)))
    return gaps.size == 0 or gaps.min() > gaps.sum() / 9


def _draw_panel(plot: dict[str, Any], rows: pd.DataFrame, looks: dict[Any, _Look], axes: Any) -> dict[str, Any]:
    """Draw one panel, and return its entries for the legend."""
    kind, x, y, hue = plot["kind"], plot["x"], plot["y"], plot["hue"]
    if kind == "heatmap":
        grid = rows.pivot_table(hue, y, x, "median").sort_index(ascending=False)
        bar = {"label": (plot.get("names") or {}).get(hue, heading(hue)), "format": mpl.ticker.FuncFormatter(_tick)}
        norm = LogNorm() if hue in _LOGARITHMS else None
        sns.heatmap(grid, cmap="viridis", norm=norm, annot=grid.size <= 60, fmt=".3g", cbar_kws=bar, ax=axes)
        axes.tick_params("y", labelrotation=0)
        return {}
    entries = {}
    for level, part in rows.groupby(hue, sort=False):
        colour, marker = looks[level]
        common = {"data": part, "x": x, "y": y, "color": colour, "ax": axes}
        if kind == "scatter":
            sns.scatterplot(**common, marker=marker, s=60, alpha=0.85)
        elif kind == "paths":
            sns.lineplot(**common, sort=False, estimator=None, units=plot["unit"], lw=1.5)
        else:
            spacing = 1 + part[x].nunique() // 12
            sns.lineplot(**common, estimator="median", errorbar=("pi", 50), marker=marker, markevery=spacing, ms=7)
        entries[_words(plot, level)] = axes.collections[-1] if kind == "scatter" else axes.lines[-1]
    if kind == "line" and "x" in plot["log"] and _has_room_for_ticks(rows[x]):
        axes.set_xticks(np.unique(rows[x]))
    if kind == "line" and rows[y].min() < 0 < rows[y].max():
        axes.axhline(0, color="black", lw=0.8)
    if not pd.api.types.is_numeric_dtype(rows[x]):
        axes.tick_params("x", labelrotation=60)
    return entries
