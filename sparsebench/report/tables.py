"""Tables as text. In every format, a user's names stay text."""

import re
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from rich import box
from rich.table import Table
from rich.text import Text
from tabulate import tabulate

from sparsebench.harness.store import to_csv
from sparsebench.harness.summary import BASELINES, MEASURES

LABELS = {
    "n_iter": "iterations",
    "n_samples": "rows n",
    "n_features": "columns d",
    "n_nonzero": "non-zeros",
    "test_mse": "test MSE",
    "support_f1": "support F1",
}


def heading(column: str) -> str:
    """A column's name, for people."""
    return LABELS.get(column, column.replace("_", " "))


def show(value: Any) -> str:
    """A number to three figures, or text without control characters."""
    if pd.isna(value):
        return ""
    if isinstance(value, bool | np.bool_) or not isinstance(value, Real):
        return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(value))
    number = float(value)
    return f"{number:,.0f}" if 999.5 <= abs(number) < 1e9 else f"{number:.3g}"


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """Text cells. In a table of solvers, each figure is followed by its ratio to scikit-learn's Lasso."""
    cells = table.astype(object).map(show)
    if baseline := ratio_baseline(table):
        for name in set(MEASURES) & set(table):
            ratios = cells[f"{name}_vs_{BASELINES[baseline]}"]
            cells[name] += ratios.map(lambda ratio: f" ({ratio}x)" if ratio else "")
    if "status" in table and "solver" in table:
        hidden = [name for name in table if re.search("_vs_|_iqr$|^compile_", name)]
        cells = cells.drop(columns=hidden + ["status"] * bool(table["status"].eq("ok").all()))
    return cells.loc[:, cells.ne("").any()].rename(columns=heading)


def ratio_baseline(table: pd.DataFrame) -> str | None:
    """The solver that `readable` takes ratios to."""
    return next((name for name, suffix in BASELINES.items() if f"seconds_vs_{suffix}" in table), None)


def for_terminal(table: pd.DataFrame, title: str = "") -> Table:
    """A Rich table."""
    cells, baseline = readable(table), ratio_baseline(table)
    caption = f"In brackets: the ratio to {baseline}." if baseline else None
    result = Table(title=Text(show(title)), caption=caption, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    result.title_justify = result.caption_justify = "left"
    for name in cells:
        result.add_column(Text(name), overflow="fold", no_wrap=name == "solver")
    for row in cells.itertuples(index=False):
        result.add_row(*map(Text, row))
    return result


def export(table: pd.DataFrame, form: str) -> str:
    """The table as "csv" or "json", with every column, or as "markdown" or "latex", for reading."""
    if form == "csv":
        return to_csv(table)
    if form == "json":
        return table.to_json(orient="records", indent=1, double_precision=15) + "\n"
    cells = readable(table)
    if form == "markdown":
        cells = cells.map(lambda text: re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", text))
    style = "github" if form == "markdown" else "latex_booktabs"
    return tabulate(cells.to_numpy().tolist(), list(cells), style, disable_numparse=True) + "\n"
