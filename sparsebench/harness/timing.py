"""Timing a call, with compilation set apart."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from numba.core import event

from sparsebench.common import Matrix

_ENOUGH_SECONDS = 0.25  # of measurement after which a call is not repeated
_TOL_FACTORS = (100, 10, 3, 1, 0.3, 0.1, 0.03, 1e-2, 1e-3, 1e-4, 1e-6)  # each `tol` to try, over the target gap


class Timing(NamedTuple):
    """The median wall time, the time that Numba took to compile or load, and what the call returned."""

    seconds: float
    compile_seconds: float
    result: Any
    samples: Sequence[float] = ()  # the times whose median that is


class TimedInside:
    """A result whose work ran, and was timed, in another interpreter.

    Only our own bridges to other interpreters subclass it, so that no user's solver grades itself.
    """

    seconds_: float


def timed(call: Callable[..., Any], repeats: int = 3, arguments: Callable[[], Sequence[Any]] = tuple) -> Timing:
    """Time `call(*arguments())` up to `repeats` times. A call during which Numba compiled does not count.

    The arguments are made anew for each call, outside the clock.
    """
    samples: list[float] = []
    compiling: list[float] = []
    while len(samples) < repeats and sum(samples) < _ENOUGH_SECONDS:
        before, result = len(compiling), None  # the last result may keep its arguments in memory
        result, seconds = _clock(partial(call, *arguments()), compiling.append)
        if isinstance(result, TimedInside):
            samples.append(result.seconds_)
        elif len(compiling) == before:
            samples.append(seconds)
        elif before:  # it compiles every time
            samples.append(seconds - compiling[-1])
    return Timing(median(samples), sum(compiling), result, samples)


def _clock(call: Callable[[], Any], on_compile: Callable[[float], None]) -> tuple[Any, float]:
    with event.install_timer("numba:compiler_lock", on_compile):
        start = time.perf_counter()
        result = call()
        return result, time.perf_counter() - start


def timed_to_gap(
    solve: Callable[..., Any],
    gap_of: Callable[[Any], float],
    target: float,
    repeats: int = 3,
    arguments: Callable[[], Sequence[Any]] = tuple,
) -> tuple[Timing, float]:
    """Time `solve(tol, *arguments())` at the loosest `tol` that reaches a gap of `target`, and give that gap.

    Each library means something else by `tol`, so the gap is recomputed.
    """
    compiling = 0.0
    for factor in _TOL_FACTORS:
        solve_to_tol = partial(solve, factor * target)
        timing = timed(solve_to_tol, 1, arguments)
        compiling, gap = compiling + timing.compile_seconds, gap_of(timing.result)
        if gap <= target:
            break
    if repeats > 1 and timing.seconds < _ENOUGH_SECONDS:
        timing = timed(solve_to_tol, repeats, arguments)
    return timing._replace(compile_seconds=compiling), gap


def pass_seconds(X: Matrix) -> float:
    """The time of one product `X @ w`: the floor for any method that reads X."""
    w = np.ones(X.shape[1], X.dtype)
    return timed(lambda: X @ w, repeats=15).seconds
