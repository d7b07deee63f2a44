"""Sparse logistic and Poisson regression beside their peers, all timed to one recomputed duality gap."""

import warnings
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from sparsebench.common import Array, Matrix
from sparsebench.estimators.generalised.logistic import SparseLogisticRegression
from sparsebench.estimators.generalised.poisson import SparsePoissonRegressor
from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.generalised_peers import peer_path
from sparsebench.harness.measure import Row, describe, in_order
from sparsebench.harness.metrics import alpha_max
from sparsebench.harness.outcomes import generalised_gap
from sparsebench.harness.timing import timed_to_gap
from sparsebench.problems.generator import make_problem
from sparsebench.studies.standings import (
    Ratio,
    converged_times,
    least_of_cases,
    left_out,
    mean_ratio,
    speed_over_fastest,
    unless_missing,
)
from sparsebench.studies.study import Claim, Study, speedup

OURS, GAP = "sparsebench", 1e-4
_ESTIMATORS = {"binary": SparseLogisticRegression, "count": SparsePoissonRegressor}
_CASES: dict[str, tuple[tuple[int, int, int], dict[str, Any]]] = {
    "wide": ((620, 13_000, 25), {}),
    "correlated": ((900, 8000, 25), {"design": "toeplitz", "correlation": 0.7}),
    "tall": ((15_000, 700, 25), {"design": "toeplitz", "correlation": 0.5}),
    "sparse": ((3000, 10_000, 100), {"design": "sparse"}),
}
_SNRS = {"binary": 9.0, "count": 1.0}
_SHARES_OF_LARGEST = {"path": np.geomspace(1, 1e-2, 100), "single fit": np.array([0.1])}
_FASTEST = ("glmnet", "adelie")
_PEERS = (*_FASTEST, "skglm", "sklearn-liblinear", "sklearn-saga", "glum")


def _peers(outcome: str, case: str, work: str, full: bool) -> list[str]:
    """Those that apply. glum holds a Hessian of all columns, so it runs on tall data."""
    peers = _PEERS if full else _FASTEST if work == "path" else [p for p in _PEERS if p != "sklearn-saga"]
    return [p for p in peers if (outcome == "binary" or "sklearn" not in p) and (case == "tall" or p != "glum")]


def _our_path(X: Matrix, y: Array, alphas: Array, outcome: str, tol: float) -> Array:
    model = _ESTIMATORS[outcome](alphas[0], tol=tol)
    return model.path(X, y, alphas=alphas).coefs if alphas.size > 1 else model.fit(X, y).coef_.reshape(-1, 1)


def _to_gap(solve: Callable[[float], Any], gap_of: Callable[[Any], float]) -> Row:
    try:
        with warnings.catch_warnings(action="ignore"):
            timing, gap = timed_to_gap(solve, gap_of, GAP)
    except ModuleNotFoundError as error:
        return {"status": f"skipped: {error}", "seconds": np.nan}
    except Exception as error:
        return {"status": f"failed: {describe(error)}", "seconds": np.nan}
    return {"status": "ok" if gap <= GAP else "not converged", "seconds": timing.seconds, "duality_gap": gap}


def on_case(outcome: str, case: str, work: str, seed: int, peers: list[str]) -> list[Row]:
    """Ours and these peers, on one problem."""
    shape, options = _CASES[case]
    problem = make_problem(*shape, **options, outcome=outcome, snr=_SNRS[outcome], random_state=seed)
    X, y = in_order(problem.X, "F"), problem.y
    alphas = alpha_max(X, y) * _SHARES_OF_LARGEST[work]

    def gap_of(result: Any) -> float:
        return generalised_gap(X, y, getattr(result, "coef_path_", result), alphas, outcome)

    paths: dict[str, Callable[..., Any]] = {OURS: _our_path} | {peer: partial(peer_path, peer) for peer in peers}
    labels = {"case": f"{outcome}, {case}, {work}", "seed": seed}
    return [
        {"solver": name, **labels} | _to_gap(partial(path, X, y, alphas, outcome), gap_of)
        for name, path in paths.items()
    ]


def _cells(full: bool) -> list[Cell]:
    return [
        cell(on_case, outcome=outcome, case=case, work=work, seed=seed, peers=_peers(outcome, case, work, full))
        for outcome, case, work, seed in product(
            _ESTIMATORS, _CASES, _SHARES_OF_LARGEST, range(100, 103 if full else 101)
        )
    ]


def _speeds(rows: pd.DataFrame) -> pd.DataFrame:
    return speed_over_fastest(converged_times(rows), OURS, _PEERS)


def _worst(rows: pd.DataFrame) -> Ratio:
    return least_of_cases(_speeds(rows))


def _tables(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    speeds = _speeds(rows).rename(columns={"peer": "fastest_peer", "ratio": "speedup"}).reset_index()
    seconds = rows.pivot_table("seconds", "case", "solver", "median", sort=False).rename_axis(columns=None)
    return {"speedups": speeds, "seconds": seconds.reset_index()} | left_out(rows)


def _claims(rows: pd.DataFrame) -> list[Claim]:
    ratio = f"The fastest converged peer's time over ours, to a gap of {GAP:g} of the null deviance"
    setting = f"{rows['case'].nunique()} cases. Seeds a case: {rows['seed'].nunique()}"
    claims = [
        speedup(
            "Our logistic and Poisson fits are twice as fast as the fastest peer's",
            f"{ratio}: the geometric mean of {setting}",
            mean_ratio(_speeds(rows)["ratio"]),
            2,
        ),
        speedup(
            "In no case is a peer's logistic or Poisson fit faster", f"{ratio}: the least of {setting}", _worst(rows)
        ),
    ]
    return [unless_missing(claim, rows, _PEERS) for claim in claims]


def _finding(rows: pd.DataFrame) -> str:
    typical = mean_ratio(_speeds(rows)["ratio"])
    return (
        f"To the same duality gap, our logistic and Poisson fits are typically {typical.in_words()} "
        f"the fastest peer's, and in the worst case {_worst(rows).in_words()} it."
    )


STUDY = Study(
    "Speed of sparse logistic and Poisson regression",
    _cells,
    _claims,
    _tables,
    method="A path has 100 alphas down to a hundredth of the largest, and a single fit is at a tenth of it. Each "
    "solver is timed at the loosest of its own tolerances that reaches the gap at every alpha, with the best intercept "
    "for its coefficients. At the quick size only glmnet and adelie run the paths, and saga does not run.",
    finding=_finding,
)
