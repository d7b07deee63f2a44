"""Sharing work between threads.

Kernels are serial and release the GIL, and Python threads run them side by side. Numba's own parallel
layers are never started: one aborts when two Python threads call it, and another kills a forked child.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from threading import Lock
from typing import Any, TypeVar

import numba
from threadpoolctl import ThreadpoolController

from sparsebench.common import Array

T = TypeVar("T")

# Waking a thread costs about as much as reading a quarter of this many numbers.
_ENTRIES_PER_THREAD = 1_000_000


_limits: list[int] = []  # those of `limit_threads` that are in force, the innermost last


@cache
def thread_pools() -> ThreadpoolController:
    """The BLAS and OpenMP libraries. Looking for them takes milliseconds, so it is done once."""
    return ThreadpoolController()


@contextmanager
def limit_threads(threads: int, pools: ThreadpoolController | None = None) -> Iterator[None]:
    """`threadpool_limits`, which limits our own threads even where it finds no library, as with Apple's BLAS."""
    with (pools or ThreadpoolController()).limit(limits=threads):
        _limits.append(threads)
        try:
            yield
        finally:
            _limits.pop()


def current_limit() -> int | None:
    """That of the innermost `limit_threads`, if there is one."""
    return next(reversed(_limits), None)


class _Handover:
    """While any fit is inside `own_threads`, BLAS runs on one thread and its former limit is ours to use."""

    lock = Lock()
    fits = 0
    threads = 1
    limiter: Any = None


def _numba_limit() -> int:
    try:
        numba.threading_layer()
    except ValueError:  # no layer has been started, and `get_num_threads` would start one
        return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    return int(numba.get_num_threads())


def _library_limits() -> list[int]:
    """The threads that BLAS and OpenMP may use. Where neither can be asked, those that the environment allows."""
    if _Handover.fits:
        return [_Handover.threads]
    if limits := [pool["num_threads"] for pool in thread_pools().info()]:
        return limits
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return [max(int(outermost), 1)] if outermost.isdecimal() else []


def _allowed() -> int:
    return min([_numba_limit(), *_library_limits(), *_limits[-1:]])


@contextmanager
def own_threads(entries: int | None = None) -> Iterator[None]:
    """For a fit that alternates matrix products with other threaded work: passes over `entries` numbers, or,
    with None, SciPy's own copy of BLAS.

    After a product BLAS's threads spin for milliseconds, which would take the cores from that work.
    """
    if (_allowed() if entries is None else thread_count(entries)) == 1:
        yield
        return
    with _Handover.lock:
        if not _Handover.fits:
            _Handover.threads = _allowed()
            _Handover.limiter = thread_pools().select(user_api="blas").limit(limits=1)
        _Handover.fits += 1
    try:
        yield
    finally:
        with _Handover.lock:
            _Handover.fits -= 1
            if not _Handover.fits:
                _Handover.limiter.restore_original_limits()


def matrix_product(a: Array, b: Array, out: Array) -> None:
    """`out += a @ b.T`. Inside `own_threads` the rows of b are shared out, since BLAS will not do it."""

    def part(start: int, stop: int) -> None:
        out[:, start:stop] += a @ b[start:stop].T

    over_range(part, (), len(b), a.size * len(b) // 8 if _Handover.fits else 0)


def thread_count(entries: int) -> int:
    """Threads for a pass over this many numbers, within the limits set for BLAS, OpenMP and Numba."""
    useful = entries // _ENTRIES_PER_THREAD
    if useful < 2:
        return 1
    return min(useful, _allowed())


def ranges(size: int, parts: int) -> list[tuple[int, int]]:
    """`range(size)` cut into at most `parts` nearly equal (start, stop) pairs."""
    parts = max(min(parts, size), 1)
    return list(pairwise(size * part // parts for part in range(parts + 1)))


def side_by_side(pool: Executor, function: Callable[..., T], calls: Sequence[tuple[Any, ...]]) -> list[T]:
    """`function(*call)` for each call: the first on this thread, the others in the pool."""
    others = [pool.submit(function, *call) for call in calls[1:]]
    return [function(*calls[0]), *(other.result() for other in others)]


def over_range(function: Callable[..., None], arguments: tuple[Any, ...], size: int, entries: int) -> None:
    """Call `function(*arguments, start, stop)` so as to cover `range(size)`, a job that reads `entries`."""
    threads = thread_count(entries)
    if threads == 1:
        function(*arguments, 0, size)
        return
    with ThreadPoolExecutor(threads - 1) as pool:
        side_by_side(pool, function, [(*arguments, *part) for part in ranges(size, threads)])
