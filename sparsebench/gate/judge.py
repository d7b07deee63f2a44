"""Judging one commit's values against another's."""

import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from sparsebench.common import check_choice
from sparsebench.gate.pairs import Pairs

# The largest ratio of HEAD to BASE that passes.
THRESHOLDS = {"time": 1.1, "error": 1.1, "iterations": 1.1, "memory": 1.2}
# Values under these count as these, so that a change in next to nothing raises no alarm.
_FLOORS = {"time": 1e-4, "error": 1e-12, "iterations": 1.0, "memory": 100_000.0}
_WORDS = {".time_": "time", "_error": "error", "_n_iter": "iterations", "_bytes": "memory"}
_WORST_FIRST = ["failed", "vanished", "regression", "no baseline", "undecided", "ok", "improved", "new"]
_COMPARED = {"regression", "undecided", "ok", "improved"}
_COLUMNS = ["verdict", "benchmark", "measure", "base", "head", "ratio", "low", "high", "threshold"]
_ROUNDS_TO_CONFIRM = 3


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


def verdict(benchmark: str, pairs: Pairs, thresholds: Mapping[str, float]) -> str:
    """What the values so far show. A regression must hold over several pairs of processes, since one process can
    be slow throughout, by the luck of where its memory lies."""
    if not np.isfinite(pairs.head).all():
        return "failed"
    if not pairs.base:
        return "new"
    if not np.isfinite(pairs.base).all():
        return "no baseline"
    measure = measure_of(benchmark)
    ratio, limit = pairs.ratio(_FLOORS[measure]), thresholds[measure]
    if ratio.high <= limit:
        return "improved" if ratio.high < 1 / limit else "ok"
    confirmed = pairs.exact or pairs.rounds >= _ROUNDS_TO_CONFIRM
    return "regression" if ratio.low > limit and confirmed else "undecided"


def judge(measured: Mapping[str, Pairs], at_head: Collection[str], thresholds: Mapping[str, float]) -> pd.DataFrame:
    """A row a benchmark, worst first. `at_head` names those in HEAD's own suite."""
    rows = []
    for name in sorted({*measured, *at_head}):
        measure, pairs = measure_of(name), measured.get(name, Pairs())
        outcome = verdict(name, pairs, thresholds) if name in at_head else "vanished"
        row = {"verdict": outcome, "benchmark": name, "measure": measure, "threshold": thresholds[measure]}
        row |= {side: np.median(values) for side, values in (("base", pairs.base), ("head", pairs.head)) if values}
        if outcome in _COMPARED:
            row["low"], row["ratio"], row["high"] = pairs.ratio(_FLOORS[measure])
        rows.append(row)
    table = pd.DataFrame(rows, columns=_COLUMNS).sort_values("ratio", ascending=False, kind="stable")
    return table.sort_values("verdict", key=lambda v: v.map(_WORST_FIRST.index), kind="stable", ignore_index=True)


def exit_status(table: pd.DataFrame) -> int:
    """1 for a regression, 2 if something could not be compared, 3 if something is undecided, and otherwise 0."""
    verdicts = set(table["verdict"])
    if table["base"].notna().any() and verdicts & {"failed", "vanished", "regression"}:
        return 1
    if "no baseline" in verdicts or not verdicts & _COMPARED:
        return 2
    return 3 if "undecided" in verdicts else 0
