"""Results go to standard output; progress and errors go to standard error."""

import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from functools import wraps
from typing import Any

import typer


class Format(StrEnum):
    """How a table is printed."""

    table = "table"
    csv = "csv"
    json = "json"
    markdown = "markdown"
    latex = "latex"


def with_plain_errors(command: Callable[..., None]) -> Callable[..., None]:
    """Report bad input in one line, with exit status 2."""

    @wraps(command)
    def guarded(**arguments: Any) -> None:
        try:
            command(**arguments)
        except BrokenPipeError:
            raise
        except (ValueError, OSError, MemoryError) as error:
            message = " ".join("".join(c if c.isprintable() else " " for c in str(error)).split())
            typer.echo(f"Error: {message}", err=True)
            raise typer.Exit(2) from error

    return guarded


def print_table(table: Any, form: Format = Format.table, title: str = "") -> None:
    """Print a DataFrame, as wide as COLUMNS or the terminal. Without COLUMNS, a file or a pipe gets every column."""
    from sparsebench.report.tables import export, for_terminal

    if form == Format.table:
        typer.echo(for_terminal(table, title, _width()))
    else:
        typer.echo(export(table, form, title), nl=False)


def print_text(text: str, err: bool = False) -> None:
    """Print a paragraph, as wide as a table."""
    from sparsebench.harness.wording import show
    from sparsebench.report.sheets import fold

    typer.echo("\n".join(fold(show(text), _width() or float("inf"))), err=err)


def _width() -> int | None:
    if sys.stdout.isatty() or os.environ.get("COLUMNS", "").isdecimal():
        return shutil.get_terminal_size().columns
    return None


def _time_left(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 90:
        return f"about {max(round(seconds), 1)} s left"
    return f"about {minutes} min left" if minutes < 60 else f"about {minutes // 60} h {minutes % 60} min left"


@contextmanager
def progress(name: str) -> Iterator[Callable[[int, int], None]]:
    """Yield `update(done, total)`: a bar on a terminal, and otherwise a line every few seconds.

    Both show the time left, at the pace since the first call: what was done by then may be an earlier run's work.
    """
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import BarColumn, MofNCompleteColumn, Progress

    console, printed = Console(stderr=True), -float("inf")
    first: tuple[float, int] | None = None
    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), "{task.fields[left]}")
    # The bar is redrawn between cells only, so that no thread runs beside a timed fit.
    with Progress(*columns, console=console, auto_refresh=False, disable=not console.is_terminal) as bar:
        task = bar.add_task(escape(name), total=None, left="")

        def update(done: int, total: int) -> None:
            nonlocal printed, first
            now = time.monotonic()
            started, done_before = first = first or (now, done)
            if done == total or now - printed > (0.1 if console.is_terminal else 5):
                printed, left = now, ""
                if done_before < done < total:
                    left = _time_left((now - started) / (done - done_before) * (total - done))
                bar.update(task, completed=done, total=total, left=left, refresh=True)
                if not console.is_terminal:
                    typer.echo(f"{name}: {done} of {total}" + (f", {left}" if left else ""), err=True)

        yield update
