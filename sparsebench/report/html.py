"""What the pages share: their templates, and files that are embedded so that a page stands alone."""

import base64
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader

from sparsebench.report.tables import export

_EXPORTS = {"csv": "csv", "json": "json", "markdown": "md", "latex": "tex"}
_TEMPLATES = Environment(loader=PackageLoader("sparsebench", "report"), autoescape=True)


def embedded(content: bytes, media_type: str) -> str:
    """A link that holds the content."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def downloads(study: str, title: str, table: pd.DataFrame) -> dict[str, str]:
    """By file name, the table in each format."""
    texts = {end: export(table, form, f"{study}: {title}") for form, end in _EXPORTS.items()}
    return {f"{study}-{title}.{end}": embedded(text.encode(), "text/plain") for end, text in texts.items()}


def render(template: str, **values: Any) -> str:
    """With all text escaped."""
    return _TEMPLATES.get_template(template).render(values)
