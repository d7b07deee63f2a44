"""Keeping what solvers print out of standard output, where the tables go."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout


def flush_output() -> None:
    """Write out what Python and the C library have buffered."""
    for stream in sys.stdout, sys.__stdout__:
        if stream and not stream.closed:
            stream.flush()
    if sys.platform != "win32":
        ctypes.CDLL(None).fflush(None)


@contextmanager
def prints_to_stderr() -> Iterator[None]:
    """Send to standard error what Python, a C library or a subprocess prints."""
    flush_output()
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        flush_output()
        os.dup2(stdout, 1)
        os.close(stdout)
