"""Running a study into a results folder, resuming whatever has finished there."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from sparsebench.harness.cells import run_cells
from sparsebench.harness.environment import describe_environment
from sparsebench.harness.store import Finished, save_study
from sparsebench.harness.summary import anything_measured
from sparsebench.studies.study import Study

_CLAIM_COLUMNS = ["study", "claim", "measured", "low", "high", "verdict", "statement"]


class Options(NamedTuple):
    """How to run."""

    size: str = "quick"
    threads: int = 1
    jobs: int = 1
    scheduler: str | None = None
    fresh: bool = False  # measure again what has already finished


class Outcome(NamedTuple):
    """A study's rows, its summary tables by name, and its claims."""

    rows: pd.DataFrame
    tables: dict[str, pd.DataFrame]
    claims: pd.DataFrame

    @property
    def exit_status(self) -> int:
        """2 if nothing could be measured, 1 if a claim failed, else 0."""
        return int(self.claims["verdict"].eq("fails").any()) if anything_measured(self.rows) else 2


def run_study(
    name: str,
    study: Study,
    folder: Path,
    finished: Finished,
    options: Options,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Outcome:
    """Measure the cells that are missing, judge the claims, and store everything."""
    cells = {cell.key(options.threads): cell for cell in study.cells(options.size == "full")}
    missing = {key: cell for key, cell in cells.items() if options.fresh or finished.get(key) is None}
    done = len(cells) - len(missing)
    on_progress(done, len(cells))
    for key, cell_rows in run_cells(missing, options.threads, options.jobs, options.scheduler):
        finished.put(key, cell_rows)
        done += 1
        on_progress(done, len(cells))

    rows = pd.DataFrame([row for key in cells for row in finished.get(key) or []])
    tables = study.tables(rows)
    judged = [(name, c.name, float(c.measured), c.low, c.high, c.verdict, c.statement) for c in study.claims(rows)]
    claims = pd.DataFrame(judged, columns=_CLAIM_COLUMNS)
    files = {title: f"{name}-{title.replace(' ', '-')}.csv" for title in tables}
    entry = {
        "title": study.title,
        "method": study.method,
        "size": options.size,
        "environment": describe_environment(options.threads),
        "rows": f"{name}.csv",
        "tables": files,
        "plots": [plot._asdict() for plot in study.plots],
    }
    save_study(folder, name, entry, {f"{name}.csv": rows} | {files[t]: tables[t] for t in tables}, claims)
    return Outcome(rows, tables, claims)
