"""A child interpreter that takes jobs from a pipe, and leaves when the pipe closes, as it does when we die.

A job is a series of named arrays. Each is a line "name type length" and then its little-endian bytes, and the line
"run TASK" ends the job. An answer is lines of "sparsebench: name text", the last of them named "end". Whatever else
the child prints is kept only to explain its death.
"""

import atexit
import os
import subprocess
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from threading import Lock

import numpy as np
from numpy.typing import ArrayLike

from sparsebench.harness.bridge.installs import Install
from sparsebench.harness.worker import thread_variables

_MARK = "sparsebench: "


class Server:
    """A running interpreter, with its package loaded and warmed up."""

    def __init__(self, command: list[str], threads: int) -> None:
        variables = os.environ | thread_variables(threads)
        variables["LANGUAGE"] = "en"  # glmnet tells of non-convergence by the words of a warning
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=variables
        )
        assert self.process.stdin and self.process.stdout
        self._jobs, self._answers, self._lock = self.process.stdin, self.process.stdout, Lock()

    def ask(self, task: str, arrays: Mapping[str, ArrayLike]) -> dict[str, str]:
        """Run a job. Matrices are sent column by column."""
        with self._lock:
            try:
                with suppress(BrokenPipeError):  # it has died, and its last words say why
                    self._send(task, arrays)
                answer = self._receive()
            except BaseException:  # half a job, or an answer that nobody read, would spoil the next
                self.close()
                raise
        if "error" in answer:
            raise RuntimeError(answer["error"])
        return answer

    def _send(self, task: str, arrays: Mapping[str, ArrayLike]) -> None:
        for name, values in arrays.items():
            array = np.asarray(values)
            kind, dtype = ("integer", "<i4") if array.dtype.kind in "bi" else ("double", "<f8")
            self._jobs.write(f"{name} {kind} {array.size}\n".encode())
            self._jobs.write(array.astype(dtype, copy=False).ravel("F").data)
        self._jobs.write(f"run {task}\n".encode())
        self._jobs.flush()

    def _receive(self) -> dict[str, str]:
        answer: dict[str, str] = {}
        last_words: deque[str] = deque(maxlen=3)
        for raw in self._answers:
            other, marked, rest = raw.decode(errors="replace").partition(_MARK)
            name, _, text = rest.strip().partition(" ")
            if not marked:
                last_words.append(other.strip())
            elif name == "end":
                return answer
            else:
                answer[name] = text
        raise ChildProcessError(f"its process ended with status {self.process.wait()}. {' '.join(last_words)}".strip())

    def close(self) -> None:
        """End the interpreter. One that is idle is left to tidy up after itself."""
        with suppress(OSError):
            self._jobs.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(timeout=1)
        self.process.kill()
        self.process.wait()
        self._answers.close()


# By process too, since a forked child must not talk on its parent's pipes.
_running: dict[tuple[int, int, tuple[str, ...]], Server] = {}
_starting = Lock()


def server_for(install: Install, threads: int) -> Server:
    """The package's server, started on first use. ModuleNotFoundError says how to install what is absent."""
    command = install.command()
    if not command:
        raise _absent(install)
    key = (os.getpid(), threads, tuple(command))
    with _starting:
        if key not in _running or _running[key].process.poll() is not None:
            _running[key] = _start(install, command, threads)
        return _running[key]


def _absent(install: Install) -> ModuleNotFoundError:
    return ModuleNotFoundError(f"{install.name} is not installed: {install.how_to_install}")


def _start(install: Install, command: list[str], threads: int) -> Server:
    server = Server(command, threads)
    version = server.ask("version", {}).get("version")
    if version in install.versions():
        return server
    server.close()
    if not version:
        raise _absent(install)
    raise ModuleNotFoundError(
        f"{install.name} {version} is where its version cannot be read: {install.how_to_point_at}"
    )


@atexit.register
def close_servers() -> None:
    """End the interpreters that this process started."""
    for key in [key for key in _running if key[0] == os.getpid()]:
        _running.pop(key).close()
