"""A figure of power laws: the runs, each curve's measured exponent, and the theory's slope beside it."""

from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from sparsebench.common import Array
from sparsebench.report.tables import heading
from sparsebench.studies.exponents import fit_exponent
from sparsebench.studies.study import Guide

_COLOURS = ("#D55E00", "#0072B2", "#009E73")
_SYMBOLS = {"n_samples": "n", "n_features": "d"}
_STYLE: Any = {"text.parse_math": True, "font.size": 13, "xtick.labelsize": 12, "ytick.labelsize": 12}


def draw_power_laws(plot: dict[str, Any], rows: pd.DataFrame) -> Figure:
    """The first guide's curve is labelled from above, and the others from below."""
    x, y = plot["x"], plot["y"]
    with sns.axes_style("ticks"), mpl.rc_context(_STYLE):
        figure = Figure((6.6, 4.8), layout="constrained")
        axes = figure.add_subplot(xscale="log", yscale="log", xlabel=_text(plot["x_label"] or heading(x)))
        axes.set(ylabel=_text(plot["y_label"] or heading(y)))
        axes.set_title(_text(plot["title"]), loc="left", weight="bold", fontsize=14)
        guides = [Guide(*stored) for stored in plot["guides"]]
        curves = [(guide, rows[rows[plot["hue"]] == guide.level]) for guide in guides]
        labels = [_draw_curve(axes, part, x, y, guide, place) for place, (guide, part) in enumerate(curves)]
        if rows[y].max() < 1e4:
            axes.yaxis.set_major_formatter("{x:g}")
        sizes = sorted(rows[x].unique())
        axes.set_xticks(sizes, [f"{size:,.0f}" for size in sizes])
        axes.xaxis.set_minor_locator(mpl.ticker.NullLocator())
        axes.margins(0.04, 0.16)
        sns.despine(ax=axes)
        figure.draw_without_rendering()  # a slope on the page is known only once the axes are laid out
        figure.set_layout_engine(None)
        for text, line in labels:
            run, rise = np.diff(axes.transData.transform(line), axis=0)[0]
            text.set_rotation(np.degrees(np.arctan2(rise, run)))
    return figure


def _text(label: str) -> str:
    """The exponents and the theory are typeset as mathematics, and a label must not be."""
    return label.replace("$", r"\$")


def _draw_curve(axes: Any, rows: pd.DataFrame, x: str, y: str, guide: Guide, place: int) -> tuple[Any, Array]:
    """Returns its label, and the ends of the line that this should follow."""
    colour, medians, side = _COLOURS[place % len(_COLOURS)], rows.groupby(x)[y].median(), -1 if place else 1
    ends = medians.index.to_numpy(float)[[0, -1]]
    theory = medians.iloc[0] * (ends / ends[0]) ** guide.exponent
    axes.plot(ends, theory, ls="--", lw=1.2, color="black", zorder=3)
    axes.plot(medians.index, medians, lw=2.5, color=colour)
    axes.plot(rows[x], rows[y], "o", ms=5, color=colour, alpha=0.6, mew=0)

    fit = fit_exponent(rows, x, y)
    measured = f"{_text(guide.name)}: ${_SYMBOLS.get(x, 'x')}^{{{fit.exponent:.2f}}}$ ({fit.low:.2f} to {fit.high:.2f})"
    # The text runs along whichever of the curve and its guide is outermost, so it crosses neither.
    line = (np.maximum if side > 0 else np.minimum)(theory, medians.to_numpy()[[0, -1]])
    text = axes.annotate(
        f"{measured}\ndashed, {guide.theory}",
        np.sqrt([ends.prod(), line.prod()]),
        xytext=(0, 12 * side),
        textcoords="offset points",
        ha="center",
        va="bottom" if side > 0 else "top",
        color=colour,
        rotation_mode="anchor",
    )
    return text, np.column_stack([ends, line])
