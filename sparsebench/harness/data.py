"""A user's data, as a cell carries it: known by its digest, and read once in each process."""

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import joblib

from sparsebench.common import Array, Matrix
from sparsebench.harness.sources import file_digest
from sparsebench.problems.files import is_npy, load_design, load_file


@dataclass(frozen=True)
class Data:
    """X and y, or with `design_only` X alone, from a file or from memory."""

    digest: str
    design_only: bool
    options: tuple[tuple[str, Any], ...] = ()  # of `load_file`
    arrays: Any = field(default=None, compare=False)

    @classmethod
    def from_file(cls, options: dict[str, Any], folder: str, design_only: bool = False) -> "Data":
        """`options` are those of `load_file`, with the paths taken from `folder`."""
        options = options | {"path": str(Path(folder, options["path"]))}
        if is_npy(options["path"]) and is_npy(options.get("target")):
            options["target"] = str(Path(folder, options["target"]))
        for key in {"drop", "keep"} & set(options):
            options[key] = (options[key],) if isinstance(options[key], str) else tuple(options[key])
        return cls(_digest(options), design_only, tuple(sorted(options.items())))

    @classmethod
    def from_arrays(cls, X: Matrix, y: Array | None = None) -> "Data":
        """Data that is in memory."""
        return cls(joblib.hash((X, y)), y is None, arrays=(X, y))

    @property
    def identity(self) -> list[Any]:
        """All that a cell's key needs."""
        return [self.digest, self.design_only, self.options]

    def load(self) -> tuple[Matrix, Any]:
        """X, and y or None."""
        return self.arrays or _read(self)


def _digest(options: dict[str, Any]) -> str:
    """Of the file, and of y's if it has one of its own."""
    has_target_file = is_npy(options["path"]) and is_npy(options.get("target"))
    return file_digest(options["path"]) + (file_digest(options["target"]) if has_target_file else "")


@lru_cache(maxsize=1)
def _read(data: Data) -> tuple[Matrix, Any]:
    options = dict(data.options)
    arrays = (load_design(**options), None) if data.design_only else load_file(**options)[:2]
    if _digest(options) != data.digest:
        raise ValueError(f"{options['path']} changed during the run, or differs on a worker. Run the study again.")
    return arrays
