"""Times of whole processes, for the study `everywhere`: start-up, and each command."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from sparsebench.harness.measure import Row
from sparsebench.problems.generator import make_problem
from sparsebench.studies.rounds import ROUNDS, time_columns

_FIT = (
    "import numpy as np; from {} import {} as Model; "
    "X = np.random.default_rng(0).normal(size=(50, 100)); Model().fit(X, X[:, 0])"
)
_SWEEP = 'solvers = ["mean"]\nseeds = 2000\n[[problems]]\nn_samples = 20\nn_features = 5\nn_nonzero = 1\n'
_COMMANDS = {
    "--help": "--help",
    "list": "list",
    "compare, 50 x 20": "compare -n 50 -d 20 -k 3",
    "compare, 300 x 3000": "compare",
    "compare, 1000 x 100,000, hadamard-cv": "compare -n 1000 -d 100000 --seeds 1 --solvers hadamard-cv",
    "compare, a 300 x 3000 CSV, hadamard-cv": "compare wide.csv --target y --solvers hadamard-cv",
    "compare, a 50,000 x 200 CSV, hadamard-cv": "compare tall.csv --target y --solvers hadamard-cv",
    "run, 2000 tiny cells": "run sweep.toml --fresh",
    "report, of those": "report",
}


def _seconds(repeats: int, *arguments: str, folder: str | None = None, **variables: str) -> float:
    times = []
    for _ in range(repeats):
        start, command = time.perf_counter(), [sys.executable, *arguments]
        subprocess.run(command, cwd=folder, env=os.environ | variables, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return min(times)


def start_up() -> list[Row]:
    """A small fit in a new process: with an empty cache, and then with a warm one in turn with scikit-learn's."""
    ours, theirs = _FIT.format("sparsebench", "HadamardGDCV"), _FIT.format("sklearn.linear_model", "LassoCV")
    with TemporaryDirectory() as cache:
        first = _seconds(1, "-c", ours, NUMBA_CACHE_DIR=cache)
        rounds = [(_seconds(1, "-c", ours, NUMBA_CACHE_DIR=cache), _seconds(1, "-c", theirs)) for _ in range(ROUNDS)]
    later, peer = zip(*rounds, strict=True)
    return [
        {"process": "first fit", "seconds": first},
        {"process": "later fit", **time_columns(later)},
        {"process": "scikit-learn's fit", **time_columns(peer)},
    ]


def commands() -> list[Row]:
    """The better of two runs of each command, so that compilation does not count. `check` needs a repository."""
    with TemporaryDirectory() as folder:
        Path(folder, "sweep.toml").write_text(_SWEEP, encoding="utf-8")
        for name, shape in {"wide": (300, 3000), "tall": (50_000, 200)}.items():
            problem = make_problem(*shape, 8)
            table = pd.DataFrame(problem.X).add_prefix("x").assign(y=problem.y)
            table.round(4).to_csv(Path(folder, f"{name}.csv"), index=False)
        return [
            {"process": name, "seconds": _seconds(2, "-m", "sparsebench", *line.split(), folder=folder)}
            for name, line in _COMMANDS.items()
        ]
