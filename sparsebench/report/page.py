"""One self-contained HTML page from a results folder."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from markupsafe import Markup, escape

from sparsebench.harness.store import MANIFEST, read_manifest, read_table, write_atomically
from sparsebench.report.answer import finding
from sparsebench.report.claims import HEADINGS, by_kind, tally
from sparsebench.report.figures import draw
from sparsebench.report.history import ENTRY, find_history, read_history
from sparsebench.report.html import downloads, embedded, render
from sparsebench.report.looks import solver_order
from sparsebench.report.plots import NothingToDrawError
from sparsebench.report.tables import show, to_html

_Reader = Callable[[str], pd.DataFrame]  # a table, by its file in the results folder
_HISTORY = "<asv>"  # in place of a file of rows
_PAPERS, _TARGETS, _OTHERS = "Do the papers' claims hold?", "Do our estimators meet their targets?", "Results"


@contextmanager
def _noting_faults(notes: list[Any], what: str, study: str) -> Iterator[None]:
    """A fault in one part of the page costs that part alone. It becomes a note, and a line on standard error."""
    try:
        yield
    except Exception as error:
        cause = str(error) if isinstance(error, ValueError | OSError) else f"{type(error).__name__}: {error}"
        note = " ".join(show(f"{what} is not shown. {cause}").split())
        print(f"{show(study)}: {note}", file=sys.stderr)
        notes.append({"note": note})


def _file_name(study: str, plot: dict[str, Any]) -> str:
    return Path(f"{study}-{plot.get('name')}").name


def _plot_file(entry: dict[str, Any], plot: dict[str, Any]) -> str:
    """The file of the table that the plot draws from."""
    if not plot.get("table"):
        return entry["rows"]
    files = entry.get("tables", {}) | entry.get("data", {})
    if plot["table"] not in files:
        raise NothingToDrawError(f"The study has no table {plot['table']!r}.")
    return files[plot["table"]]


def _figures(
    folder: Path, name: str, entry: dict[str, Any], read: _Reader, solvers: list[str], taken: set[str]
) -> list[dict[str, Any]]:
    """The study's figures in order, with a note in place of each that could not be drawn."""
    (folder / "figures").mkdir(parents=True, exist_ok=True)
    figures: list[dict[str, Any]] = []
    for plot in entry.get("plots", []):
        stem = folder / "figures" / _file_name(name, plot)
        quiet = () if plot.get("required") else (NothingToDrawError,)  # an optional peer may be absent
        with _noting_faults(figures, f"The figure {plot.get('name')!r}", name), suppress(*quiet):
            for png, caption in draw(plot, read(_plot_file(entry, plot)), solvers, stem, taken):
                figures.append(plot | {"image": embedded(png.read_bytes(), "image/png"), "caption": caption})
    return figures


def _section(name: str, entry: dict[str, Any], read: _Reader, claims: pd.DataFrame) -> dict[str, Any]:
    """All that the page shows of a study but its figures."""
    tables: list[dict[str, Any]] = []
    found = entry.get("finding", "")
    for title, file in entry.get("tables", {}).items():
        with _noting_faults(tables, f"The table {title!r}", name):
            table = read(file)
            tables.append({"title": title, "html": to_html(table), "files": downloads(name, title, table)})
            if title == "solvers" and not found:
                with _noting_faults(tables, "The finding", name):
                    found = finding(table)
    return entry | {
        "name": name,
        "finding": found,
        "claims": by_kind(claims),
        "claim_files": downloads(name, "claims", claims) if len(claims) else {},
        "tables": tables,
    }


def _solvers(studies: dict[str, Any], read: _Reader) -> list[str]:
    names: set[str] = set()
    for entry in studies.values():
        with suppress(OSError, ValueError):  # each figure that needs these rows reports the fault
            names.update(read(entry["rows"]).get("solver", pd.Series()).dropna())
    return solver_order(names)


def _take_headline(sections: list[dict[str, Any]]) -> dict[str, Any] | None:
    """The scaling claim opens the page, so its figure leaves its section."""
    for section in sections:
        if section["name"] == "scaling" and section["figures"] and section["figures"][0].get("name") == "headline":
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
    if history:
        studies["asv-history"] = ENTRY | {"rows": _HISTORY}

    @cache
    def read(file: str) -> pd.DataFrame:
        return read_history(history) if history and file == _HISTORY else read_table(folder / file)

    solvers = _solvers(studies, read)
    taken = {_file_name(name, plot) for name, entry in studies.items() for plot in entry.get("plots", [])}
    judged = folder / "claims.csv"
    claims = read_table(judged) if judged.exists() else pd.DataFrame(columns=["study", "verdict"])
    sections = [
        _section(name, entry, read, claims[claims["study"] == name].drop(columns="study"))
        | {"anchor": f"study-{number}", "figures": _figures(folder, name, entry, read, solvers, taken)}
        for number, (name, entry) in enumerate(studies.items(), 1)
    ]
    page = render(
        "page.jinja", headline=_take_headline(sections), sections=sections, parts=_parts(sections), tally=tally
    )
    write_atomically(folder / "report.html", page)
    return folder / "report.html"
