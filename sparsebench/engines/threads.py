"""Sharing work between threads.

Kernels are serial and release the GIL, and Python threads run them side by side. Numba's own parallel
layers are not used: one aborts when two Python threads call it, and another kills a forked child.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

import numba
from threadpoolctl import ThreadpoolController

T = TypeVar("T")

# Waking a thread costs about as much as reading a quarter of this many numbers.
_ENTRIES_PER_THREAD = 1_000_000


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def thread_count(entries: int) -> int:
    """Threads for a pass over this many numbers, within the limits set for both BLAS and Numba."""
    useful = entries // _ENTRIES_PER_THREAD
    if useful < 2:
        return 1
    return int(min(useful, numba.get_num_threads(), *(pool["num_threads"] for pool in _blas().info())))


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
