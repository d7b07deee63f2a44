"""One benchmark's values on two commits, taken in turns, and the interval of their ratio."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

_TAIL = 0.025  # of the 95% interval, on each side
_FEWEST_BLOCKS = 6  # fewer values cannot hold their median with that confidence
_MOST_BLOCKS = 40
_SECONDS = 0.25  # quick benchmarks get further blocks for this long


class Interval(NamedTuple):
    """A median, and its 95% interval."""

    low: float
    median: float
    high: float


def median_interval(values: list[float]) -> Interval:
    """The interval runs between order statistics, as in the sign test, so it assumes no distribution."""
    ordered, n = sorted(values), len(values)
    outside, tail = 0, 1 + n  # of 2^n equally likely outcomes, those with at most `outside + 1` below the median
    while tail / 2**n <= _TAIL:
        outside += 1
        tail += math.comb(n, outside + 1)
    return Interval(ordered[outside], float(np.median(ordered)), ordered[n - 1 - outside])


@dataclass
class Pairs:
    """`base[i]` and `head[i]` were taken together. A call that failed leaves NaN."""

    base: list[float] = field(default_factory=list)
    head: list[float] = field(default_factory=list)
    rounds: int = 0  # the pairs of fresh processes that gave them
    exact: bool = False  # each side's value repeats, so more calls would add nothing

    def take_round(self, base: Callable[[], float], head: Callable[[], float], timing: bool) -> None:
        """Blocks of four calls, in the order base, head, head, base.

        A steady change of the machine's pace cancels within a block. So does the cost of following the other
        process, which has emptied the caches: each side pays it once.
        """
        self.rounds += 1
        deadline = time.monotonic() + _SECONDS
        for block in range(1, _MOST_BLOCKS + 1):
            a, b, c, d = base(), head(), head(), base()
            self.base.append((a + d) / 2)
            self.head.append((b + c) / 2)
            self.exact = not timing and len(self.base) == 1 and a == d and b == c  # times repeat only by chance
            enough = block >= _FEWEST_BLOCKS and time.monotonic() > deadline
            if enough or self.exact or not math.isfinite(a + b + c + d):
                return

    def ratio(self, floor: float) -> Interval:
        """Of head to base. Values under the floor count as the floor."""
        return median_interval([max(b, floor) / max(a, floor) for a, b in zip(self.base, self.head, strict=True)])
