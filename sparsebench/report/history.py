"""Time and error across commits, from asv's stored results."""

from pathlib import Path
from typing import Any

import pandas as pd

from sparsebench.harness.asv_results import read_results

_MEASURES = {"time_fit": "seconds", "track_squared_error": "squared_error"}
ENTRY: dict[str, Any] = {
    "title": "History across commits",
    "method": "asv's stored results; oldest commit first.",
    "plots": [
        {"name": name, "caption": caption, "kind": "line", "x": "commit", "y": name, "panel": "design", "log": "y"}
        for name, caption in {
            "seconds": "Time of a fit at each commit. A step up is a slowdown.",
            "squared_error": "Squared error at each commit. The data is fixed, so any step is a change in the code.",
        }.items()
    ],
}


def find_history(folder: Path) -> Path | None:
    """asv's results folder, if it is this folder, inside it or beside it."""
    places = (folder, folder / "asv", folder.parent / "asv")
    return next((place for place in places if (place / "benchmarks.json").exists()), None)


def read_history(folder: Path) -> pd.DataFrame:
    """A row for each commit, solver and design. Each machine, set of pins and benchmark version has its own panels."""
    rows = read_results(folder).sort_values("date", kind="stable")
    rows = rows.assign(measure=rows["benchmark"].str.split(".").str[-1].map(_MEASURES)).dropna(subset="measure")
    if rows.empty:
        return rows
    rows["params"] = rows["params"].str.replace("'", "")
    grid = rows[rows["benchmark"].str.startswith("grid.Headline.")]
    rows = _tracked(rows) if grid.empty else _largest_of_grid(grid)
    series = rows.groupby(["machine", "environment", "version"], sort=False).ngroup() + 1
    if series.max() > 1:
        rows["design"] += ", " + rows["machine"] + " (set-up " + series.astype(str) + ")"
    rows = rows.assign(commit=rows["commit"].str[:7])
    table = rows.pivot_table("value", ["commit", "design", "solver"], "measure", sort=False)
    return table.rename_axis(columns=None).reset_index()


def _largest_of_grid(rows: pd.DataFrame) -> pd.DataFrame:
    """This project's suite has the solver among its parameters."""
    solver, design, size = (column for _, column in rows["params"].str.split(", ", expand=True).items())
    return rows.assign(solver=solver, design=design)[size.astype(int) == size.astype(int).max()].copy()


def _tracked(rows: pd.DataFrame) -> pd.DataFrame:
    """The suite that `sparsebench init` writes has a class for each solver."""
    solver = rows["benchmark"].str.split(".").str[-2].str.removeprefix("Solver_")
    return rows.assign(solver=solver, design=rows["params"])
