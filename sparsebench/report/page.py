"""One self-contained HTML page from a results folder."""

import base64
import re
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader
from markupsafe import Markup, escape

from sparsebench.harness.store import MANIFEST, read_manifest, read_table, write_atomically
from sparsebench.report.answer import finding
from sparsebench.report.claims import HEADINGS, by_kind, tally
from sparsebench.report.figures import draw, solver_order
from sparsebench.report.history import ENTRY, find_history, read_history
from sparsebench.report.tables import export, to_html

_EXPORTS = {"csv": "csv", "json": "json", "markdown": "md", "latex": "tex"}
_PAPERS, _TARGETS, _OTHERS = "Do the papers' claims hold?", "Do our estimators meet their targets?", "Results"


def _embedded(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _downloads(study: str, title: str, table: pd.DataFrame) -> dict[str, str]:
    texts = {end: export(table, form, f"{study}: {title}") for form, end in _EXPORTS.items()}
    return {f"{study}-{title}.{end}": _embedded(text.encode(), "text/plain") for end, text in texts.items()}


def _figures(folder: Path, name: str, plots: list[Any], rows: pd.DataFrame, solvers: list[str]) -> list[Any]:
    (folder / "figures").mkdir(parents=True, exist_ok=True)
    figures = []
    for plot in plots:
        stem = folder / "figures" / Path(f"{name}-{plot['name']}").name
        if draw(plot, rows, solvers, stem):
            figures.append(plot | {"image": _embedded(Path(f"{stem}.png").read_bytes(), "image/png")})
    return figures


def _section(folder: Path, name: str, entry: dict[str, Any], claims: pd.DataFrame) -> dict[str, Any]:
    """All that the page shows of a study but its figures."""
    tables = {title: read_table(folder / file) for title, file in entry["tables"].items()}
    return entry | {
        "name": name,
        "finding": entry.get("finding") or (finding(tables["solvers"]) if "solvers" in tables else ""),
        "claims": by_kind(claims),
        "claim_files": _downloads(name, "claims", claims) if len(claims) else {},
        "tables": [
            {"title": title, "html": to_html(table), "files": _downloads(name, title, table)}
            for title, table in tables.items()
        ],
    }


def _take_headline(sections: list[dict[str, Any]]) -> dict[str, Any] | None:
    """The scaling claim opens the page, so its figure leaves its section."""
    for section in sections:
        if section["name"] == "scaling" and section["figures"] and section["figures"][0]["name"] == "headline":
            raised = Markup(re.sub(r"\^(\d+\.\d+)", r"<sup>\1</sup>", str(escape(section["finding"]))))
            section["finding"] = raised
            return {"finding": raised, "takeaway": section["takeaway"], "figure": section["figures"].pop(0)}
    return None


def _parts(sections: list[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    """The studies of the papers' claims, then those of our own targets, then the rest."""
    parts: dict[str, list[dict[str, Any]]] = {_PAPERS: [], _TARGETS: [], _OTHERS: []}
    for section in sections:
        counts = {kind: len(section["claims"].get(title, [])) for kind, title in HEADINGS.items()}
        own = counts["accuracy"] + counts["speed"]
        parts[_PAPERS if counts["paper"] > own else _TARGETS if own else _OTHERS].append(section)
    return {title: members for title, members in parts.items() if members}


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
    sections = [
        _section(folder, name, entry, claims[claims["study"] == name].drop(columns="study"))
        | {"anchor": f"study-{number}", "figures": _figures(folder, name, entry["plots"], rows[name], solvers)}
        for number, (name, entry) in enumerate(studies.items(), 1)
    ]
    template = Environment(loader=PackageLoader("sparsebench", "report"), autoescape=True).get_template("page.jinja")
    page = template.render(headline=_take_headline(sections), sections=sections, parts=_parts(sections), tally=tally)
    write_atomically(folder / "report.html", page)
    return folder / "report.html"
