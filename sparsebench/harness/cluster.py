"""Running jobs on Dask.

A Dask worker lives for many runs and keeps what it has imported. So it runs no cell itself: for each run it starts
a `Worker`, which also takes the crashes, and ends it when the command has gone.
"""

import sys
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from functools import partial
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any

from distributed import Client, KilledWorker, get_client, get_worker

from sparsebench.harness.jobs import job_worker, run_job
from sparsebench.harness.worker import Worker

PATIENCE = 60  # seconds to wait for a cluster that has no worker
_POLL_SECONDS = 1

_workers: dict[tuple[str, str], Worker] = {}  # by the Dask worker's address and the command's client


def _close_after_command(key: tuple[str, str], command: str, client: Client) -> None:
    with suppress(Exception):  # the scheduler may go first
        while all(event.get("action") != "remove-client" for _, event in client.get_events(command)):
            time.sleep(_POLL_SECONDS)
    _workers.pop(key).close()


def _run(job: bytes, threads: int, command: str) -> Any:
    host = get_worker()
    if host.state.nthreads > 1:
        raise ValueError("Start Dask workers with --nthreads 1: cells that share a process spoil each other's times.")
    key = host.address, command
    worker = _workers.get(key)
    if worker is None:
        worker = _workers[key] = job_worker(threads)
        Thread(target=_close_after_command, args=(key, command, get_client()), daemon=True).start()
    return run_job(worker, job)


def _await_worker(client: Client, address: str) -> None:
    if client.nthreads():
        return
    print(f"No live Dask worker at {address}. Waiting up to {PATIENCE} s for one.", file=sys.stderr, flush=True)
    deadline = time.monotonic() + PATIENCE
    while not client.nthreads():
        if time.monotonic() > deadline:
            raise OSError(f"No live Dask worker at {address}. Start one and run again; finished cells are kept.")
        time.sleep(_POLL_SECONDS / 10)


def _rows(future: Any) -> Any:
    try:
        return future.result(timeout=_POLL_SECONDS)
    except KilledWorker:
        return None
    except ImportError as error:
        raise ValueError(f"The Dask workers need this sparsebench and its libraries: {error}") from error


def run_on_dask(jobs: dict[Any, bytes], threads: int, address: str) -> Iterator[tuple[Any, Any]]:
    """Yield each key with its job's rows as they come, or with None if it killed the workers that ran it."""
    with closing(Client(address, timeout=10)) as client:
        _await_worker(client, address)
        futures = client.map(partial(_run, threads=threads, command=client.id), list(jobs.values()), pure=False)
        waiting = dict(zip(futures, jobs, strict=True))
        done: SimpleQueue[Any] = SimpleQueue()
        for future in futures:
            future.add_done_callback(done.put)
        while waiting:
            try:
                future = done.get(timeout=_POLL_SECONDS)
                rows = _rows(future)
            except Empty:
                _await_worker(client, address)
            except TimeoutError:  # its worker died with the result, which must be made again
                done.put(future)
                _await_worker(client, address)
            except CancelledError as error:
                raise OSError(f"Lost the Dask scheduler at {address}. Finished cells are kept.") from error
            else:
                yield waiting.pop(future), rows
