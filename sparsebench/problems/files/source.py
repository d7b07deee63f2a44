"""A data file of any format, as a table of cells or as a matrix."""

import lzma
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from sparsebench.problems.files import matrices, workbooks
from sparsebench.problems.files.delimited import open_text, read_delimited
from sparsebench.problems.observations import Observations

_SVMLIGHT = {".svm", ".svmlight", ".libsvm"}
_SVMLIGHT_ROW = re.compile(r"\s*[-+\d.eE]+(\s+(qid|\d+):[-+\d.eE]+)+\s*(#.*)?", re.DOTALL)
_DAMAGED = (EOFError, OSError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


class Source(NamedTuple):
    """A path, and the options that settle how it is read."""

    path: Path
    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    sheet: str | int | None = None

    @property
    def _suffixes(self) -> set[str]:
        return {suffix.lower() for suffix in self.path.suffixes[-2:]}

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Check the options and the size. Any fault in this block becomes a ValueError that names the file."""
        path, limit = self.path, matrices.MAX_BYTES
        if path.stat().st_size > limit and not matrices.is_npy(path):
            raise ValueError(f"{path} is over the limit of {limit / 1e9:g} GB. A .npy file has no limit.")
        if self.decimal not in (None, ".", ","):
            raise ValueError("--decimal is '.' or ','.")
        if self.sheet is not None and not self._suffixes & workbooks.SUFFIXES:
            raise ValueError(f"{path} is no workbook, so it has no --sheet.")
        try:
            yield
        except UnicodeError as error:
            raise ValueError(
                f"{path} is not {self.encoding} text. Give --encoding, such as cp1252 or utf-16."
            ) from error
        except (ValueError, LookupError) as error:
            raise ValueError(f"{path}: {error}") from error
        except _DAMAGED as error:
            raise ValueError(f"{path} cannot be read, and may be damaged: {error}") from error

    @property
    def is_svmlight(self) -> bool:
        """By its suffix, or by its first line: LIBSVM's own files have no suffix."""
        if self._suffixes & {*_SVMLIGHT, *workbooks.SUFFIXES, ".npy", ".npz", ".parquet", ".pq"}:
            return bool(self._suffixes & _SVMLIGHT)
        with open_text(self.path, self.encoding) as text:
            return bool(_SVMLIGHT_ROW.fullmatch(text.readline()))

    def matrix(self, target: str | None, drop: Sequence[str], needs_target: bool) -> Observations | None:
        """None if it is a table. Where no target is needed, named or part of the format, y is all zeros."""
        if matrices.is_npy(self.path):
            return matrices.from_npy(self.path, target, drop, needs_target)
        if ".npz" in self._suffixes:
            return matrices.from_npz(self.path, target or ("y" if needs_target else None), drop)
        return matrices.from_svmlight(self.path, drop) if self.is_svmlight else None

    def table(self, name: str | None, text: Collection[str] = ()) -> pd.DataFrame:
        """Its index holds the row numbers that the user sees. `name` is a column that it should have, and those named
        in `text` are kept as they are spelt."""
        if self._suffixes & workbooks.SUFFIXES:
            return workbooks.read_workbook(self.path, name, self.sheet)
        if self._suffixes & {".parquet", ".pq"}:
            frame = pd.read_parquet(self.path).rename(columns=str)
            return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
        return read_delimited(self.path, name, self.separator, self.decimal, self.encoding, text)
