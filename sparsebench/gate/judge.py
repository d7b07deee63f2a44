"""Judging one commit's values against another's."""

import math
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path

import pandas as pd

from sparsebench.common import check_choice

# The largest ratio of HEAD to BASE that passes.
THRESHOLDS = {"time": 1.25, "error": 1.1, "iterations": 1.1, "memory": 1.2}
# Values under these count as these, so that a change in next to nothing raises no alarm.
_FLOORS = {"time": 1e-4, "error": 1e-12, "iterations": 1.0, "memory": 100_000.0}
_WORDS = {".time_": "time", "_error": "error", "_n_iter": "iterations", "_bytes": "memory"}
_WORST_FIRST = ["failed", "vanished", "regression", "no baseline", "ok", "improved", "new"]


def read_thresholds(pyproject: Path) -> dict[str, float]:
    """The defaults, overridden by the file's `[tool.sparsebench.gate]` table."""
    settings = tomllib.loads(pyproject.read_text(encoding="utf-8")) if pyproject.exists() else {}
    given = settings.get("tool", {}).get("sparsebench", {}).get("gate", {})
    for name, value in given.items():
        check_choice("key in [tool.sparsebench.gate]", name, THRESHOLDS)
        if type(value) not in (int, float) or not value >= 1:
            raise ValueError(f"The gate's {name} threshold must be a ratio of at least 1, got {value!r}.")
    return THRESHOLDS | given


def measure_of(benchmark: str) -> str:
    """Which threshold applies, from the name of the benchmark's method."""
    for word, measure in _WORDS.items():
        if word in benchmark.partition("(")[0]:
            return measure
    raise ValueError(f"The gate cannot tell what {benchmark} measures: its name must hold one of {list(_WORDS)}.")


def judge(
    base: Mapping[str, float], head: Mapping[str, float], at_head: Collection[str], thresholds: Mapping[str, float]
) -> pd.DataFrame:
    """A row a benchmark, worst first. `at_head` names those in HEAD's own suite; a failed value is NaN."""
    rows = []
    for name in {*base, *at_head}:
        measure = measure_of(name)
        before, after, ratio = base.get(name, math.nan), head.get(name, math.nan), math.nan
        if name not in at_head:
            verdict = "vanished"
        elif name not in base:
            verdict = "failed" if name in head and not math.isfinite(after) else "new"
        elif not math.isfinite(after):
            verdict = "failed"
        elif not math.isfinite(before):
            verdict = "no baseline"
        else:
            ratio, limit = max(after, _FLOORS[measure]) / max(before, _FLOORS[measure]), thresholds[measure]
            verdict = "regression" if ratio > limit else "improved" if ratio < 1 / limit else "ok"
        rows.append((verdict, name, measure, before, after, ratio, thresholds[measure]))
    rows.sort(key=lambda row: (_WORST_FIRST.index(row[0]), 0 if math.isnan(row[5]) else -row[5], row[1]))
    return pd.DataFrame(rows, columns=["verdict", "benchmark", "measure", "base", "head", "ratio", "threshold"])


def exit_status(table: pd.DataFrame) -> int:
    """1 for a regression, 2 if something could not be compared, and 0 only if all that was compared passed."""
    verdicts = set(table["verdict"])
    if table["base"].notna().any() and verdicts & {"failed", "vanished", "regression"}:
        return 1
    return 0 if table["ratio"].notna().any() and "no baseline" not in verdicts else 2
