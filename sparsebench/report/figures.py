"""Drawing a study's declared plots with seaborn."""

import re
from collections.abc import Iterable
from pathlib import Path
from textwrap import fill
from typing import Any

import matplotlib as mpl
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from sparsebench.harness.solvers import SOLVERS
from sparsebench.report.tables import heading, show

# The colour-blind-safe sets of Okabe and Ito, and of Paul Tol. Markers tell apart solvers that share one.
_COLOURS = (
    *("#0072B2", "#009E73", "#56B4E9", "#E69F00", "#CC79A7", "#D55E00", "#882255", "#000000"),
    *("#999933", "#332288", "#888888", "#117733", "#AA4499"),
)
_MARKERS = "osD^vPX"
_STYLE = {"text.parse_math": False, "axes.formatter.use_mathtext": False, "pdf.fonttype": 42}


def solver_order(others: Iterable[str]) -> list[str]:
    """Every solver of a report, in the order that fixes its colour and marker."""
    named = sorted(SOLVERS, key=lambda name: not SOLVERS[name].headline)
    return [*named, *sorted(set(others) - set(named))]


def draw(plot: dict[str, Any], rows: pd.DataFrame, solvers: list[str], stem: Path) -> bool:
    """Save a plot as PNG and PDF. Returns False if there is nothing to draw."""
    x, y, hue, panel = plot["x"], plot["y"], plot["hue"], plot["panel"]
    if re.search(r"[@(]|__", plot["where"].replace(".str.startswith(", "")):  # results may be someone else's
        raise ValueError(f"The plot {plot['name']!r} must select its rows by plain comparisons.")
    if not {x, y, hue} <= set(rows):
        return False
    rows = (rows.query(plot["where"]) if plot["where"] else rows).dropna(subset=[x, y, hue])
    for axis in plot["log"]:
        rows = rows[rows[plot[axis]] > 0]
    if rows.empty:
        return False
    parts = list(rows.groupby(panel, sort=False)) if panel else [("", rows)]
    parts = parts[:12]
    width = 2 if len(parts) == 4 else min(len(parts), 3)
    height = -(-len(parts) // width)
    levels = list(rows[hue].unique())
    with sns.axes_style("whitegrid"), mpl.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure((2 + (5 if width == 1 else 3.4) * width, 3.6 * height), layout="constrained")
        legend: dict[str, Any] = {}
        for place, (title, part) in enumerate(parts, 1):
            axes = figure.add_subplot(height, width, place)
            _draw_panel(plot, part, solvers if hue == "solver" else levels, axes)
            axes.set(title=title if isinstance(title, str) else f"{heading(panel)} = {show(title)}")
            axes.set(xlabel=plot["x_label"] or heading(x), ylabel=plot.get("y_label") or heading(y))
            legend |= {str(line.get_gid()): line for line in [*axes.lines, *axes.collections] if line.get_gid()}
        if plot.get("title"):
            figure.suptitle(fill(plot["title"], int(9 * figure.get_figwidth())), x=0.01, ha="left", weight="bold")
        if len(legend) > 1:
            figure.legend(
                list(legend.values()), list(legend), loc="outside right center", frameon=False, title=heading(hue)
            )
        figure.savefig(stem.with_name(f"{stem.name}.png"), dpi=100, metadata={"Software": None})
        figure.savefig(stem.with_name(f"{stem.name}.pdf"), metadata={"Creator": None, "CreationDate": None})
    return True


def _draw_panel(plot: dict[str, Any], rows: pd.DataFrame, order: list[Any], axes: Any) -> None:
    kind, x, y, hue = plot["kind"], plot["x"], plot["y"], plot["hue"]
    if kind == "heatmap":
        grid = rows.pivot_table(hue, y, x, "median").sort_index(ascending=False)
        sns.heatmap(grid, cmap="viridis", annot=grid.size <= 60, cbar_kws={"label": heading(hue)}, ax=axes)
        return
    for name in plot["log"]:
        axes.set(**{f"{name}scale": "log"})
        axis = getattr(axes, f"{name}axis")
        axis.set_major_formatter(lambda value, _: f"{value:g}")
        axis.set_minor_formatter(mpl.ticker.NullFormatter())
        values = rows[plot[name]]
        if name == "x" and kind == "line" and values.nunique() <= 7:
            axis.set_ticks(sorted(values.unique()))
        elif values.max() < 30 * values.min():
            axis.set_major_locator(mpl.ticker.LogLocator(subs=(1, 2, 5)))
    for level, part in rows.groupby(hue, sort=False):
        index = order.index(level) * (1 if hue == "solver" else 5)  # other levels take far-apart colours
        colour, marker = _COLOURS[index % len(_COLOURS)], _MARKERS[index % len(_MARKERS)]
        common = {"data": part, "x": x, "y": y, "color": colour, "ax": axes}
        if kind == "box":
            sns.boxplot(**common, fill=False)
        elif kind == "scatter":
            sns.scatterplot(**common, marker=marker, s=45, alpha=0.85)
            axes.collections[-1].set_gid(show(level))
        else:
            common["sort"] = kind != "paths"
            style = {"estimator": "median", "errorbar": ("pi", 50), "marker": marker if part[x].nunique() < 16 else ""}
            sns.lineplot(
                **common, **({"estimator": None, "units": plot["unit"], "lw": 1} if kind == "paths" else style)
            )
            axes.lines[-1].set_gid(show(level))
    if not pd.api.types.is_numeric_dtype(rows[x]):
        axes.tick_params("x", labelrotation=60)
