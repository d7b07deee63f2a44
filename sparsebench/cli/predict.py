"""`sparsebench predict`."""

from pathlib import Path
from typing import Annotated

import typer

from sparsebench.cli import options


def predict(
    folder: Annotated[Path, typer.Argument(help="Written by `compare FILE --out`.")],
    file: Annotated[Path, typer.Argument(help="New rows, with the model's columns in any order.")],
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = "utf-8-sig",
    sheet: options.Sheet = None,
) -> None:
    """Print a saved model's prediction for each row of a file, as CSV."""
    from sparsebench.harness.saved_model import load_model
    from sparsebench.harness.store import to_csv
    from sparsebench.problems.files.source import Source

    table, notes = load_model(folder).predict(Source(file, separator, decimal, encoding, sheet))
    if notes:
        typer.echo(" ".join(notes), err=True)
    typer.echo(to_csv(table, exact=True), nl=False)
