"""Delimited text as spreadsheets, R and pandas save it."""

import bz2
import csv
import gzip
import lzma
import zipfile
from collections.abc import Collection
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from sparsebench.problems.files.header import HEAD, find_column, folded, header_row, holds
from sparsebench.problems.files.numbers import GAPS, could_all_be_thousands

_SEPARATORS = ",;\t| "
_SAMPLE = 30_000  # characters from which the separator is found


def open_text(path: Path, encoding: str) -> Any:
    """The file, uncompressed."""
    if path.suffix.lower() == ".zip":
        members = [entry for entry in zipfile.Path(path).iterdir() if entry.is_file()]
        if len(members) != 1:
            raise ValueError(f"the archive must hold one file, not {len(members)}.")
        return members[0].open(encoding=encoding)
    module: Any = {".gz": gzip, ".bz2": bz2, ".xz": lzma}.get(path.suffix.lower())
    return module.open(path, "rt", encoding=encoding) if module else path.open(encoding=encoding)


def _split(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows, and the line on which each ends."""
    reader, rows, ends = csv.reader(lines, delimiter=separator, skipinitialspace=True), [], []
    with suppress(csv.Error):  # with the wrong separator, a wide line is one huge field
        for row in reader:
            rows.append([cell.strip() for cell in row])
            ends.append(reader.line_num)
    return rows, ends


def _separator(lines: list[str], name: str | None) -> str:
    """CleverCSV's choice, among those that make `name` a column if any do."""
    present = [mark for mark in _SEPARATORS if any(mark in line for line in lines)]
    showing = [m for m in present if any(len(row) > 1 and holds(row, name) for row in _split(lines, m)[0])]
    marks = showing or present or [","]
    if len(marks) == 1:
        return marks[0]
    from clevercsv import Detector  # slow to import, and seldom needed

    dialect = Detector().detect("".join(lines)[:_SAMPLE], delimiters=marks)
    return str((dialect and dialect.delimiter) or marks[0])


def read_delimited(
    path: Path, name: str | None, separator: str | None, decimal: str | None, encoding: str, text: Collection[str] = ()
) -> pd.DataFrame:
    """The table, with each row's line number as its index. `name` is a column that it should have, and those named in
    `text` are kept as they are spelt."""
    separator = separator and separator.replace("\\t", "\t")
    if len(separator or ",") != 1:
        raise ValueError("--separator is one character.")
    with open_text(path, encoding) as file:
        lines = list(islice(file, HEAD))
    mark = separator or _separator(lines, name)
    rows, ends = _split(lines, mark)
    header = header_row(rows, name)
    first = next(k for k in range(header + 1, len(rows)) if any(rows[k]))
    names, skipped = rows[header], ends[first - 1]
    unsure = decimal == "," or (mark == ";" and could_all_be_thousands(cell for row in rows[first:] for cell in row))

    def read(dtype: Any) -> pd.DataFrame:
        with open_text(path, encoding) as file:
            for _ in range(skipped):
                file.readline()
            options = {"header": None, "skip_blank_lines": False, "skipinitialspace": True, "low_memory": False}
            return pd.read_csv(file, sep=mark, dtype=dtype, keep_default_na=False, na_values=GAPS, **options)

    frame = read(str if unsure else None)
    frame.index += skipped + 1
    if frame.shape[1] == len(names) + 1:  # R leaves the header without a name for the row names
        names = [*names, ""] if frame.iloc[:, -1].isna().all() else ["", *names]
    names = names if any(names[frame.shape[1] :]) else names[: frame.shape[1]]
    if frame.shape[1] != len(names):
        if name is not None:
            find_column(names, name)
        raise ValueError(f"the header has {len(names)} names, but row {skipped + 1} has {frame.shape[1]} fields.")
    wanted = set(map(folded, text))
    if spelt := [j for j, column in enumerate(names) if folded(column) in wanted and frame[j].dtype.kind != "O"]:
        frame = read(dict.fromkeys(spelt, str)).set_axis(frame.index)
    return frame.dropna(how="all").set_axis(names, axis=1)
