"""Reading asv's result files. They carry asv's own format version."""

import json
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

_FORMAT = 2
COLUMNS = ["machine", "environment", "commit", "date", "benchmark", "params", "value", "fastest"]


def _load(path: Path) -> dict[str, Any]:
    content = json.loads(path.read_text(encoding="utf-8"))
    if content.get("version") != _FORMAT:
        raise ValueError(f"{path} has asv's format {content.get('version')}, and only format {_FORMAT} can be read.")
    return content


def _combinations(params: list[list[str]]) -> list[str]:
    return [", ".join(combination) for combination in product(*params)]


def read_benchmarks(folder: Path) -> list[tuple[str, str]]:
    """Every (benchmark, parameters) pair that asv discovered, measured or not."""
    listed = _load(folder / "benchmarks.json").items()
    return [(name, params) for name, entry in listed if name != "version" for params in _combinations(entry["params"])]


def read_results(folder: Path) -> pd.DataFrame:
    """A row a value, NaN where it failed or was skipped. `fastest` is the least sample, if those were kept."""
    rows = []
    for path in sorted(folder.glob("*/*.json")):
        if path.name == "machine.json":
            continue
        run = _load(path)
        origin = (path.parent.name, run["env_name"], run["commit_hash"], run["date"])
        for name, stored in run["results"].items():
            entry = dict(zip(run["result_columns"], stored, strict=False))
            combinations = _combinations(entry.get("params") or [])
            values, samples = (entry.get(key) or [None] * len(combinations) for key in ("result", "samples"))
            for params, value, sample in zip(combinations, values, samples, strict=True):
                value = np.nan if value is None else value
                rows.append((*origin, name, params, value, min(sample) if sample else value))
    return pd.DataFrame(rows, columns=COLUMNS)
