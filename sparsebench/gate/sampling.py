"""Measuring two commits until every benchmark is decided, or the rounds are used up."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial

from sparsebench.gate.judge import measure_of, verdict
from sparsebench.gate.pairs import Pairs
from sparsebench.gate.process import Process, Side, idlest_core

Say = Callable[[str], None]


@contextmanager
def processes(base: Side, head: Side, say: Say, core: int | None = None) -> Iterator[tuple[Process, Process]]:
    """A fresh process for each commit, with its benchmarks loaded."""
    with closing(Process(base, say, core)) as first, closing(Process(head, say, core)) as second:
        first.benchmarks()
        second.benchmarks()
        yield first, second


def call_once(base: Process, head: Process, names: Collection[str]) -> dict[str, Pairs]:
    """One value of each benchmark on each commit, on two cores; this also compiles. HEAD follows BASE, which
    generates the problems. A benchmark that both commits skip is left out."""
    measured, background = {}, ThreadPoolExecutor(1)
    try:
        for name, before in zip(names, background.map(base.call, names), strict=True):
            after = head.call(name)
            if before is not None or after is not None:
                measured[name] = Pairs([] if before is None else [before], [math.nan if after is None else after])
    finally:
        background.shutdown(wait=False, cancel_futures=True)
    return measured


def sample_until_decided(
    base: Side, head: Side, once: Mapping[str, Pairs], thresholds: Mapping[str, float], rounds: int, say: Say
) -> dict[str, Pairs]:
    """Take rounds of pairs, each in fresh processes on one core. No round is dropped, so none can clear a suspect
    alone."""
    measured = dict(once)
    undecided = [name for name in once if _needs_pairs(name, once[name], thresholds)]
    measured |= {name: Pairs() for name in undecided}
    for number in range(1, rounds + 1):
        if not undecided:
            break
        say(f"Round {number}: {len(undecided)} to decide")
        with processes(base, head, say, idlest_core()) as pair:
            for name in undecided:
                on_base, on_head = (partial(_value, process, name) for process in pair)
                before, after = on_base(), on_head()  # these load the kernels, and do not count
                if math.isfinite(before + after):
                    measured[name].take_round(on_base, on_head, timing=measure_of(name) == "time")
                else:
                    measured[name] = Pairs([before], [after])
        undecided = [name for name in undecided if verdict(name, measured[name], thresholds) == "undecided"]
    return measured


def _needs_pairs(name: str, once: Pairs, thresholds: Mapping[str, float]) -> bool:
    """Every time does. Another measure does if it looks worse, since a solver may be random."""
    first = verdict(name, once, thresholds)
    return first == "undecided" or (measure_of(name) == "time" and first in ("ok", "improved"))


def _value(process: Process, name: str) -> float:
    value = process.call(name)
    return math.nan if value is None else value
