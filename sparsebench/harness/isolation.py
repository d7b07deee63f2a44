"""Measuring several solvers on one task, with those that could crash or hang in a process of their own."""

import atexit
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, ClassVar

from scipy import sparse

from sparsebench.engines.threads import current_limit
from sparsebench.harness import guest
from sparsebench.harness.head_start import module_folders, solvers_worker
from sparsebench.harness.measure import Row, describe, label, measure
from sparsebench.harness.solvers import Solver
from sparsebench.harness.sources import USER_CODE, Source, check_same, own_code
from sparsebench.harness.spelling import checked, resolve_solvers
from sparsebench.harness.tasks import Task
from sparsebench.harness.worker import Lost

# The least time allowed for an import, and for a warm-up. Numba's compilation comes on top; this is for other kinds.
WARM_UP_SECONDS = 20


class _Unusable(Solver):
    """One whose import or constructor crashed or hung. Its description is its status."""


def is_foreign(solver: Solver) -> bool:
    """Whether it is anything but a named solver of ours or of scikit-learn's."""
    return not (solver.description and (solver.ours or str(solver.source).startswith("sklearn.")))


def _repeats(task: Task) -> int:
    """How often a quick fit is timed. On data the folds are the repeats."""
    return 1 if "fold" in task.labels else 3


def _allowance(timeout: float | None) -> float | None:
    return None if timeout is None else max(timeout, WARM_UP_SECONDS)


class SolverProcess:
    """The process in which solvers run apart, and what it has been given since it last started."""

    takes: ClassVar[Callable[[Solver], bool] | None] = None  # the solvers that run here even with no time limit
    _shared: ClassVar["SolverProcess | None"] = None

    def __init__(self, threads: int, folders: tuple[str, ...]) -> None:
        self._threads, self._folders = threads, folders
        self._worker = solvers_worker(threads, folders)
        self._left_cold: set[str] = set()  # solvers whose warm-up crashed or hung, and is not tried again
        self._forget()

    def _forget(self) -> None:
        self._started = self._holds_task = False
        self._loaded: set[str] = set()
        self._warm: set[tuple[Any, ...]] = set()

    @classmethod
    def shared(cls, folder: str | None = None) -> "SolverProcess":
        """The one in use, or a new one unless that has the current thread limit and imports from this folder."""
        threads, folders = current_limit() or 1, module_folders(folder)
        if cls._shared is None or (cls._shared._threads, cls._shared._folders) != (threads, folders):
            cls.stop()
            cls._shared = cls(threads, folders)
        return cls._shared

    @classmethod
    def stop(cls) -> None:
        """End the one in use. The next imports everything anew."""
        if cls._shared:
            cls._shared._worker.close()
        cls._shared = None

    def call(self, function: Callable[..., Any], *arguments: Any, timeout: float | None = None) -> Any:
        """As `Worker.call`. The time limit does not cover starting the process."""
        try:
            if not self._started:
                check_same(own_code(), self._worker.call(guest.start))
                self._started = True
            return self._worker.call(function, *arguments, timeout=timeout)
        except (Lost, KeyboardInterrupt):
            self._forget()
            raise

    def sources(self) -> dict[str, Source]:
        """By module, the code that solvers have imported."""
        return self.call(guest.sources) if self._started else {}

    def release_task(self) -> None:
        """Free the memory of the task that was measured on, before another is."""
        if self._holds_task:
            self._holds_task = False
            with suppress(Lost):
                self.call(guest.hold, None)

    def _load(self, solver: Solver, task: Task, timeout: float | None) -> str:
        """Send the task and import the solver. Return what went wrong with the latter."""
        if not self._holds_task:
            self.call(guest.hold, task)
            self._holds_task = True
        if solver.name not in self._loaded:
            try:
                self.call(guest.load, solver, timeout=_allowance(timeout))
            except Lost:
                raise
            except Exception as error:
                return describe(error)
            self._loaded.add(solver.name)
        return ""

    def _warm_up(self, solver: Solver, task: Task, timeout: float) -> float:
        """Fit a small problem, once. Return the seconds that Numba compiled for."""
        kind = solver.name, sparse.issparse(task.X), task.X.dtype
        if kind in self._warm or solver.name in self._left_cold:
            return 0.0
        self._warm.add(kind)
        try:
            return float(self.call(guest.warm_up, solver, self._threads, timeout=_allowance(timeout)))
        except Lost:  # the small problem may be the cause, so the real one is still tried
            self._left_cold.add(solver.name)
            self._load(solver, task, timeout)
            return 0.0

    def measure(
        self, solver: Solver, task: Task, timeout: float | None, code: Mapping[str, str] | None, how: guest.Measurement
    ) -> Row:
        """The solver's row, as in `measure_all`."""
        try:
            if fault := self._load(solver, task, timeout):
                if code is not None:  # the command could import it, so this machine or a later edit is the cause
                    raise ValueError(f"A worker cannot load the solver {solver.name}: {fault}")
                return label(solver, task, f"failed: {fault}")
            compiling = self._warm_up(solver, task, timeout) if timeout else 0.0
            row: Row = self.call(
                guest.measure_held, solver, self._threads, 1 if timeout else _repeats(task), how, timeout=timeout
            )
            if "compile_seconds" in row:
                row["compile_seconds"] += compiling
            return row if code is None or solver.description else row | self._check_code(code)
        except Lost as error:
            return label(solver, task, str(error))

    def _check_code(self, code: Mapping[str, str]) -> Row:
        sources = self.sources()
        known = {name: source.digest for name, source in sources.items() if name in code}
        check_same({name: code[name] for name in known}, known)
        return {USER_CODE: sources}


atexit.register(SolverProcess.stop)


@contextmanager
def isolating(takes: Callable[[Solver], bool] | None) -> Iterator[None]:
    """Run these solvers apart even with no time limit, and at the end stop their process."""
    SolverProcess.takes = takes
    try:
        yield
    finally:
        SolverProcess.takes = None
        SolverProcess.stop()


def checked_apart(solver: Solver, timeout: float | None, folder: str | None = None) -> Solver:
    """As `checked`, with a user's modules imported in the solvers' process, and never in this one."""
    if solver.description:
        return checked(solver)
    try:
        SolverProcess.shared(folder).call(guest.check, solver, timeout=_allowance(timeout))
    except Lost as error:
        return _Unusable(solver.name, solver.source, str(error))
    return solver


def resolve_apart(given: Any, timeout: float | None, folder: str | None = None) -> list[Solver]:
    """`resolve_solvers`, with each one `checked_apart`."""
    return resolve_solvers(given, partial(checked_apart, timeout=timeout, folder=folder))


def code_of(solvers: Sequence[Solver], timeout: float | None, folder: str) -> dict[str, str]:
    """By module, a digest or a version of all that the user's solvers among these import."""
    process = SolverProcess.shared(folder)
    for solver in solvers:
        if not solver.description:  # imported already, unless a later one ended the process
            with suppress(Lost):
                process.call(guest.load, solver, timeout=_allowance(timeout))
    return {name: source.digest for name, source in process.sources().items()}


def measure_all(
    solvers: Sequence[Solver],
    task: Task,
    timeout: float | None = None,
    folder: str | None = None,
    code: Mapping[str, str] | None = None,
    how: guest.Measurement = measure,
) -> list[Row]:
    """A row for each solver. One that runs apart, and crashes or passes the `timeout`, gets that as its status.

    With a `timeout` all run apart, and each first fits a small problem outside the limit. Modules are also looked
    for in `folder`. If they are not those that `code_of` gave as `code`, a ValueError is raised.
    """
    process, takes = SolverProcess.shared(folder), SolverProcess.takes

    def row(solver: Solver) -> Row:
        if isinstance(solver, _Unusable):
            return label(solver, task, solver.description)
        try:
            solver = task.tell(solver)
        except LookupError as error:
            return label(solver, task, f"skipped: {error}")
        except (ArithmeticError, ValueError, TypeError) as error:
            return label(solver, task, f"failed: {describe(error)}")
        if timeout or (takes and takes(solver)):
            return process.measure(solver, task, timeout, code, how)
        return how(solver, task, _repeats(task))

    try:
        return [row(solver) | ({"oracle": 1} if solver.told_truth else {}) for solver in solvers]
    finally:
        process.release_task()
