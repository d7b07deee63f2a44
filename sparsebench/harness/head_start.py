"""The solvers' worker. This module is quick to import, so that the worker can load its libraries while we do."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sparsebench.harness.worker import Worker

_started: dict[tuple[int, tuple[str, ...]], Worker] = {}


def module_folders(folder: str | None = None) -> tuple[str, ...]:
    """Where a user's modules are looked for: beside the study file, if there is one, and in the current folder."""
    return *filter(None, [folder]), str(Path.cwd())


def solvers_worker(threads: int, folders: tuple[str, ...]) -> Worker:
    """The one that has been started early, or a new one."""
    return _started.pop((threads, folders), None) or Worker(
        threads, folders, first_import="sparsebench.harness.guest", NUMBA_NUM_THREADS=str(threads)
    )


@contextmanager
def started_early(threads: int) -> Iterator[None]:
    """Start the worker that `solvers_worker` will give. It imports nothing of the user's yet."""
    key = threads, module_folders()
    with closing(solvers_worker(*key)) as worker:
        _started[key] = worker
        try:
            worker.start()
            yield
        finally:
            _started.clear()
