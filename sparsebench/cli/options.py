"""The options of every command that reads a data file."""

from typing import Annotated

import typer

Separator = Annotated[str | None, typer.Option(help="File: the character between fields.")]
Decimal = Annotated[str | None, typer.Option(help="File: the decimal mark, '.' or ','.")]
Encoding = Annotated[str, typer.Option(help="File: its text encoding.")]
Sheet = Annotated[str | None, typer.Option(help="File: a workbook's sheet, by its name or its number from 1.")]
