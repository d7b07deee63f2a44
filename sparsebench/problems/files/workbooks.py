"""A table on a sheet of a workbook."""

from pathlib import Path

import pandas as pd

from sparsebench.problems.files.header import HEAD, find_column, header_row, holds
from sparsebench.problems.files.numbers import GAPS, as_text

SUFFIXES = {".xls", ".xlsx", ".xlsm", ".xlsb", ".ods"}


def read_workbook(path: Path, name: str | None, sheet: str | int | None) -> pd.DataFrame:
    """The table, with each row's number as its index. Without a `sheet`, only one may have the column `name`."""
    from python_calamine import CalamineError

    try:
        with pd.ExcelFile(path, engine="calamine") as book:
            titles = [str(title) for title in book.sheet_names]
            chosen = titles if sheet is None else [_title(titles, str(sheet))]
            options = {"header": None, "dtype": object, "keep_default_na": False, "na_values": GAPS}
            sheets = {title: cells for title, cells in pd.read_excel(book, chosen, **options).items() if cells.size}
    except CalamineError as error:
        raise ValueError(f"it cannot be read as a workbook: {error}") from error
    heads = {title: _head(cells) for title, cells in sheets.items()}
    fitting = [title for title, rows in heads.items() if any(holds(row, name) for row in rows)] or list(sheets)
    if len(fitting) > 1:
        raise ValueError(f"give --sheet, since the table could be on any of {', '.join(map(repr, fitting))}.")
    rows = heads[fitting[0]] if fitting else []
    header = header_row(rows, name)
    cells = sheets[fitting[0]].iloc[header + 1 :].dropna(how="all").infer_objects()
    return cells.set_axis(rows[header], axis=1).set_axis(cells.index + 1)


def _title(titles: list[str], wanted: str) -> str:
    """A number counts from 1, unless it is a sheet's name."""
    if wanted not in titles and wanted.isdecimal() and 1 <= int(wanted) <= len(titles):
        return titles[int(wanted) - 1]
    return titles[find_column(titles, wanted, "sheet")]


def _head(cells: pd.DataFrame) -> list[list[str]]:
    return [as_text(row).fillna("").tolist() for _, row in cells.head(HEAD).iterrows()]
