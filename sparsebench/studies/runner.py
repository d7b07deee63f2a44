"""Running a study into a results folder, resuming whatever has finished there."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import pandas as pd

from sparsebench.harness.cells import Cell, run_cells
from sparsebench.harness.environment import describe_environment
from sparsebench.harness.measure import Row, describe
from sparsebench.harness.sources import USER_CODE, check_same, module_digest
from sparsebench.harness.store import Finished, save_study
from sparsebench.harness.summary import anything_measured
from sparsebench.studies.study import Claim, Study

_Result = TypeVar("_Result")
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
    """A study's rows, its other measured `data` and its summary tables by name, its claims, and what it found."""

    rows: pd.DataFrame
    data: Mapping[str, pd.DataFrame]
    tables: dict[str, pd.DataFrame]
    claims: pd.DataFrame
    finding: str
    takeaway: str
    faults: list[str]  # what could not be made of the rows

    @property
    def skipped(self) -> bool:
        """Whether nothing was tried, as when an optional package is absent."""
        return "status" in self.rows and bool(self.rows["status"].str.startswith("skipped", na=False).all())

    @property
    def exit_status(self) -> int:
        """2 if nothing could be measured or judged, 1 if a claim failed, else 0. Speed depends on the machine, so a
        missed speed target does not count."""
        failed = self.claims["verdict"].eq("fails") & self.claims["kind"].ne("speed")
        return int(failed.any()) if anything_measured(self.rows) and not self.faults else 2


def _code_then_and_now(cell: Cell, rows: list[Row], digest: Callable[[str], str]) -> tuple[dict[str, str], ...]:
    """By module, the digests of the user's code when these rows were measured, and today."""
    sources = {name: source for row in rows for name, source in row.get(USER_CODE, {}).items()}
    then = {name: ran for name, (_, ran) in sources.items()}
    on_disk = {name: digest(path) if path else ran for name, (path, ran) in sources.items()}
    return then, {name: (cell.user_code or {}).get(name, found) for name, found in on_disk.items()}


def measure_study(
    name: str,
    study: Study,
    folder: Path,
    finished: Finished,
    options: Options,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Outcome:
    """Measure the cells that are missing, judge the claims, and store everything."""
    cells = {cell.key(options.threads): cell for cell in study.cells(options.size == "full")}
    digest = cache(module_digest)

    def has_finished(key: str) -> bool:
        rows = finished.get(key)
        then, now = _code_then_and_now(cells[key], rows or [], digest)
        return rows is not None and then == now

    missing = {key: cell for key, cell in cells.items() if options.fresh or not has_finished(key)}
    done = len(cells) - len(missing)
    on_progress(done, len(cells))
    with closing(run_cells(missing, options.threads, options.jobs, options.scheduler)) as results:
        for key, cell_rows in results:
            if cell_rows is None:
                continue
            check_same(*_code_then_and_now(cells[key], cell_rows, digest))
            finished.put(key, cell_rows)
            done += 1
            on_progress(done, len(cells))
    if lost := len(cells) - done:
        raise ChildProcessError(
            f"{name}: {lost} of {len(cells)} cells killed each worker that ran them, perhaps for want of memory. "
            "The others are kept."
        )
    data = _gather(cells, finished)
    rows = data.pop("", pd.DataFrame())
    return store_study(name, study, rows, folder, options.size, describe_environment(options.threads), data)


def _gather(cells: dict[str, Cell], finished: Finished) -> dict[str, pd.DataFrame]:
    """The labelled rows of each table."""
    tables: dict[str, list[Row]] = defaultdict(list)
    for key, cell in cells.items():
        tables[cell.table] += [{**row, **cell.labels} for row in finished.get(key) or []]
    return {name: pd.DataFrame(rows).drop(columns=USER_CODE, errors="ignore") for name, rows in tables.items()}


def store_study(
    name: str,
    study: Study,
    rows: pd.DataFrame,
    folder: Path,
    size: str,
    environment: dict[str, Any],
    data: Mapping[str, pd.DataFrame] = {},
) -> Outcome:
    """Write what was measured; only then summarise and judge it, and write that too."""

    def files(tables: Mapping[str, pd.DataFrame]) -> dict[str, str]:
        return {title: f"{name}-{title.replace(' ', '-')}.csv" for title in tables}

    def by_file(tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
        return dict(zip(files(tables).values(), tables.values(), strict=True))

    entry = {
        "title": study.title,
        "method": study.method,
        "size": size,
        "environment": environment,
        "rows": f"{name}.csv",
        "data": files(data),
        "tables": {},
        "plots": [plot._asdict() for plot in study.plots],
    }
    save_study(folder, name, entry, {f"{name}.csv": rows} | by_file(data), _judged(name, []))

    faults: list[str] = []

    def attempt(what: str, make: Callable[[pd.DataFrame], _Result], otherwise: _Result) -> _Result:
        try:
            return make(rows.copy())
        except Exception as error:
            faults.append(f"Its {what} could not be made: {describe(error)}. The rows are in {name}.csv.")
            return otherwise

    tables: dict[str, pd.DataFrame] = attempt("tables", study.tables, {})
    finding = attempt("finding", study.finding, "") if anything_measured(rows) else ""
    takeaway = attempt("takeaway", study.takeaway, "") if finding else ""
    claims = attempt("claims", lambda rows: _judged(name, study.claims(rows)), _judged(name, []))
    entry |= {"finding": finding, "takeaway": takeaway, "tables": files(tables), "fault": " ".join(faults)}
    save_study(folder, name, entry, by_file(tables), claims)
    return Outcome(rows, data, tables, claims, finding, takeaway, faults)


def _judged(study: str, claims: list[Claim]) -> pd.DataFrame:
    judged = [
        (study, c.name, float(c.measured), c.low, c.high, c.verdict, c.statement, c.kind, *c.interval, c.comparison)
        for c in claims
    ]
    return pd.DataFrame(judged, columns=_CLAIM_COLUMNS)
