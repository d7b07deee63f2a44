"""A live process that runs a suite's benchmarks on one commit."""

import json
import math
import os
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Timer
from typing import Any

import psutil

from sparsebench.gate.installation import Installation
from sparsebench.harness.keeper import kill_descendants

# glibc adapts to a process's history when it hands memory back, and the page faults that follow can slow
# the same code by a quarter. These fix its thresholds.
_STEADY_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**30)}
_SECONDS_TO_LOAD = 300
_DEFAULT_TIMEOUT = 60  # asv's


@dataclass(frozen=True)
class Side:
    """One of the two commits, with the suite to run on it."""

    name: str  # "base" or "head"
    installation: Installation
    suite: Path
    scratch: Path


class Process:
    """A benchmark that crashes or hangs ends the process, and the next call starts another."""

    def __init__(self, side: Side, say: Callable[[str], None], core: int | None = None) -> None:
        self._side, self._say, self._core = side, say, core
        self._log = side.scratch / f"{side.name}.log"
        self._start()

    def _start(self) -> None:
        side = self._side
        variables = {"SPARSEBENCH_PROBLEMS": str(side.scratch), "SPARSEBENCH_SIDE": side.name}
        with self._log.open("wb") as log:
            self._child: Any = subprocess.Popen(
                [side.installation.python, "-P", Path(__file__).with_name("worker.py"), side.suite],
                cwd=side.scratch,
                env=os.environ | {"PYTHONPATH": ""} | side.installation.variables | variables | _STEADY_ALLOCATOR,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
            )
        self._timeouts: dict[str, float | None] | None = None

    def benchmarks(self) -> dict[str, float | None]:
        """The time limit of each, by name. It waits until they are loaded."""
        if self._timeouts is None:
            try:
                self._timeouts = self._answer(_SECONDS_TO_LOAD)
            except ChildProcessError as error:
                self._say(str(error))
                raise ValueError(f"The benchmarks do not load on {self._side.name.upper()}; see above.") from error
            if self._core is not None:
                psutil.Process(self._child.pid).cpu_affinity([self._core])
        return self._timeouts

    def call(self, name: str) -> float | None:
        """One value: None if the benchmark skips this commit, and NaN if it fails."""
        timeout = self.benchmarks().get(name) or _DEFAULT_TIMEOUT
        with suppress(BrokenPipeError):  # it has died, and so gives no answer
            self._child.stdin.write(f"{json.dumps(name)}\n".encode())
        try:
            answer = self._answer(timeout)
        except ChildProcessError as error:
            answer = {"error": str(error)}
            self.close()
            self._start()
        if "error" in answer:
            self._say(f"{name} failed on {self._side.name.upper()}:\n{answer['error']}")
            return math.nan
        return answer["value"]

    def _answer(self, timeout: float) -> Any:
        alarm, deadline = Timer(timeout, self._kill), time.monotonic() + timeout
        alarm.start()
        try:
            line = self._child.stdout.readline()
        finally:
            alarm.cancel()
        if line:
            return json.loads(line)
        late = time.monotonic() >= deadline
        cause = f"It took over {timeout:g} s." if late else f"Its process ended with status {self._child.wait()}."
        raise ChildProcessError(f"{self._log.read_text(encoding='utf-8', errors='replace')[-2000:]}{cause}")

    def _kill(self) -> None:
        kill_descendants(self._child.pid)
        self._child.kill()

    def close(self) -> None:
        """End the process, and any that it started."""
        with self._child:
            if self._child.poll() is None:
                self._kill()


def idlest_core() -> int | None:
    """The least busy core that this process may use. None on macOS, which cannot pin."""
    if not hasattr(psutil.Process, "cpu_affinity"):
        return None
    load = dict(enumerate(psutil.cpu_percent(0.1, percpu=True)))
    return min(psutil.Process().cpu_affinity() or [0], key=lambda core: load.get(core, 0))
