"""Cells, the units of work of a study, and running them here, on local processes, or on Dask."""

import hashlib
import inspect
import json
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from functools import cache, partial
from queue import SimpleQueue
from typing import Any, NamedTuple

import cloudpickle

from sparsebench.engines.threads import limit_threads, thread_pools
from sparsebench.harness.isolation import SolverProcess, is_foreign, isolating
from sparsebench.harness.jobs import run_job
from sparsebench.harness.measure import Row
from sparsebench.harness.printing import prints_to_stderr
from sparsebench.harness.sources import check_same, file_digest, own_code
from sparsebench.harness.worker import Worker


class Cell(NamedTuple):
    """`function(**arguments)` gives rows. Solvers that are compared share a cell, and so a machine."""

    function: Callable[..., list[Row]]
    arguments: dict[str, Any]

    def code(self) -> dict[str, str]:
        """Digests of its function's file and of sparsebench, and the libraries' versions."""
        return {"the study's source": _source_digest(inspect.getfile(self.function)), **own_code()}

    def key(self, threads: int) -> str:
        """A name that changes with the arguments, the data, the code, the libraries and the thread count."""
        described = [self.function.__name__, self.arguments, self.code(), threads]
        return hashlib.sha256(json.dumps(described, sort_keys=True, default=repr).encode()).hexdigest()


def cell(function: Callable[..., list[Row]], **arguments: Any) -> Cell:
    """A cell. Its arguments hold a digest of any file or user's code that its rows depend on."""
    return Cell(function, arguments)


@cache
def _source_digest(path: str) -> str:
    return file_digest(path)


def _run(work: Cell, threads: int) -> list[Row]:
    with limit_threads(threads, thread_pools()):
        return work.function(**work.arguments)


def _run_in_worker(work: Cell, threads: int, code: dict[str, str], after_crash: bool) -> list[Row]:
    check_same(code, work.code())
    SolverProcess.takes = (lambda solver: True) if after_crash else is_foreign
    return _run(work, threads)


def run_cells(
    cells: dict[str, Cell], threads: int, jobs: int = 1, scheduler: str | None = None
) -> Generator[tuple[str, list[Row] | None], None, None]:
    """Yield each key with its rows as soon as its cell has finished, or with None if its workers kept dying."""
    if not cells or (jobs == 1 and not scheduler):
        with isolating(is_foreign):
            for key, work in cells.items():
                with prints_to_stderr():
                    rows = _run(work, threads)
                yield key, rows
        return
    SolverProcess.stop()
    pickled = {
        key: cloudpickle.dumps(partial(_run_in_worker, work, threads, work.code())) for key, work in cells.items()
    }
    if not scheduler:
        yield from _run_locally(pickled, threads, min(jobs, len(cells)))
        return
    try:
        from sparsebench.harness.cluster import run_on_dask
    except ModuleNotFoundError as error:
        raise ValueError("--scheduler needs Dask: install sparsebench with its 'dask' extra.") from error
    yield from run_on_dask(pickled, threads, scheduler)


def _run_locally(jobs: dict[str, bytes], threads: int, processes: int) -> Iterator[tuple[str, list[Row] | None]]:
    idle: SimpleQueue[Worker] = SimpleQueue()

    def run(key: str) -> tuple[str, list[Row] | None]:
        worker = idle.get()
        try:
            return key, run_job(worker, jobs[key])
        finally:
            idle.put(worker)

    with ThreadPoolExecutor(processes) as pool, ExitStack() as at_end:
        for _ in range(processes):
            idle.put(at_end.enter_context(closing(Worker(threads))))
        at_end.callback(pool.shutdown, wait=False, cancel_futures=True)
        for future in as_completed([pool.submit(run, key) for key in jobs]):
            yield future.result()
