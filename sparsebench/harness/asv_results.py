"""Reading asv's result files. They carry asv's own format version."""

import json
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

_FORMAT = 2
COLUMNS = ["machine", "environment", "commit", "date", "benchmark", "params", "version", "value"]


def _load(path: Path) -> dict[str, Any]:
    content = json.loads(path.read_text(encoding="utf-8"))
    if content.get("version") != _FORMAT:
        raise ValueError(f"{path} has asv's format {content.get('version')}, and only format {_FORMAT} can be read.")
    return content


def _combinations(params: list[list[str]]) -> list[str]:
    return [", ".join(combination) for combination in product(*params)]


def read_results(folder: Path) -> pd.DataFrame:
    """A row a value, NaN where it failed or was skipped. Values of different versions do not compare."""
    rows = []
    for path in sorted(folder.glob("*/*.json")):
        if path.name == "machine.json":
            continue
        run = _load(path)
        origin = (path.parent.name, run["env_name"], run["commit_hash"], run["date"])
        for name, stored in run["results"].items():
            entry = dict(zip(run["result_columns"], stored, strict=False))
            combinations = _combinations(entry.get("params") or [])
            for params, value in zip(combinations, entry.get("result") or [None] * len(combinations), strict=True):
                rows.append((*origin, name, params, entry.get("version") or "", np.nan if value is None else value))
    return pd.DataFrame(rows, columns=COLUMNS)
