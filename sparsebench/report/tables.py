"""Tables in every format. In each, a user's names stay text."""

import pandas as pd
from markupsafe import Markup

from sparsebench.harness.store import to_csv
from sparsebench.harness.wording import heading, show
from sparsebench.report.latex import to_latex
from sparsebench.report.markup import html, markdown
from sparsebench.report.sheets import sheets
from sparsebench.report.terminal import to_text

__all__ = ["export", "for_terminal", "heading", "show", "to_html"]


def for_terminal(table: pd.DataFrame, title: str = "", width: int | None = None) -> str:
    """Plain text. Given a width, it drops the columns that do not fit, and says which."""
    return "\n".join(to_text(sheet, width) for sheet in sheets(table, title))


def to_html(table: pd.DataFrame, title: str = "") -> Markup:
    """Escaped HTML. A summary of solvers becomes a table for each problem, with its finding."""
    return Markup("\n").join(map(html, sheets(table, title)))


def export(table: pd.DataFrame, form: str, title: str = "") -> str:
    """The table as "csv" or "json", with every column and nothing else, or as "markdown" or "latex", for reading."""
    if form == "csv":
        return to_csv(table)
    if form == "json":
        return table.to_json(orient="records", indent=1, double_precision=15) + "\n"
    if form == "markdown":
        return "\n".join(map(markdown, sheets(table, title)))
    return to_latex(sheets(table, title))
