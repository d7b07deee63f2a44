"""The folder that `compare FILE --out` writes: a page, the tables behind it, and the model."""

import io
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sparsebench.harness import saved_model
from sparsebench.harness.analysis import SURE, Analysis
from sparsebench.harness.store import MANIFEST, to_csv, write_atomically
from sparsebench.problems.encoding import terms_of
from sparsebench.report.html import downloads, embedded, render
from sparsebench.report.looks import COLOURS
from sparsebench.report.paths import plot_cv, plot_path, shortened
from sparsebench.report.tables import to_html

FILES = ("report.html", "solvers.csv", "features.csv", "coefficients.csv", saved_model.FILE)
_MOST_DRAWN, _MOST_LISTED, _MOST_POINTS = 20, 200, 5000
_STYLE: Any = {
    "font.size": 12,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.3,
}


def check_folder(folder: Path, data_file: Path) -> None:
    """Refuse a folder in which writing would destroy anything but an earlier analysis."""
    if (folder / MANIFEST).exists():
        raise ValueError(f"{folder} holds a study's results. Choose another --out.")
    present = [folder / name for name in FILES if (folder / name).exists()]
    if any(path.samefile(data_file) for path in present):
        raise ValueError(f"--out would overwrite {data_file}. Choose another folder.")
    if present and not (folder / saved_model.FILE).exists():
        raise ValueError(f"--out would overwrite {present[0]}. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)


def write_analysis(
    folder: Path, title: str, table: pd.DataFrame, reason: str, notes: Sequence[str], analysis: Analysis
) -> Path:
    """The tables and the model come first, so that a fault in a figure loses nothing."""
    model = analysis.model
    terms = pd.DataFrame({"feature": terms_of(model.encoding), "coefficient": model.coef})
    intercept = pd.DataFrame({"feature": ["(intercept)"], "coefficient": [model.intercept]})
    coefficients = pd.concat([intercept, terms[model.coef != 0]]).assign(link=model.link, format=saved_model.FORMAT)
    write_atomically(folder / saved_model.FILE, model.to_json())
    write_atomically(folder / "coefficients.csv", to_csv(coefficients, exact=True))
    write_atomically(folder / "solvers.csv", to_csv(table))
    write_atomically(folder / "features.csv", to_csv(analysis.features))
    shown = analysis.features.drop(columns="solver").assign(
        sure=analysis.features["sure"].map({True: "yes", False: ""})
    )
    page = render(
        "analysis.jinja",
        title=title,
        reason=reason,
        notes=notes,
        solvers={"html": to_html(table), "files": downloads("compare", "solvers", table)},
        features={
            "html": to_html(shown.head(_MOST_LISTED)) if len(shown) else "",
            "files": downloads("compare", "features", shown.head(_MOST_LISTED)) if len(shown) else {},
            "more": max(len(shown) - _MOST_LISTED, 0),
        },
        has_posterior="inclusion_probability" in shown,
        sure=SURE,
        link=model.link,
        figures=_figures(analysis),
    )
    write_atomically(folder / "report.html", page)
    return folder / "report.html"


def _picture(draw: Callable[[Axes], Any], caption: str) -> dict[str, str]:
    png = io.BytesIO()
    with mpl.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):  # of letters that the font lacks
        figure = Figure((6.4, 4.8), layout="constrained")
        draw(figure.subplots())
        figure.savefig(png, dpi=100, metadata={"Software": None})
    return {"image": embedded(png.getvalue(), "image/png"), "caption": caption}


def _figures(analysis: Analysis) -> list[dict[str, str]]:
    name, estimator = analysis.with_path()
    figures = [
        _picture(lambda ax: _draw_held_out(ax, analysis), "Predicted against observed, on held-out rows."),
        _picture(lambda ax: plot_path(estimator, ax, analysis.terms), f"The path of {name}, on standardised columns."),
        _picture(lambda ax: plot_cv(estimator, ax), f"The validation curve of {name}, with one standard error."),
    ]
    if analysis.features.empty:
        return figures
    caption = "The largest effects. A filled point is sure" + (
        ", and a line is a 90% interval." if "low" in analysis.features else "."
    )
    return [_picture(lambda ax: _draw_effects(ax, analysis), caption), *figures]


def _draw_effects(ax: Axes, analysis: Analysis) -> None:
    features = analysis.features.head(_MOST_DRAWN)
    places = np.arange(len(features))
    if "low" in features:
        assert analysis.whole.preparation
        scales = features["feature"].map(
            dict(zip(analysis.terms, analysis.whole.preparation.scaler.scale_, strict=True))
        )
        ax.hlines(places, features["low"] * scales, features["high"] * scales, color=COLOURS[2])
    fills = np.where(features["sure"], COLOURS[0], "white")
    ax.scatter(features["standardised"], places, c=fills, edgecolors=COLOURS[0], zorder=3)
    ax.axvline(0, color="0.4", linewidth=1)
    ax.set_yticks(places, list(map(shortened, features["feature"])), parse_math=False, fontsize="small")
    ax.set(xlabel="Effect of one standard deviation", ylim=(len(features) - 0.5, -0.5))


def _draw_held_out(ax: Axes, analysis: Analysis) -> None:
    rows = analysis.held_out
    if analysis.model.classes:  # in ten bins of equal size
        rows = rows.groupby(rows["predicted"].rank(method="first").sub(1).mul(10).floordiv(len(rows)).to_numpy()).mean()
        ax.plot(rows["predicted"], rows["observed"], "o", color=COLOURS[0])
        ax.set_xlabel(f"Predicted chance of {shortened(str(analysis.model.classes[1]))}", parse_math=False)
        ax.set_ylabel("Observed share, in ten bins")
    else:
        rows = rows.sample(min(len(rows), _MOST_POINTS), random_state=0)
        ax.scatter(rows["predicted"], rows["observed"], s=12, alpha=0.5, color=COLOURS[0], linewidths=0)
        ax.set(xlabel="Predicted", ylabel="Observed")
    centre = rows["observed"].mean()
    ax.axline((centre, centre), slope=1, color="0.4", linewidth=1)
