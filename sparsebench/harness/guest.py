"""What runs inside the solvers' process. `isolation` calls these functions there."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from threading import Lock
from typing import Any

from numba.core import event
from scipy import sparse

from sparsebench.engines.threads import limit_threads, thread_pools
from sparsebench.harness.measure import Row, measure
from sparsebench.harness.solvers import Solver
from sparsebench.harness.sources import IMPORTS, Source, own_code
from sparsebench.harness.spelling import checked
from sparsebench.harness.tasks import Task, problem_task
from sparsebench.harness.worker import count_time
from sparsebench.problems.generator import make_problem

Measurement = Callable[[Solver, Task, int], Row]  # as `measure`, whose last argument is the most repeats
_held: dict[str, Task] = {}  # sent once for all its solvers


class _FreeCompilation(event.Listener):
    """Stops the clock of the time limit while Numba compiles."""

    def __init__(self) -> None:
        self._depth, self._lock, self._pid = 0, Lock(), os.getpid()

    def _change(self, step: int) -> None:
        if os.getpid() != self._pid:  # a solver's forked child
            return
        with self._lock:
            before, self._depth = self._depth, self._depth + step
            if 0 in (before, self._depth):
                count_time(self._depth == 0)

    def on_start(self, event: Any) -> None:
        self._change(1)

    def on_end(self, event: Any) -> None:
        self._change(-1)


def start() -> dict[str, str]:
    """Begin to watch imports and compilation, and say which sparsebench this is."""
    sys.meta_path.insert(0, IMPORTS)
    event.register("numba:compiler_lock", _FreeCompilation())
    return own_code()


def sources() -> dict[str, Source]:
    """The code that the solvers have imported."""
    return IMPORTS.sources()


def _watch(source: Any) -> None:
    """A solver's own package counts as the user's code, even if it is installed."""
    if isinstance(source, str) and (package := source.strip().partition(":")[0].partition(".")[0]) not in sys.modules:
        IMPORTS.watched.add(package)


def check(solver: Solver) -> None:
    """Import and construct the solver, or refuse it."""
    _watch(solver.source)
    checked(solver)


def load(solver: Solver) -> None:
    """Import the solver. Whatever keeps a named one from being made is left for its row to say."""
    if solver.description:
        with suppress(Exception):
            solver.make_example()
    else:
        _watch(solver.source)
        solver.make_example()


def hold(task: Task | None) -> None:
    """Keep the task for `measure_held`, or let it go."""
    _held.clear()
    if task is not None:
        _held["task"] = task


def _measure(solver: Solver, task: Task, threads: int, repeats: int, how: Measurement = measure) -> Row:
    with limit_threads(threads, thread_pools()):  # a library that loads later reads the limit from the environment
        return how(solver, task, repeats)


def measure_held(solver: Solver, threads: int, repeats: int, how: Measurement) -> Row:
    """The solver's row on the task that is held."""
    return _measure(solver, _held["task"], threads, repeats, how)


def warm_up(solver: Solver, threads: int) -> float:
    """Fit a small problem with the held task's kind of X, and return the seconds that Numba compiled for."""
    like, small = _held["task"].X, problem_task(make_problem(60, 400, 3, outcome=_held["task"].outcome), 5)
    assert small.test is not None
    X_test, y_test = small.test

    def convert(X: Any) -> Any:
        return sparse.csr_array(X, dtype=like.dtype) if sparse.issparse(like) else X.astype(like.dtype)

    small = small._replace(X=convert(small.X), test=(convert(X_test), y_test))
    return float(_measure(solver, small, threads, repeats=1).get("compile_seconds", 0))
