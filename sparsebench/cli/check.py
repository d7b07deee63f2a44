"""`sparsebench check` and `sparsebench init`."""

from typing import Annotated

import typer

from sparsebench.cli.output import Format, print_table

_MESSAGE_BY_EXIT_STATUS = (
    "No regression.",
    "Regression: see the top of the table.",
    "Not everything could be measured.",
    "Undecided: an interval at the top of the table holds its threshold. More --rounds may settle it.",
)


def _say(message: str) -> None:
    typer.echo(message, err=True)


def check(
    base: Annotated[str, typer.Argument(help="The commit to compare with.")],
    head: Annotated[str, typer.Argument(help="The commit under test.")] = "HEAD",
    bench: Annotated[str, typer.Option("--bench", "-b", help="Only benchmarks that match this expression.")] = "",
    rounds: Annotated[int, typer.Option(min=3, help="The most rounds that an undecided benchmark gets.")] = 20,
    form: Annotated[Format, typer.Option("--format")] = Format.table,
) -> None:
    """Fail if HEAD is slower, less accurate, takes more iterations or needs more memory than BASE.

    The exit status is 3 if nothing is worse for certain, but a benchmark is undecided.
    """
    from sparsebench.gate.check import check_commits
    from sparsebench.gate.judge import exit_status

    table = check_commits(base, head, bench, rounds, _say)
    if table.empty:
        raise ValueError(f"Nothing was measured: no benchmark of the gate matches {bench!r}.")
    print_table(table, form)
    _say(_MESSAGE_BY_EXIT_STATUS[exit_status(table)])
    raise typer.Exit(exit_status(table))


def init(
    solver: Annotated[str, typer.Argument(metavar="MODULE:CLASS", help='Your regressor, or "module:Class(k=5)".')],
) -> None:
    """Put the regressor in your own repository under asv and the gate. No file is overwritten."""
    from sparsebench.gate.init import initialise

    initialise(solver, _say)
