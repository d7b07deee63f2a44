"""Running a study into a results folder, resuming whatever has finished there."""

from collections.abc import Callable
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from sparsebench.harness.cells import run_cells
from sparsebench.harness.environment import describe_environment
from sparsebench.harness.measure import Row
from sparsebench.harness.sources import IMPORTED_LATE, check_same, file_digest
from sparsebench.harness.store import Finished, save_study
from sparsebench.harness.summary import anything_measured
from sparsebench.studies.study import Study

_CLAIM_COLUMNS = [
    *("study", "claim", "measured", "low", "high", "verdict", "statement"),
    *("kind", "interval_low", "interval_high", "comparison"),
]


class Options(NamedTuple):
    """How to run."""

    size: str = "quick"
    threads: int = 1
    jobs: int = 1
    scheduler: str | None = None
    fresh: bool = False  # measure again what has already finished


class Outcome(NamedTuple):
    """A study's rows, its summary tables by name, its claims, and what it found."""

    rows: pd.DataFrame
    tables: dict[str, pd.DataFrame]
    claims: pd.DataFrame
    finding: str
    takeaway: str

    @property
    def exit_status(self) -> int:
        """2 if nothing could be measured, 1 if a claim failed, else 0. Speed depends on the machine, so a missed
        speed target does not count."""
        failed = self.claims["verdict"].eq("fails") & self.claims["kind"].ne("speed")
        return int(failed.any()) if anything_measured(self.rows) else 2


def _imported_late(rows: list[Row]) -> dict[str, str]:
    """The files that a cell's key could not cover, with the digests that they had when it ran."""
    return {path: digest for row in rows for path, digest in row.get(IMPORTED_LATE, {}).items()}


def _digest_if_present(path: str) -> str:
    with suppress(OSError):
        return file_digest(path)
    return ""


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
    digest = cache(_digest_if_present)

    def has_finished(key: str) -> bool:
        rows = finished.get(key)
        return rows is not None and all(digest(path) == ran for path, ran in _imported_late(rows).items())

    missing = {key: cell for key, cell in cells.items() if options.fresh or not has_finished(key)}
    done = len(cells) - len(missing)
    on_progress(done, len(cells))
    with closing(run_cells(missing, options.threads, options.jobs, options.scheduler)) as results:
        for key, cell_rows in results:
            if cell_rows is None:
                continue
            ran = _imported_late(cell_rows)
            check_same({path: digest(path) for path in ran}, ran)
            finished.put(key, cell_rows)
            done += 1
            on_progress(done, len(cells))
    if lost := len(cells) - done:
        raise ChildProcessError(
            f"{name}: {lost} of {len(cells)} cells killed each worker that ran them, perhaps for want of memory. "
            "The others are kept."
        )

    rows = pd.DataFrame([row for key in cells for row in finished.get(key) or []])
    rows = rows.drop(columns=IMPORTED_LATE, errors="ignore")
    return store_study(name, study, rows, folder, options.size, describe_environment(options.threads))


def store_study(
    name: str, study: Study, rows: pd.DataFrame, folder: Path, size: str, environment: dict[str, Any]
) -> Outcome:
    """Summarise and judge a study's rows, and write everything."""
    tables, finding = study.tables(rows), study.finding(rows) if anything_measured(rows) else ""
    takeaway = study.takeaway(rows) if finding else ""
    judged = [
        (name, c.name, float(c.measured), c.low, c.high, c.verdict, c.statement, c.kind, *c.interval, c.comparison)
        for c in study.claims(rows)
    ]
    claims = pd.DataFrame(judged, columns=_CLAIM_COLUMNS)
    files = {title: f"{name}-{title.replace(' ', '-')}.csv" for title in tables}
    entry = {
        "title": study.title,
        "method": study.method,
        "finding": finding,
        "takeaway": takeaway,
        "size": size,
        "environment": environment,
        "rows": f"{name}.csv",
        "tables": files,
        "plots": [plot._asdict() for plot in study.plots],
    }
    save_study(folder, name, entry, {f"{name}.csv": rows} | {files[t]: tables[t] for t in tables}, claims)
    return Outcome(rows, tables, claims, finding, takeaway)
