"""`sparsebench check`."""

from typing import Annotated

import typer

from sparsebench.cli.output import Format, print_table

_OUTCOMES = ("No regression.", "Regression: see the top of the table.", "Not everything could be measured.")


def check(
    base: Annotated[str, typer.Argument(help="The commit to compare with.")],
    head: Annotated[str, typer.Argument(help="The commit under test.")] = "HEAD",
    bench: Annotated[str, typer.Option("--bench", "-b", help="Only benchmarks that match this expression.")] = "",
    form: Annotated[Format, typer.Option("--format")] = Format.table,
) -> None:
    """Fail if HEAD is slower, less accurate, takes more iterations or needs more memory than BASE."""
    from sparsebench.gate.check import check_commits
    from sparsebench.gate.judge import exit_status

    table = check_commits(base, head, bench, lambda message: typer.echo(message, err=True))
    if table.empty:
        raise ValueError(f"Nothing was measured: no benchmark of the gate matches {bench!r}.")
    print_table(table, form)
    typer.echo(_OUTCOMES[exit_status(table)], err=True)
    raise typer.Exit(exit_status(table))
