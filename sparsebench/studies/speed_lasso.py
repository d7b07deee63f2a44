"""`Lasso` and `lasso_path` against scikit-learn, celer and skglm, all timed to the same duality gap."""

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
from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.measure import GAP, Row, in_order
from sparsebench.harness.metrics import alpha_max, relative_gap
from sparsebench.harness.solvers import SOLVERS
from sparsebench.harness.tasks import problem_labels
from sparsebench.harness.timing import timed, timed_to_gap
from sparsebench.problems.generator import make_problem
from sparsebench.studies.study import Claim, Plot, Study
from sparsebench.studies.tools import geometric_mean

_CASES: dict[str, tuple[tuple[int, int, int], dict[str, Any]]] = {
    "wide": ((500, 10_000, 25), {}),
    "wide Toeplitz": ((400, 20_000, 15), {"design": "toeplitz"}),
    "tall": ((20_000, 500, 25), {}),
    "tall Toeplitz": ((8000, 800, 50), {"design": "toeplitz"}),
    "sparse": ((4000, 40_000, 60), {"design": "sparse", "density": 0.003}),
}
_WORK = {"alpha_max / 10": 10, "alpha_max / 100": 100, "100-alpha path": 0}
_SOLVERS = ("lasso", "sklearn-lasso", "celer-lasso", "skglm-lasso")


def _path(solver: str, X: Matrix, y: Array, alphas: Array) -> Callable[[float], Array]:
    model = SOLVERS[solver].make(fit_intercept=False)
    if solver == "celer-lasso":
        celer_path = import_module("celer").celer_path
        return lambda tol: celer_path(X, y, "lasso", alphas=alphas, tol=tol, max_iter=500)[1]
    if solver == "skglm-lasso":
        return lambda tol: model.set_params(tol=tol).path(X, y, alphas)[1]
    lasso_path = import_module("sparsebench" if solver == "lasso" else "sklearn.linear_model").lasso_path
    return lambda tol: lasso_path(X, y, alphas=alphas, tol=tol, max_iter=model.max_iter or 1000)[1]


def _single(solver: str, X: Matrix, y: Array, alphas: Array) -> Callable[[float], Array]:
    return lambda tol: SOLVERS[solver].make(alpha=alphas[0], tol=tol).fit(X, y).coef_[:, None]


def to_gap(case: str, work: str, target: float, seed: int) -> list[Row]:
    """Each library on one problem. A single fit has an intercept; a path, as in scikit-learn, has none."""
    shape, options = _CASES[case]
    problem, single = make_problem(*shape, **options, random_state=seed), bool(_WORK[work])
    X, y = in_order(problem.X, "F"), problem.y
    alphas = alpha_max(X, y, single) * (np.array([1 / _WORK[work]]) if single else np.geomspace(1, 1e-2, 100))
    rows = []
    for solver in _SOLVERS:
        row = {"solver": solver, "case": case, "work": work, "target_gap": target, **problem_labels(problem)}
        try:
            with warnings.catch_warnings(action="ignore"):
                solve = (_single if single else _path)(solver, X, y, alphas)
                timing, gap = timed_to_gap(solve, lambda w: relative_gap(X, y, w, alphas, single), target)
            status = "ok" if gap <= target else "not converged"
            rows.append(row | {"seconds": timing.seconds, "duality_gap": gap, "status": status})
        except Exception as error:
            outcome = "failed" if solver == "lasso" else "skipped"
            rows.append(row | {"status": f"{outcome}: {type(error).__name__}: {error}"[:200]})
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
    curves = [(case, gap) for case in ("wide", "tall", "sparse") for gap in (1e-2, 1e-4, 1e-8, 1e-10)]
    return cells + [cell(to_gap, case=case, work="alpha_max / 100", target=gap, seed=100) for case, gap in curves]


def _table(rows: pd.DataFrame) -> pd.DataFrame:
    """A peer that misses the gap still counts, at the time it took to give up."""
    main = rows[rows["target_gap"] == GAP]
    main = main.assign(seconds=main["seconds"].where((main["solver"] != "lasso") | (main["status"] == "ok")))
    table = main.pivot_table("seconds", ["case", "work"], "solver", "median", sort=False)
    table["speedup"] = table.drop(columns="lasso").min(axis=1) / table["lasso"]
    return table.rename_axis(columns=None).reset_index()


def _lars_table(rows: pd.DataFrame) -> pd.DataFrame:
    table = rows[rows["work"] == "LARS"].pivot(index="case", columns="solver", values="seconds")
    return table.assign(speedup=table["sklearn-lars"] / table["lasso-lars"]).rename_axis(columns=None).reset_index()


def _claims(rows: pd.DataFrame) -> list[Claim]:
    speedup = _table(rows)["speedup"]
    return [
        Claim("mean", "The Lasso is 2x the fastest peer (geometric mean)", geometric_mean(speedup), low=2),
        Claim("worst", "It is slower in no case (least speed-up)", speedup.min(skipna=False), low=1),
        Claim("LARS", "lars_path is 2x scikit-learn's on wide data (least)", _lars_table(rows)["speedup"].min(), low=2),
    ]


STUDY = Study(
    "Speed of the Lasso at equal duality gap",
    _cells,
    _claims,
    lambda rows: {"seconds": _table(rows), "lars": _lars_table(rows)},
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
    "Fortran-ordered or CSC input. The path runs from alpha_max to alpha_max / 100.",
)
