"""What a long fit says on standard error, if it is `verbose`."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

_QUIET_SECONDS = 1.0  # between two lines


@dataclass
class _Reporter:
    owner: str
    started: float
    last_line: float
    passes: int = 0

    def say(self, text: str) -> None:
        self.last_line = time.monotonic()
        passes = f", {self.passes} pass{'es' if self.passes > 1 else ''} over X" if self.passes else ""
        print(f"{self.owner}, {self.last_line - self.started:.1f} s{passes}: {text}", file=sys.stderr, flush=True)


_reporter: ContextVar[_Reporter | None] = ContextVar("reporter", default=None)


@contextmanager
def reporting(owner: str, verbose: bool | int) -> Iterator[None]:
    """If `verbose`, print what this block reports, and when it ends."""
    if not verbose:
        yield
        return
    reporter = _Reporter(owner, time.monotonic(), time.monotonic())
    token = _reporter.set(reporter)
    try:
        yield
        reporter.say("done")
    finally:
        _reporter.reset(token)


def report(text: str) -> None:
    """Say how far the fit is, unless it is not verbose or has just said so."""
    reporter = _reporter.get()
    if reporter and time.monotonic() - reporter.last_line >= _QUIET_SECONDS:
        reporter.say(text)


def count_pass() -> None:
    """Note that X is being read once more. Where it is on disk, that is the cost of a fit."""
    if reporter := _reporter.get():
        reporter.passes += 1
