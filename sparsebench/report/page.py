"""One self-contained HTML page from a results folder."""

import base64
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader

from sparsebench.harness.store import MANIFEST, read_manifest, read_table, write_atomically
from sparsebench.report.answer import finding
from sparsebench.report.figures import draw, solver_order
from sparsebench.report.history import ENTRY, find_history, read_history
from sparsebench.report.tables import export, to_html

_EXPORTS = {"csv": "csv", "json": "json", "markdown": "md", "latex": "tex"}


def _embedded(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _table(title: str, stem: str, table: pd.DataFrame) -> dict[str, Any]:
    files = {f"{stem}.{end}": _embedded(export(table, form).encode(), "text/plain") for form, end in _EXPORTS.items()}
    return {"title": title, "html": to_html(table), "files": files}


def _figures(folder: Path, name: str, plots: list[Any], rows: pd.DataFrame, solvers: list[str]) -> list[Any]:
    (folder / "figures").mkdir(parents=True, exist_ok=True)
    figures = []
    for plot in plots:
        stem = folder / "figures" / Path(f"{name}-{plot['name']}").name
        if draw(plot, rows, solvers, stem):
            image = _embedded(Path(f"{stem}.png").read_bytes(), "image/png")
            figures.append({"caption": plot["caption"], "image": image, "wide": bool(plot["panel"])})
    return figures


def write_report(folder: Path) -> Path:
    """Draw every stored study's figures, and asv's history if it is near, and write `report.html` beside them."""
    studies = read_manifest(folder)
    history = find_history(folder)
    if not studies and not history:
        raise ValueError(f"{folder} holds no results: there is no {MANIFEST}. Make some with `sparsebench run`.")
    rows = {name: read_table(folder / entry["rows"]) for name, entry in studies.items()}
    if history:
        studies["asv-history"], rows["asv-history"] = ENTRY | {"tables": {}}, read_history(history)
    solvers = solver_order(name for table in rows.values() for name in table.get("solver", pd.Series()).dropna())
    judged = folder / "claims.csv"
    claims = read_table(judged) if judged.exists() else pd.DataFrame(columns=["study", "verdict"])
    sections = []
    for name, entry in studies.items():
        tables = {title: read_table(folder / file) for title, file in entry["tables"].items()}
        own = claims[claims["study"] == name].drop(columns="study")
        shown = ({"claims": own} if len(own) else {}) | tables
        sections.append(
            entry
            | {
                "name": name,
                "answer": [finding(tables["solvers"])] if "solvers" in tables else [],
                "verdicts": own["verdict"].value_counts().to_dict(),
                "tables": [_table(title, f"{name}-{title}", table) for title, table in shown.items()],
                "figures": _figures(folder, name, entry["plots"], rows[name], solvers),
            }
        )
    template = Environment(loader=PackageLoader("sparsebench", "report"), autoescape=True).get_template("page.jinja")
    notable = claims[claims["verdict"] != "holds"].to_dict("records")
    write_atomically(folder / "report.html", template.render(sections=sections, notable=notable))
    return folder / "report.html"
