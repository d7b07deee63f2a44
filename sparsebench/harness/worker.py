"""Calling functions in another Python process, which may crash, hang, print or start processes of its own.

The process is new, so it runs the code that is on disk now. It prints to standard error only, and neither it nor
anything that it started outlives its owner.
"""

import gc
import os
import pickle
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from typing import IO, Any

import cloudpickle

from sparsebench.harness import keeper
from sparsebench.harness.printing import flush_output

_MOST_PAUSE = 600  # seconds of one call that can go uncounted, so that a compiler which hangs is stopped too
_EXIT_SECONDS = 2  # for an idle process to run its exit handlers
_SERVE = f"import sys; sys.path[:] = sys.argv[2:]; del sys.argv[2:]; import {__name__} as w; w.serve(sys.argv.pop())"
_THREAD_VARIABLES = (
    *(f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMEXPR")),
    "VECLIB_MAXIMUM_THREADS",
)


class Lost(Exception):
    """A call ended with its process. The message is the status of a solver that did this."""


class Crashed(Lost):
    """The process died."""

    def __str__(self) -> str:
        return "failed: its process crashed"


class TimedOut(Lost):
    """The call passed its time limit, which is the argument."""

    def __str__(self) -> str:
        return f"timed out: over {self.args[0]:g} s"


def thread_variables(threads: int) -> dict[str, str]:
    """The environment variables that limit a new process's libraries to this many threads."""
    return dict.fromkeys(_THREAD_VARIABLES, str(threads))


def _pack(value: Any) -> tuple[bytes, list[pickle.PickleBuffer]]:
    """Pickled apart from the stream, which a failure would spoil, and without a copy of any array."""
    buffers: list[pickle.PickleBuffer] = []
    return cloudpickle.dumps(value, 5, buffers.append), buffers


def _unpack(packed: tuple[bytes, list[Any]]) -> Any:
    pickled, buffers = packed
    return pickle.loads(pickled, buffers=buffers)


def _send(stream: IO[bytes], message: Any) -> None:
    pickle.dump(message, stream, 5)
    stream.flush()


class _Process:
    """One life of a worker."""

    def __init__(self, folders: Sequence[str], first_import: str, variables: dict[str, str]) -> None:
        python = [sys.executable, "-P"]
        serving = [*python, "-c", _SERVE, first_import, *map(str, sys.path), *folders]
        self._keeper: Any = subprocess.Popen(
            [*python, keeper.__file__, str(os.getpid()), *serving],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | variables,
            start_new_session=True,  # a signal to the owner's group must leave the keeper to clean up
        )
        self._replies: SimpleQueue[tuple[str, Any]] = SimpleQueue()
        Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        with self._keeper.stdout as stream, suppress(Exception):  # the stream can end anywhere
            while True:
                self._replies.put(pickle.load(stream))
        self._replies.put(("ended", None))

    def ask(self, request: Any, timeout: float | None) -> tuple[str, Any]:
        try:
            _send(self._keeper.stdin, request)
        except (OSError, ValueError) as error:
            raise Crashed from error
        left = {"counting": timeout, "paused": _MOST_PAUSE if timeout else None}
        clock = "counting"
        while True:
            start, allowed = time.monotonic(), left[clock]
            try:
                kind, value = self._replies.get(timeout=allowed)
            except Empty:
                raise TimedOut(timeout) from None
            if kind == "ended":
                raise Crashed
            if kind not in left:
                return kind, value
            if allowed is not None:
                left[clock] = max(allowed - (time.monotonic() - start), 0)
            clock = kind

    def end(self, patience: float) -> None:
        if not patience:
            keeper.kill_descendants(self._keeper.pid)
        with suppress(OSError):
            self._keeper.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._keeper.wait(patience)
        while self._keeper.poll() is None:
            keeper.kill_descendants(self._keeper.pid)
            with suppress(subprocess.TimeoutExpired):
                self._keeper.wait(0.1)


class Worker:
    """A process for one call at a time, with this many threads, more folders to import from, and more variables.

    It starts at the first call, and again at the call after one that was `Lost`.
    """

    def __init__(
        self, threads: int, folders: Sequence[str] = (), first_import: str = __name__, **variables: str
    ) -> None:
        self._first_import = first_import
        self._folders, self._variables = folders, thread_variables(threads) | variables
        self._process: _Process | None = None
        self._busy = self._closed = False
        self._lock = Lock()  # another thread may close it during a call

    def start(self) -> _Process:
        """Start the process unless it is running. It imports `first_import` without being waited for."""
        with self._lock:
            if self._closed:
                raise Crashed
            self._process = self._process or _Process(self._folders, self._first_import, self._variables)
            return self._process

    def call(self, function: Callable[..., Any], *arguments: Any, timeout: float | None = None) -> Any:
        """Return or raise what `function(*arguments)` does there, or raise `Crashed` or `TimedOut`."""
        request = _pack((function, arguments))
        process, self._busy = self.start(), True
        try:
            kind, value = process.ask(request, timeout)
            self._busy = False
        except BaseException:
            self._end()
            raise
        if kind == "raised":
            raise _unpack(value)
        return _unpack(value)

    def _end(self) -> None:
        with self._lock:
            if self._process:
                self._process.end(0 if self._busy else _EXIT_SECONDS)
            self._process = None

    def close(self) -> None:
        """End the process for good, with all that it started."""
        self._closed = True
        self._end()


class _Owner:
    """In a worker's process, the way back."""

    stream: IO[bytes]
    lock = Lock()

    @classmethod
    def tell(cls, kind: str, value: Any = None) -> None:
        with cls.lock:
            _send(cls.stream, (kind, value))


def count_time(counting: bool) -> None:
    """From inside a call, stop or restart the clock of its time limit."""
    _Owner.tell("counting" if counting else "paused")


def _answer(request: Any) -> tuple[str, Any]:
    try:
        function, arguments = _unpack(request)
        return "returned", _pack(function(*arguments))
    except Exception as error:
        error.add_note(f"In the worker process:\n{traceback.format_exc()}")
        return "raised", _pack(error)
    finally:
        flush_output()


def _preload(module: str) -> None:
    """Import it, and keep the garbage collector from scanning the libraries' objects as they load and at exit."""
    gc.disable()
    with suppress(ImportError):  # the first call that needs it raises this for the owner
        import_module(module)
    gc.freeze()
    gc.enable()


def serve(first_import: str) -> None:
    """Answer the calls that come on standard input, until it ends."""
    requests, _Owner.stream = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    _preload(first_import)
    with suppress(EOFError, pickle.UnpicklingError, BrokenPipeError):
        while True:
            _Owner.tell(*_answer(pickle.load(requests)))
