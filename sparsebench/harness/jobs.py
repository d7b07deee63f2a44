"""A job is a pickled cell. Only the process that runs it unpickles it, so no older process imports its code."""

import pickle
from contextlib import suppress
from typing import Any

from sparsebench.harness.worker import Crashed, Worker


def job_worker(threads: int) -> Worker:
    """A worker for `run_job`."""
    return Worker(threads, first_import="sparsebench.harness.cells")


def _unpickle_and_run(job: bytes, after_crash: bool) -> Any:
    return pickle.loads(job)(after_crash)


def run_job(worker: Worker, job: bytes) -> Any:
    """The job's rows. After a crash it is run again with every solver apart; after a second, the result is None."""
    for after_crash in False, True:
        with suppress(Crashed):
            return worker.call(_unpickle_and_run, job, after_crash)
    return None
