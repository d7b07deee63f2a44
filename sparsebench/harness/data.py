"""A user's data, as a cell carries it: known by its digest, and read once in each process."""

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import joblib

from sparsebench.common import Matrix
from sparsebench.harness.sources import file_digest
from sparsebench.problems.files.matrices import is_npy
from sparsebench.problems.files.source import Source
from sparsebench.problems.loading import load_design, read_observations
from sparsebench.problems.observations import Observations


@dataclass(frozen=True)
class Data:
    """X and y, or with `design_only` X alone, from a file or from memory."""

    digest: str
    design_only: bool
    options: tuple[tuple[str, Any], ...] = ()  # of `load_file`, and a `group` or a `time`
    content: Any = field(default=None, compare=False)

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
    def in_memory(cls, content: Observations | Matrix) -> "Data":
        """Data, or a design."""
        return cls(joblib.hash(content), not isinstance(content, Observations), content=content)

    @property
    def identity(self) -> list[Any]:
        """All that a cell's key needs."""
        return [self.digest, self.design_only, self.options]

    def load(self) -> Any:
        """The `Observations`, or the design's X."""
        return _read(self) if self.content is None else self.content


def _digest(options: dict[str, Any]) -> str:
    """Of the file, and of y's if it has one of its own."""
    has_target_file = is_npy(options["path"]) and is_npy(options.get("target"))
    return file_digest(options["path"]) + (file_digest(options["target"]) if has_target_file else "")


@lru_cache(maxsize=1)
def _read(data: Data) -> Any:
    options = dict(data.options)
    content = load_design(**options) if data.design_only else _observations(**options)
    if _digest(options) != data.digest:
        raise ValueError(f"{options['path']} changed during the run, or differs on a worker. Run the study again.")
    return content


def _observations(path: str, target: Any = None, **options: Any) -> Observations:
    source = Source(Path(path), **{name: options.pop(name) for name in Source._fields if name in options})
    return read_observations(source, target, **options)
