"""A results folder. `run.json` lists its studies, and carries the format version of everything in it."""

import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from sparsebench.harness.measure import Row

FORMAT = 1
MANIFEST = "run.json"
# A spreadsheet would run a cell that starts like a formula, so such text is stored behind an apostrophe.
_FORMULA = re.compile(r"^(?='*[=+\-@\t\r])")
_GUARDED = re.compile(r"^'(?='*[=+\-@\t\r])")
_TEXT = ("solver", "design", "status", "study", "claim", "feature")


def write_atomically(path: Path, content: str) -> None:
    """Replace a file, so that a reader or a crash never sees half of it."""
    draft = path.with_name(f".{path.name}.part")
    draft.write_text(content, encoding="utf-8", newline="")
    draft.replace(path)


def _substitute(table: pd.DataFrame, pattern: re.Pattern[str], replacement: str) -> pd.DataFrame:
    def change(value: Any) -> Any:
        return pattern.sub(replacement, value) if isinstance(value, str) else value

    text = table.select_dtypes(exclude="number")
    return table.assign(**{name: text[name].map(change) for name in text}).rename(columns=change)


def to_csv(table: pd.DataFrame, exact: bool = False) -> str:
    """CSV in which text stays text in a spreadsheet. Numbers have seven figures, or if `exact` all."""
    digits = None if exact else "%.7g"
    return _substitute(table, _FORMULA, "'").to_csv(index=False, float_format=digits, lineterminator="\n")


def read_table(path: Path) -> pd.DataFrame:
    """The table that `to_csv` wrote."""
    table = pd.read_csv(path, keep_default_na=False, na_values=[""], dtype=dict.fromkeys(_TEXT, str))
    return _substitute(table, _GUARDED, "")


def read_manifest(folder: Path) -> dict[str, Any]:
    """The folder's studies by name; none if nothing has been stored there."""
    path = folder / MANIFEST
    if not path.exists():
        return {}
    try:
        manifest = json.loads(path.read_text(encoding="utf-8"))
        version, studies = manifest["format"], manifest["studies"]
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is not a sparsebench manifest: {error!r}") from error
    if version != FORMAT:
        raise ValueError(f"{path} has format {version}, and this sparsebench reads format {FORMAT}. Upgrade it.")
    return studies


def save_study(
    folder: Path, name: str, entry: dict[str, Any], tables: dict[str, pd.DataFrame], claims: pd.DataFrame
) -> None:
    """Write a study's tables and claims, and keep those of the folder's other studies."""
    studies = read_manifest(folder) | {name: entry}
    for file, table in tables.items():
        write_atomically(folder / file, to_csv(table))
    path = folder / "claims.csv"
    earlier = read_table(path) if path.exists() else claims[:0]
    parts = [part for part in (earlier[earlier["study"] != name], claims) if len(part)]
    write_atomically(path, to_csv(pd.concat(parts) if parts else claims))
    write_atomically(folder / MANIFEST, json.dumps({"format": FORMAT, "studies": studies}, indent=1) + "\n")


class Finished:
    """The rows of finished cells by key, each committed as it arrives."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def get(self, key: str) -> list[Row] | None:
        """The cell's rows, if it has finished."""
        found = self._database.execute("SELECT rows FROM cells WHERE key = ?", (key,)).fetchone()
        return json.loads(found[0]) if found else None

    def put(self, key: str, rows: list[Row]) -> None:
        """Store the cell's rows."""
        text = json.dumps(rows, default=lambda number: number.item())
        self._database.execute("INSERT OR REPLACE INTO cells VALUES (?, ?)", (key, text))


@contextmanager
def finished_cells(folder: Path) -> Iterator[Finished]:
    """Open the folder's finished cells. While they are open, no other run can use the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    read_manifest(folder)
    try:
        with closing(sqlite3.connect(folder / "cells.sqlite", timeout=1, isolation_level=None)) as database:
            database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "BEGIN EXCLUSIVE; CREATE TABLE IF NOT EXISTS cells (key TEXT PRIMARY KEY, rows TEXT); COMMIT;"
            )
            yield Finished(database)
    except sqlite3.Error as error:
        if error.sqlite_errorname == "SQLITE_BUSY":
            raise OSError(f"Another run is using {folder}. Wait for it, or choose another --out.") from error
        raise OSError(f"Cannot store results in {folder}: {error}. Finished cells are kept.") from error
