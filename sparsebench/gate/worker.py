"""`python worker.py FOLDER`: runs the benchmarks of `FOLDER/gate.py`, one call for each line of input.

It runs in asv's environment, beside whichever commit is measured, so it imports nothing of sparsebench.
Its first line of output gives each benchmark's time limit by name. Each later one answers a name.
"""

import json
import os
import sys
import traceback
import tracemalloc
from functools import cache
from itertools import product
from queue import SimpleQueue
from random import Random
from threading import Thread
from typing import Any, NamedTuple

from asv_runner.benchmarks.mark import SkipNotImplemented
from asv_runner.discovery import disc_benchmarks, get_benchmark_from_name, update_sys_path

_ONE_CALL = {"repeat": 1, "number": 1, "min_run_count": 1, "warmup_time": 0}
_padding: list[bytearray] = []
_random = Random()  # a benchmark may seed the shared one


class _Listed(NamedTuple):
    identifier: str  # asv's: the benchmark, and the position of its parameters
    timeout: float | None


def _discover(folder: str) -> dict[str, _Listed]:
    """By the names that asv matches `--bench` against."""
    update_sys_path(folder)
    listed = {}
    for benchmark in disc_benchmarks(f"{os.path.basename(folder)}.gate"):
        for position, parameters in enumerate(product(*benchmark.params)):
            name = f"{benchmark.name}({', '.join(parameters)})" if parameters else benchmark.name
            listed[name] = _Listed(f"{benchmark.name}-{position}", benchmark.timeout)
    return listed


@cache
def _load(folder: str, identifier: str) -> Any:
    benchmark = get_benchmark_from_name(folder, identifier, _ONE_CALL)
    benchmark.set_cache(benchmark.do_setup_cache())
    return benchmark


def _shuffle_heap() -> None:
    """Move where the next arrays will lie. That alone can change a fit's time by a fifth, and a process would
    otherwise keep one layout for all its calls. See Curtsinger and Berger, "Stabilizer", 2013."""
    _padding[:] = [bytearray(int(2 ** _random.uniform(9, 18))) for _ in range(30)]


def _call(benchmark: Any) -> float | None:
    """The value, or None if the benchmark skips this commit."""
    _shuffle_heap()
    if benchmark.do_setup():
        return None
    benchmark._redo_setup_next = False
    try:
        result = benchmark.do_run()
    except SkipNotImplemented:
        return None
    finally:
        benchmark.do_teardown()
        tracemalloc.stop()  # a benchmark may leave it on, since `asv run` gives each its own process
    return float(result["samples"][0] if benchmark.type == "time" else result)


def _listen(names: SimpleQueue[str]) -> None:
    """The input ends when the gate does, however it ends. So does this process, even in a fit that hangs."""
    for line in open(os.dup(0), encoding="utf-8"):  # noqa: SIM115
        names.put(json.loads(line))
    os._exit(0)


def _serve(folder: str) -> None:
    names: SimpleQueue[str] = SimpleQueue()
    Thread(target=_listen, args=[names], daemon=True).start()
    with open(os.dup(1), "w", encoding="utf-8", buffering=1) as answers:
        os.dup2(2, 1)  # whatever a benchmark prints stays out of the answers
        listed = _discover(folder)
        print(json.dumps({name: entry.timeout for name, entry in listed.items()}), file=answers)
        while True:
            name = names.get()
            try:
                answer: Any = {"value": _call(_load(folder, listed[name].identifier)) if name in listed else None}
            except Exception:
                answer = {"error": traceback.format_exc()}
            print(json.dumps(answer), file=answers)


if __name__ == "__main__":
    _serve(sys.argv[1])
