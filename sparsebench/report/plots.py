"""A stored plot, and the rows that it draws."""

from typing import Any

import numpy as np
import pandas as pd

from sparsebench.common import check_choice
from sparsebench.harness.selection import select, where_columns
from sparsebench.harness.summary import SHARES
from sparsebench.report.tables import heading, show

StoredPlot = dict[str, Any]  # the fields of `studies.study.Plot`, as run.json has them
_KINDS = ("line", "curve", "paths", "scatter", "box", "heatmap", "power law")
_OPTIONAL = ("panel", "where", "log", "unit", "x_label", "y_label", "title", "table", "statistic", "required")
_LOGARITHMS = {"log_error": np.e, "log10_error_over_oracle": 10.0}  # columns that hold one, and its base


class NothingToDrawError(ValueError):
    """The rows lack a plot's columns, or have no values in them."""


def complete(plot: StoredPlot) -> StoredPlot:
    """The plot with every optional key, its panel as a list of columns, and its statistic decided.

    `swept` marks the plots of a study file, whose panels are problems or solvers and all show one measure. A built-in
    plot's panels may be unlike quantities, and its rows may hold other experiments.
    """
    plot = dict.fromkeys(_OPTIONAL, "") | {"hue": "solver"} | plot
    check_choice("kind of plot", plot["kind"], _KINDS)
    panel, is_map = plot["panel"] or [], plot["kind"] == "heatmap"
    measure = plot["hue"] if is_map else plot["y"]
    statistic = plot["statistic"] or ("mean" if measure in SHARES else "median")
    check_choice("statistic", statistic, ("median", "mean"))
    return plot | {
        "panel": [panel] if isinstance(panel, str) else list(dict.fromkeys(panel)),
        "swept": bool(plot["required"]) or not isinstance(plot["panel"], str),
        "names": plot.get("names") or {},
        "measure": measure,
        "statistic": statistic,
        "log": plot["log"] + "c" if is_map and measure in _LOGARITHMS else plot["log"],
    }


def words(plot: StoredPlot, value: Any) -> str:
    """What to draw for a value in the rows."""
    return "none" if pd.isna(value) else str(plot["names"].get(show(value), show(value)))


def hue_label(plot: StoredPlot) -> str:
    """What the colours stand for."""
    return str(plot["names"].get(plot["hue"], heading(plot["hue"])))


def is_numeric(values: pd.Series) -> bool:
    """Whether these are numbers, and not text or truth values."""
    return pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)


def levels(values: pd.Series) -> list[Any]:
    """The distinct values: numbers in increasing order, and text as it comes."""
    distinct = list(values.dropna().unique())
    return sorted(distinct) if is_numeric(values) else distinct


def chosen_rows(plot: StoredPlot, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that `where` selects, with the measure as numbers in plain units."""
    needed = [plot["x"], plot["y"], plot["hue"], *plot["panel"], *where_columns(plot["where"])]
    if plot["kind"] == "curve":
        needed.append("budget")
    try:
        for column in needed:
            check_choice("column", column, list(rows))
    except ValueError as error:
        raise NothingToDrawError(str(error)) from error
    rows = select(rows, plot["where"])
    if rows.empty:
        raise NothingToDrawError(f"No row has {plot['where']}." if plot["where"] else "There are no rows.")
    measure = plot["measure"]
    if pd.api.types.infer_dtype(rows[measure]) in ("boolean", "empty"):
        rows = rows.assign(**{measure: rows[measure].astype(float)})
    if plot["kind"] not in ("scatter", "box") and not is_numeric(rows[measure]):
        raise ValueError(f"A {plot['kind']} plot shows numbers, and {measure} holds text.")
    for column in _on_log_scales(plot, rows) & set(_LOGARITHMS):  # a logarithmic scale can be marked in plain units
        rows = rows.assign(**{column: _LOGARITHMS[column] ** rows[column]})
    return rows


def drawable_rows(plot: StoredPlot, rows: pd.DataFrame) -> pd.DataFrame:
    """Those that have a place in the plot.

    A measure of zero has none on a logarithmic scale, but stays where it counts towards a median or a mean.
    """
    x, y, hue, kind = plot["x"], plot["y"], plot["hue"], plot["kind"]
    rows = rows.dropna(subset=[x, y] if plot["swept"] else [x, y, hue])
    shown = rows.dropna(subset=plot["measure"])
    if shown.empty:
        raise NothingToDrawError(f"No row has values of {', '.join(dict.fromkeys([x, y, plot['measure']]))} together.")
    averaged = {"line": {y}, "curve": {x, y}, "heatmap": {hue}}.get(kind, set())
    for column in sorted(_on_log_scales(plot, rows)):
        shown = shown[shown[column] > 0]
        if shown.empty:
            raise NothingToDrawError(f"No value of {column} is positive, as a logarithmic scale needs.")
        if column not in averaged:
            rows = rows[rows[column] > 0]
    return rows


def _on_log_scales(plot: StoredPlot, rows: pd.DataFrame) -> set[str]:
    scales = {"c": plot["hue"]} if plot["kind"] == "heatmap" else {"x": plot["x"], "y": plot["y"]}
    return {column for scale, column in scales.items() if scale in plot["log"] and is_numeric(rows[column])}
