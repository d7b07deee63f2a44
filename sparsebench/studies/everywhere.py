"""Every default estimator beside its nearest peer, on shapes and data that nothing was tuned to; and start-up."""

import os
import subprocess
import sys
import time
import warnings
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.measure import Row
from sparsebench.harness.metrics import fixed_alpha
from sparsebench.harness.solvers import SOLVERS
from sparsebench.harness.timing import pass_seconds, timed
from sparsebench.problems.generator import make_problem
from sparsebench.studies.study import Claim, Plot, Study

_MEDIUM = (300, 3000, 8)
_CASES: dict[str, tuple[tuple[int, int, int], dict[str, Any]]] = {
    "50 x 20": ((50, 20, 3), {}),
    "300 x 3000": (_MEDIUM, {}),
    "50,000 x 200": ((50_000, 200, 10), {}),
    "1000 x 100,000": ((1000, 100_000, 10), {}),
    "sparse 20,000 x 200,000": ((20_000, 200_000, 20), {"design": "sparse", "density": 0.0005}),
    "float32": (_MEDIUM, {}),
    "Fortran order": (_MEDIUM, {}),
    "DataFrame": (_MEDIUM, {}),
    "pure noise": ((300, 3000, 0), {}),
    "dense signal": ((600, 400, 400), {}),
    "nearly collinear": ((150, 300, 5), {"design": "toeplitz", "correlation": 0.999}),
}
_LARGE = ("1000 x 100,000", "sparse 20,000 x 200,000")
_LAYOUTS = {"float32": lambda X: X.astype(np.float32), "Fortran order": np.asfortranarray, "DataFrame": pd.DataFrame}
# The call of ours, and scikit-learn's counterpart.
_PAIRS = {
    ("hadamard-cv", "fit"): "sklearn-lasso-cv",
    ("hadamard-increasing", "fit"): "sklearn-lasso-cv",
    ("lasso-cv", "fit"): "sklearn-lasso-cv",
    ("online", "fit"): "sklearn-lasso-cv",
    ("lasso", "fit"): "sklearn-lasso",
    ("lasso", "predict"): "sklearn-lasso",
    ("online", "partial_fit"): "sklearn-sgd",
}
_FIT = (
    "import numpy as np; from {} import {} as Model; "
    "X = np.random.default_rng(0).normal(size=(50, 100)); Model().fit(X, X[:, 0])"
)


def on_case(case: str, full: bool) -> list[Row]:
    """The pairs; and at full size, or on a small case, every other solver of ours against a pass over X."""
    shape, options = _CASES[case]
    problem = make_problem(*shape, **options, random_state=7)
    X, y, alpha = _LAYOUTS.get(case, lambda X: X)(problem.X), problem.y, fixed_alpha(problem.X, problem.y)
    one_pass, known = pass_seconds(problem.X), {}

    def seconds(name: str, call: str) -> float:
        def run() -> Any:
            model = SOLVERS[name].make(alpha=alpha) if SOLVERS[name].fixed_alpha else SOLVERS[name].make()
            model = getattr(model, "fit" if call == "predict" else call)(X, y)
            return model, model.coef_

        if (name, call) not in known:
            known[name, call] = timed(partial(run()[0].predict, X) if call == "predict" else run, 7).seconds
        return known[name, call]

    pairs: dict[tuple[str, str], str | None] = dict(_PAIRS)
    if case not in _LARGE and (full or case in ("50 x 20", "300 x 3000")):
        pairs |= {(name, "fit"): None for name, s in SOLVERS.items() if s.ours and (name, "fit") not in _PAIRS}
    rows = []
    with warnings.catch_warnings(action="ignore"):
        for (name, call), peer in pairs.items():
            ours = seconds(name, call)
            row = {"case": case, "solver": name, "call": call, "seconds": ours, "passes": ours / one_pass}
            if peer and (full or case not in _LARGE or peer != "sklearn-lasso-cv"):  # that takes minutes there
                row |= {"peer": peer, "time_over_peer": ours / seconds(peer, call)}
            rows.append(row)
    return rows


def start_up() -> list[Row]:
    """New processes: a first small fit with an empty cache and a warm one, scikit-learn's, and `--help`."""

    def seconds(repeats: int, *arguments: str, **variables: str) -> float:
        times = []
        for _ in range(repeats):
            start = time.perf_counter()
            subprocess.run([sys.executable, *arguments], env=os.environ | variables, check=True, capture_output=True)
            times.append(time.perf_counter() - start)
        return min(times)

    with TemporaryDirectory() as cache:
        ours = partial(seconds, NUMBA_CACHE_DIR=cache)
        fit = "-c", _FIT.format("sparsebench", "HadamardGDCV")
        measured = {"first fit": ours(1, *fit), "later fit": ours(3, *fit)}
    measured["scikit-learn's fit"] = seconds(3, "-c", _FIT.format("sklearn.linear_model", "LassoCV"))
    measured["--help"] = seconds(3, "-m", "sparsebench", "--help")
    return [{"process": name, "seconds": value} for name, value in measured.items()]


def _cells(full: bool) -> list[Cell]:
    return [*(cell(on_case, case=case, full=full) for case in _CASES), cell(start_up)]


def _tables(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    fits = rows.dropna(subset="solver").sort_values(["time_over_peer", "passes"], ascending=False)
    columns = ["case", "solver", "call", "seconds", "passes", "peer", "time_over_peer"]
    return {"worst first": fits[columns], "start-up": rows.dropna(subset="process")[["process", "seconds"]]}


def _claims(rows: pd.DataFrame) -> list[Claim]:
    start, worst = rows.groupby("process")["seconds"].min(), rows.groupby(["solver", "call"])["time_over_peer"].max()
    return [
        *(
            Claim(f"{name} {call}", f"It is nowhere slower than {peer} (worst ratio)", worst[name, call], high=1)
            for (name, call), peer in _PAIRS.items()
        ),
        Claim(
            "warm start",
            "A new process's fit over scikit-learn's",
            start["later fit"] / start["scikit-learn's fit"],
            high=2,
        ),
        Claim("cold start", "Seconds for the first fit after installing", start["first fit"], high=15),
        Claim("help", "Seconds for --help", start["--help"], high=0.5),
    ]


STUDY = Study(
    "Every estimator on unfamiliar input, and start-up",
    _cells,
    _claims,
    _tables,
    [
        Plot(
            "ratios",
            "Time over that of scikit-learn's counterpart. Left of 1 is faster.",
            "scatter",
            "time_over_peer",
            "case",
            where="call == 'fit'",
            log="x",
        )
    ],
    "Default settings on both sides; the Lasso is at alpha_max / 10. passes is the time over that of X @ w.",
)
