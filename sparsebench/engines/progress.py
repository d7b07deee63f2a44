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

    def say(self, text: str) -> None:
        self.last_line = time.monotonic()
        print(f"{self.owner}, {self.last_line - self.started:.1f} s: {text}", file=sys.stderr, flush=True)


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
