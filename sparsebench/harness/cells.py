"""Cells, the units of work of a study, and running them here, on local processes, or on Dask."""

import hashlib
import inspect
import json
import pickle
import sys
from collections.abc import Callable, Generator, Hashable, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from dataclasses import is_dataclass
from functools import cache, partial
from itertools import groupby
from queue import SimpleQueue
from typing import Any, NamedTuple

import cloudpickle

from sparsebench.engines.threads import limit_threads, thread_pools
from sparsebench.harness.isolation import SolverProcess, is_foreign, isolating
from sparsebench.harness.jobs import job_worker, run_job
from sparsebench.harness.measure import Row
from sparsebench.harness.printing import prints_to_stderr
from sparsebench.harness.sources import IMPORTS, USER_CODE, check_same, module_digest, own_code
from sparsebench.harness.worker import Worker


class Cell(NamedTuple):
    """`function(**arguments)` gives rows. The other fields can change without its being measured again."""

    function: Callable[..., list[Row]]
    arguments: dict[str, Any]
    labels: Mapping[str, Any] = {}  # columns for each of its rows
    table: str = ""  # where its rows go, if not among the study's main ones
    batch: Hashable = None  # neighbours with the same one run on one machine, as solvers that are compared must
    user_code: Mapping[str, str] | None = None  # what `code_of` gave; the function gets it as `code`

    @property
    def is_ours(self) -> bool:
        """Whether its function is sparsebench's."""
        return self.function.__module__.startswith("sparsebench.")

    def code(self) -> dict[str, str]:
        """Digests of sparsebench and of its function's file, and the libraries' versions."""
        digest = _own_digest if self.is_ours else module_digest
        return {"the study's source": digest(inspect.getfile(self.function)), **own_code()}

    def key(self, threads: int) -> str:
        """A name that changes with the arguments, the data, the code, the libraries and the thread count."""
        function = self.function.__name__ if self.is_ours else self.function
        described = [function, self.arguments, self.code(), threads]
        return hashlib.sha256(json.dumps(described, sort_keys=True, default=_identity).encode()).hexdigest()


def cell(function: Callable[..., list[Row]], **arguments: Any) -> Cell:
    """A unit of a study's work: `function(**arguments)`, which returns a list of rows, each a dict of plain values.

    It is measured again when its arguments or its code change. If it reads a file, give a digest of that too.

    Parameters
    ----------
    function : function
        A plain function, and no other callable.
    **arguments : dict
        Its arguments, by name.

    Returns
    -------
    Cell
        An item for the `cells` of a `Study`. Nothing is run yet.

    Examples
    --------
    >>> def square(n):
    ...     return [{"n": n, "square": n * n}]
    >>> cell(square, n=3).arguments
    {'n': 3}
    """
    if not inspect.isfunction(function):
        raise ValueError(f"A cell needs a plain function, and takes its arguments by name. Got {function!r}.")
    return Cell(function, arguments)


_own_digest = cache(module_digest)


def _identity(value: Any) -> Any:
    """What stands in a key for an object that JSON cannot hold. A repr would leave out most of an array."""
    if is_dataclass(value) and type(value).__module__.startswith("sparsebench.harness."):
        return [type(value).__name__, getattr(value, "identity", None) or vars(value)]
    return hashlib.sha256(cloudpickle.dumps(value)).hexdigest()


def _run(work: Cell, threads: int) -> list[Row]:
    checks = {} if work.user_code is None else {"code": work.user_code}
    with limit_threads(threads, thread_pools()):
        if work.is_ours:
            return work.function(**work.arguments, **checks)
        with IMPORTS.noting():
            rows = _call_users(work)
    return [row | {USER_CODE: IMPORTS.sources()} for row in rows]


def _call_users(work: Cell) -> list[Row]:
    name = work.function.__name__
    try:
        rows = work.function(**work.arguments)
    except Exception as error:
        raise ValueError(f"The cell {name}({work.arguments}) raised {error!r}. Finished cells are kept.") from error
    if not (isinstance(rows, list) and all(isinstance(row, dict) for row in rows)):
        raise ValueError(f"The cell {name} must return a list of dicts. It returned {rows!r:.80}.")
    return rows


def _run_in_worker(
    pickled: bytes, path: list[str], threads: int, code: dict[str, str], after_crash: bool
) -> list[list[Row]]:
    sys.path += [folder for folder in path if folder not in sys.path]
    with IMPORTS.noting():
        batch: list[Cell] = pickle.loads(pickled)
    check_same(code, batch[0].code())
    SolverProcess.takes = (lambda solver: True) if after_crash else is_foreign
    return [_run(work, threads) for work in batch]


def _job(batch: list[Cell], threads: int) -> bytes:
    return cloudpickle.dumps(
        partial(_run_in_worker, cloudpickle.dumps(batch), IMPORTS.folders, threads, batch[0].code())
    )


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
    batches = [tuple(keys) for _, keys in groupby(cells, lambda key: cells[key].batch or key)]
    makers = {keys: partial(_job, [cells[key] for key in keys], threads) for keys in batches}
    results = _run_on_cluster(makers, threads, scheduler) if scheduler else _run_locally(makers, threads, jobs)
    with closing(results):
        for keys, batch_rows in results:
            yield from zip(keys, batch_rows or [None] * len(keys), strict=True)


_Jobs = Mapping[tuple[str, ...], Callable[[], bytes]]  # by the keys of a batch, what pickles it
_Results = Generator[tuple[tuple[str, ...], Any], None, None]


def _run_on_cluster(jobs: _Jobs, threads: int, scheduler: str) -> _Results:
    try:
        from sparsebench.harness.cluster import run_on_dask
    except ModuleNotFoundError as error:
        raise ValueError("--scheduler needs Dask: install sparsebench with its 'dask' extra.") from error
    yield from run_on_dask({keys: make() for keys, make in jobs.items()}, threads, scheduler)


def _run_locally(jobs: _Jobs, threads: int, processes: int) -> _Results:
    idle: SimpleQueue[Worker] = SimpleQueue()

    def run(keys: tuple[str, ...]) -> tuple[tuple[str, ...], Any]:
        worker = idle.get()
        try:
            return keys, run_job(worker, jobs[keys]())
        finally:
            idle.put(worker)

    with ThreadPoolExecutor(processes) as pool, ExitStack() as at_end:
        for _ in range(min(processes, len(jobs))):
            idle.put(at_end.enter_context(closing(job_worker(threads))))
        at_end.callback(pool.shutdown, wait=False, cancel_futures=True)
        for future in as_completed([pool.submit(run, keys) for keys in jobs]):
            yield future.result()
