"""`HadamardGDCV` and `LassoCV` against the tuned peers: time and error, through the public `fit`."""

from typing import Any

import numpy as np
import pandas as pd

from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.isolation import measure_all
from sparsebench.harness.measure import Row
from sparsebench.harness.solvers import resolve_solvers
from sparsebench.harness.tasks import problem_task
from sparsebench.harness.timing import pass_seconds
from sparsebench.problems.generator import make_problem
from sparsebench.studies.study import Claim, Plot, Study
from sparsebench.studies.tools import geometric_mean

OURS, BASELINE, ORACLE = "hadamard-cv", "sklearn-lasso-cv", "oracle-least-squares"
_TOEPLITZ = {"design": "toeplitz"}
_WIDE = [((500, 10_000, 25), {}), ((500, 10_000, 40), _TOEPLITZ), ((1000, 20_000, 10), _TOEPLITZ)]
_WIDER = [((1000, 20_000, 50), {}), ((700, 50_000, 20), _TOEPLITZ), ((2000, 30_000, 30), {})]
_OTHER: dict[str, tuple[tuple[int, int, int], dict[str, Any]]] = {
    "small": ((200, 2000, 10), {}),
    "tall": ((20_000, 500, 25), {}),
    "equicorrelated": ((300, 2000, 15), {"design": "equicorrelated"}),
    "mixed sizes": ((500, 10_000, 20), {"signal": "mixed", "amplitude": 8}),
    "pure noise": ((300, 3000, 0), {}),
    "at the floor": ((300, 3000, 15), {"signal": "floor"}),
    "under the floor": ((300, 3000, 15), {"signal": "floor", "amplitude": 0.5}),
}
_WEAK = ("pure noise", "at the floor", "under the floor")


def tuned(regime: str, shape: tuple[int, int, int], options: dict[str, Any], seed: int) -> list[Row]:
    """The solvers that tune themselves, on one problem."""
    problem = make_problem(*shape, **options, random_state=seed)
    names = [OURS, "lasso-cv", BASELINE, ORACLE]
    if regime != "tall":
        names.append("abess")
    if regime == "small" or shape == _WIDE[0][0]:
        names += ["sklearn-omp-cv", "sklearn-lars-cv", "skglm-mcp", "hadamard-increasing"]
    labels = {"regime": regime, "case": "{} {} x {}, k = {}".format(problem.design, *shape)}
    labels["pass_seconds"] = pass_seconds(problem.X)  # type: ignore[assignment]
    return [labels | row for row in measure_all(resolve_solvers(names), problem_task(problem, n_test=0))]


def _cells(full: bool) -> list[Cell]:
    cases = [*(("wide", case) for case in _WIDE + _WIDER * full), *_OTHER.items()]
    return [
        cell(tuned, regime=regime, shape=shape, options=options, seed=seed)
        for regime, (shape, options) in cases
        for seed in range(100, 100 + (3 if regime == "wide" else 5) * (1 + full))
    ]


def _ratios(rows: pd.DataFrame) -> pd.DataFrame:
    """A row a problem."""
    wide = rows.pivot(index=["regime", "case", "seed"], columns="solver")
    seconds, error = wide["seconds"], wide["squared_error"]
    return pd.DataFrame(
        {
            "seconds": seconds[OURS],
            "passes": seconds[OURS] / wide["pass_seconds"][OURS],
            "speedup_on_lasso_cv": seconds[BASELINE] / seconds[OURS],
            "speedup_on_abess": seconds["abess"] / seconds[OURS],
            "error": error[OURS],
            "lasso_cv_error": error[BASELINE],
            "error_vs_oracle": error[OURS] / error[ORACLE].replace(0, np.nan),
            "our_lasso_cv_speedup": seconds[BASELINE] / seconds["lasso-cv"],
        }
    ).astype(float)


def _by_case(rows: pd.DataFrame) -> pd.DataFrame:
    groups = _ratios(rows).groupby(["regime", "case"])
    table = groups.median().drop(columns=["error", "lasso_cv_error"])
    # On pure noise either error is often exactly zero, so it is the totals that are compared.
    ours, theirs = groups["error"].sum(), groups["lasso_cv_error"].sum()
    table.insert(4, "error_vs_lasso_cv", (ours / theirs).where(ours > 0, 0.0))
    return table.reindex(pd.MultiIndex.from_frame(rows[["regime", "case"]].drop_duplicates())).reset_index()


def _claims(rows: pd.DataFrame) -> list[Claim]:
    wide, cases = _ratios(rows).loc["wide"], _by_case(rows).set_index("regime")
    speedup = wide.apply(geometric_mean)
    claims = [
        Claim("wide speed", "HadamardGDCV is 100x LassoCV (geometric mean)", speedup["speedup_on_lasso_cv"], 100),
        Claim("wide error", "Its median error is near the oracle's", wide["error_vs_oracle"].median(), high=1.2),
        Claim("LassoCV speed", "Our LassoCV is 10x scikit-learn's, wide", speedup["our_lasso_cv_speedup"], 10),
    ]
    if not rows.loc[rows["solver"] == "abess", "status"].str.startswith("skipped").all():
        claims.append(Claim("wide abess", "HadamardGDCV is 3x abess (geometric mean)", speedup["speedup_on_abess"], 3))
    for regime in _OTHER:
        faster, worse = (1, 1.3) if regime in _WEAK else (10, 1)
        speed, error = cases.loc[regime, ["speedup_on_lasso_cv", "error_vs_lasso_cv"]]
        claims += [
            Claim(f"{regime} speed", f"HadamardGDCV's speed over LassoCV's: {regime}", speed, faster),
            Claim(f"{regime} error", f"HadamardGDCV's error over LassoCV's: {regime}", error, high=worse),
        ]
    return claims


STUDY = Study(
    "Speed of the cross-validated estimators",
    _cells,
    _claims,
    lambda rows: {"ratios": _by_case(rows)},
    [
        Plot(
            "frontier",
            "Time against error, tuning included. The best solvers are at the bottom left.",
            *("scatter", "seconds", "squared_error"),
            panel="regime",
            where="regime != 'pure noise'",
            log="xy",
        )
    ],
    "Each solver runs with its defaults, on the same problems and thread count. The table is for HadamardGDCV, "
    "as medians over seeds; passes is its time over that of one product X @ w.",
)
