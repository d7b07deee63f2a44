"""The figures of a sweep: those in its `[[plots]]`, or else automatic ones. None pools unlike problems unasked."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import pandas as pd

from sparsebench.common import check_choice
from sparsebench.harness.selection import check_where
from sparsebench.harness.summary import SHARES
from sparsebench.harness.wording import heading, listed
from sparsebench.studies.study import Plot
from sparsebench.studies.sweep.factors import Factors
from sparsebench.studies.sweep.keys import Table, as_list, require, tables_of
from sparsebench.studies.sweep.measuring import CURVES

_KINDS = ("line", "scatter", "heatmap", "box", "curve")
_WORDS = ("name", "caption", "title", "x_label", "y_label", "where", "statistic", "log")
_KEYS = ("kind", "x", "y", "value", "hue", "panel", "pool", *_WORDS)
_COUNTS = ("n_nonzero", *SHARES)  # measures that are often zero, and so have no logarithm


def read_plots(plots: Any, factors: Factors, curves: bool) -> list[Plot]:
    """The figures, each under a name of its own."""
    chosen = tables_of(plots, "plots", _KEYS, ["x", "y"])
    tables = chosen or _automatic(factors)
    if curves and not any(table.get("kind") == "curve" for table in chosen):
        error = "squared_error" if factors.settings["generated"].all() else "test_mse"
        tables = [*tables, *({"kind": "curve", "x": x, "y": error} for x in ("seconds", "budget"))]
    seen: Counter[str] = Counter()
    figures = []
    for number, table in enumerate(tables):
        plot = _plot(table, factors, curves)
        seen[plot.name] += 1
        name = plot.name if seen[plot.name] == 1 else f"{plot.name}-plot{seen[plot.name]}"
        figures.append(plot._replace(name=name, required=number < len(chosen)))
    return figures


def _automatic(factors: Factors) -> list[Table]:
    tables = [{"name": "frontier", "kind": "scatter", "x": "seconds", "y": "test_mse"}]
    error = "squared_error" if factors.has_truth else "test_mse"
    for factor in factors.of_problems + factors.of_solvers:
        if factor != "design":
            tables += [{"name": f"{y}-by-{factor}", "x": factor, "y": y} for y in (error, "seconds")]
    return tables


def _plot(table: Table, factors: Factors, curves: bool) -> Plot:
    kind = table.get("kind", "line")
    check_choice("kind of plot", kind, _KINDS)
    if kind == "curve" and not curves:
        raise ValueError("a plot of kind 'curve' needs a [curves] table.")
    if kind == "curve":
        factors = factors._replace(measures=[*factors.measures, "budget"])
    x, y, hue = _columns(kind, table, factors)
    panels = [factors.axis(name, "panel") for name in as_list(table.get("panel", []))]
    pooled = [factors.axis(name, "pool") for name in as_list(table.get("pool", []))]
    panels += factors.beside([x, y, hue, *panels, *pooled])

    words = {key: table[key] for key in _WORDS if key in table}
    _check_words(words, factors.columns)
    plot = Plot(
        name="-".join([kind, *([hue] if kind == "heatmap" else []), y, "by", x]),
        caption=_caption(kind, x, y, hue, pooled),
        kind=kind,
        x=x,
        y=y,
        hue=hue,
        panel=panels,
        log=_logarithmic({"c": hue} if kind == "heatmap" else {"x": x, "y": y}, factors),
        table=CURVES if kind == "curve" else "",
    )
    return plot._replace(**words)


def _columns(kind: str, table: Table, factors: Factors) -> tuple[str, str, str]:
    """Those for x, y and the colour."""

    def measure(key: str) -> str:
        check_choice(f"column for {key}", table[key], factors.columns)
        if kind != "scatter":
            check_choice(f"measure for {key}", table[key], [*factors.measures, "compile_seconds", "duality_gap"])
        return str(table[key])

    if kind == "heatmap":
        require(table, "plots", ["value"])
        x, y = factors.axis(table["x"], "x"), factors.axis(table["y"], "y")
        if x == y or "hue" in table:
            raise ValueError("a heat map needs two different columns as x and y, and takes its colour from `value`.")
        return x, y, measure("value")
    if "value" in table:
        raise ValueError(f"only a heat map has a `value`; a {kind} plot shows its y.")
    if kind == "box":
        y = factors.axis(table["y"], "y")
        return measure("x"), y, y
    x = factors.axis(table["x"], "x") if kind == "line" else measure("x")
    return x, measure("y"), factors.axis(table.get("hue", "family" if x in factors.solvers else "solver"), "hue")


def _check_words(words: Table, columns: Sequence[str]) -> None:
    if wrong := [key for key, value in words.items() if not isinstance(value, str)]:
        raise ValueError(f"{wrong[0]} in [[plots]] must be text.")
    if not re.fullmatch(r"\w[\w .-]{0,99}", words.get("name", "plot")):
        raise ValueError(f"a plot's name becomes a file's, so {words['name']!r} cannot be one.")
    if set(words.get("log", "")) - set("xyc"):
        raise ValueError(f"log lists the logarithmic scales among x, y and c (the colour), got {words['log']!r}.")
    check_choice("statistic", words.get("statistic", "median"), ("median", "mean"))
    if words.get("where"):
        check_where(words["where"], columns)


def _logarithmic(scales: dict[str, str], factors: Factors) -> str:
    """Errors and times are; so is a factor whose values are spread more evenly by their logarithms."""

    def is_logarithmic(column: str) -> bool:
        if column in (*factors.measures, "duality_gap"):
            return column not in _COUNTS
        values = factors.values(column)
        if values.empty or not pd.api.types.is_numeric_dtype(values) or values.min() <= 0:
            return False
        return values.drop_duplicates().sort_values().diff().round(9).nunique() > 1

    return "".join(scale for scale, column in scales.items() if is_logarithmic(column))


def _caption(kind: str, x: str, y: str, hue: str, pooled: list[str]) -> str:
    over = f"over the {listed(['seeds', *map(heading, pooled)])}"
    if kind == "scatter":
        return f"The {heading(y)} against the {heading(x)}. Each point is one fit, tuning included."
    if kind == "heatmap":
        return f"The {heading(hue)} by {heading(x)} and {heading(y)}, {over}."
    if kind == "curve":
        return f"The {heading(y)} against the {heading(x)} as each solver's budget grows, {over}."
    return (
        f"The {heading(x)} by {heading(y)}, {over}." if kind == "box" else f"The {heading(y)} by {heading(x)}, {over}."
    )
