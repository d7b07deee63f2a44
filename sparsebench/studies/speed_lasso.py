"""`Lasso` and `lasso_path` against scikit-learn, celer, skglm, glmnet and adelie, timed to the same duality gap."""

import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from sklearn import linear_model

from sparsebench.common import Array, Matrix
from sparsebench.estimators.lars import lars_path
from sparsebench.harness.bridge.regressors import BridgedLasso
from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.measure import GAP, Row, describe, in_order
from sparsebench.harness.metrics import alpha_max, relative_gap
from sparsebench.harness.solvers import SOLVERS
from sparsebench.harness.tasks import problem_labels
from sparsebench.harness.timing import timed, timed_to_gap
from sparsebench.problems.generator import make_problem
from sparsebench.studies.standings import left_out, mean_ratio, missing_peers, speed_over_fastest, unless_missing
from sparsebench.studies.study import Claim, Plot, Study

_CASES: dict[str, tuple[tuple[int, int, int], dict[str, Any]]] = {
    "wide": ((500, 10_000, 25), {}),
    "wide Toeplitz": ((400, 20_000, 15), {"design": "toeplitz"}),
    "tall": ((20_000, 500, 25), {}),
    "tall Toeplitz": ((8000, 800, 50), {"design": "toeplitz"}),
    "sparse": ((4000, 40_000, 60), {"design": "sparse", "density": 0.003}),
}
_WORK = {"alpha_max / 10": 10, "alpha_max / 100": 100, "100-alpha path": 0}
_PEERS = ("sklearn-lasso", "celer-lasso", "skglm-lasso", "glmnet-lasso", "adelie-lasso")


def _path(solver: str, X: Matrix, y: Array, alphas: Array) -> Callable[[float], Any]:
    model = SOLVERS[solver].make(fit_intercept=False)
    if isinstance(model, BridgedLasso):
        return lambda tol: SOLVERS[solver].make(fit_intercept=False, tol=tol).fit_path(X, y, alphas)
    if solver == "celer-lasso":  # its estimators prune the working set, and celer_path by default does not
        celer_path = import_module("celer").celer_path
        return lambda tol: celer_path(X, y, "lasso", alphas=alphas, tol=tol, max_iter=500, prune=True)[1]
    if solver == "skglm-lasso":
        # Its paths take seconds, and miss the gap at a tol above it. So its search starts there, not at 100 times it.
        return lambda tol: model.set_params(tol=tol / 100).path(X, y, alphas)[1]
    lasso_path = import_module("sparsebench" if solver == "lasso" else "sklearn.linear_model").lasso_path
    return lambda tol: lasso_path(X, y, alphas=alphas, tol=tol, max_iter=model.max_iter or 1000)[1]


def _single(solver: str, X: Matrix, y: Array, alphas: Array) -> Callable[[float], Any]:
    return lambda tol: SOLVERS[solver].make(alpha=alphas[0], tol=tol).fit(X, y)


def to_gap(case: str, work: str, target: float, seed: int) -> list[Row]:
    """Each library on one problem. A single fit has an intercept; a path, as in scikit-learn, has none."""
    shape, options = _CASES[case]
    problem, single = make_problem(*shape, **options, random_state=seed), bool(_WORK[work])
    X, y = in_order(problem.X, "F"), problem.y
    alphas = alpha_max(X, y, single) * (np.array([1 / _WORK[work]]) if single else np.geomspace(1, 1e-2, 100))

    def gap_of(result: Any) -> float:
        coefs = result.coef_[:, None] if single else getattr(result, "coef_path_", result)
        return relative_gap(X, y, coefs, alphas, single)

    rows = []
    for solver in ("lasso", *_PEERS):
        row = {"solver": solver, "case": case, "work": work, "target_gap": target, **problem_labels(problem)}
        try:
            with warnings.catch_warnings(action="ignore"):
                solve = (_single if single else _path)(solver, in_order(X, "F"), y.copy(), alphas)
                timing, gap = timed_to_gap(solve, gap_of, target)
            row |= {"seconds": timing.seconds, "duality_gap": gap, "status": "ok" if gap <= target else "not converged"}
        except ModuleNotFoundError as error:
            row["status"] = f"skipped: {error}"
        except Exception as error:
            row["status"] = f"failed: {describe(error)}"
        rows.append(row)
    return rows


def lars(shape: tuple[int, int, int], design: str) -> list[Row]:
    """The first 500 knots of the exact path."""
    problem = make_problem(*shape, design=design, random_state=100)
    X, labels = in_order(problem.X, "F"), {"case": "{} {} x {}".format(design, *shape), "work": "LARS"}
    functions = {"lasso-lars": lars_path, "sklearn-lars": linear_model.lars_path}
    return [
        labels | {"solver": name, "seconds": timed(partial(path, X, problem.y, method="lasso")).seconds, "status": "ok"}
        for name, path in functions.items()
    ]


def _cells(full: bool) -> list[Cell]:
    seeds = range(100, 103 if full else 101)
    cells = [cell(to_gap, case=c, work=w, target=GAP, seed=s) for c in _CASES for w in _WORK for s in seeds]
    cells += [
        cell(lars, shape=(500, 10_000, 25), design="gaussian"),
        cell(lars, shape=(300, 20_000, 10), design="toeplitz"),
    ]
    gaps = (1e-2, 1e-4, 1e-8, 1e-10) if full else (1e-2, 1e-10)
    curves = [(case, gap) for case in ("wide", "tall", "sparse") for gap in gaps]
    return cells + [cell(to_gap, case=case, work="alpha_max / 100", target=gap, seed=100) for case, gap in curves]


def _at_the_gap(rows: pd.DataFrame) -> pd.DataFrame:
    """A case for each problem and work. A solver that missed the gap has no time."""
    main = rows[rows["target_gap"] == GAP]
    return main.assign(case=main["case"] + ", " + main["work"], seconds=main["seconds"].where(main["status"] == "ok"))


def _table(rows: pd.DataFrame) -> pd.DataFrame:
    main = _at_the_gap(rows)
    seconds = main.pivot_table("seconds", "case", "solver", "median", sort=False).rename_axis(columns=None)
    speed = speed_over_fastest(main, "lasso", _PEERS).rename(columns={"peer": "fastest_peer", "ratio": "speedup"})
    return seconds.join(speed, how="right").reset_index()


def _headline(rows: pd.DataFrame) -> Row:
    speedup = _table(rows)["speedup"]
    mean, low, high = mean_ratio(speedup)
    summary = {"geometric_mean": mean, "low": low, "high": high, "worst": speedup.min(skipna=False)}
    return summary | {"cases": len(speedup), "without": missing_peers(_at_the_gap(rows), _PEERS)}


def _tables(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    tables = {"seconds": _table(rows), "headlines": pd.DataFrame([_headline(rows)]), "lars": _lars_table(rows)}
    return tables | left_out(rows)


def _lars_table(rows: pd.DataFrame) -> pd.DataFrame:
    table = rows[rows["work"] == "LARS"].pivot(index="case", columns="solver", values="seconds")
    return table.assign(speedup=table["sklearn-lars"] / table["lasso-lars"]).rename_axis(columns=None).reset_index()


def _claims(rows: pd.DataFrame) -> list[Claim]:
    headline = _headline(rows)
    against_peers = [
        Claim(
            "mean",
            "The Lasso is 2x the fastest converged peer (geometric mean over the cases)",
            headline["geometric_mean"],
            low=2,
        ),
        Claim("worst", "It is slower in no case (least speed-up)", headline["worst"], low=1),
    ]
    return [
        *(unless_missing(claim, _at_the_gap(rows), _PEERS) for claim in against_peers),
        Claim(
            "LARS",
            "lars_path is 2x scikit-learn's (the lesser of two wide cases, one seed)",
            _lars_table(rows)["speedup"].min(skipna=False),
            low=2,
        ),
    ]


STUDY = Study(
    "Speed of the Lasso at equal duality gap",
    _cells,
    _claims,
    _tables,
    [
        Plot(
            "gap",
            "Time to reach each duality gap at alpha_max / 100. Lower is faster; further left is more accurate.",
            *("line", "target_gap", "seconds"),
            panel="case",
            where="work == 'alpha_max / 100' and case in ['wide', 'tall', 'sparse'] and status == 'ok'",
            log="xy",
        )
    ],
    "Each library is timed at the loosest tol that gives a recomputed gap of 1e-6 times y's mean square, on "
    "Fortran-ordered or CSC input. The path runs from alpha_max to alpha_max / 100. glmnet and adelie are "
    "timed inside their own interpreters, and reach a single alpha by a short path.",
)
