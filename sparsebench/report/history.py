"""Time and error across commits, from asv's stored results."""

from pathlib import Path
from typing import Any

import pandas as pd

from sparsebench.harness.asv_results import read_results

_MEASURES = {"grid.Headline.time_fit": "seconds", "grid.Headline.track_squared_error": "squared_error"}
ENTRY: dict[str, Any] = {
    "title": "History across commits",
    "method": "asv's stored results for the headline solvers, on the larger of its problems; oldest commit first.",
    "plots": [
        {"name": name, "caption": caption, "kind": "line", "x": "commit", "y": name, "hue": "solver"}
        | {"panel": "design", "where": "", "log": "y", "unit": "", "x_label": ""}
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
    """A row for each commit, solver and design. Times on different machines or pins are different panels."""
    rows = read_results(folder).query("benchmark in @_MEASURES").sort_values("date", kind="stable")
    if rows.empty:
        return rows
    rows[["solver", "design", "n_samples"]] = rows["params"].str.replace("'", "").str.split(", ", expand=True)
    rows = rows[rows["n_samples"].astype(int) == rows["n_samples"].astype(int).max()]
    series = rows.groupby(["machine", "environment"], sort=False).ngroup() + 1
    if series.max() > 1:
        rows["design"] += ", " + rows["machine"] + " (set-up " + series.astype(str) + ")"
    rows = rows.assign(commit=rows["commit"].str[:7], measure=rows["benchmark"].map(_MEASURES))
    table = rows.pivot_table("value", ["commit", "design", "solver"], "measure", sort=False)
    return table.rename_axis(columns=None).reset_index()
