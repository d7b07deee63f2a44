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
from sparsebench.estimators.penalised.lars import lars_path
from sparsebench.harness.bridge.regressors import BridgedLasso
from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.measure import GAP, Row, describe, in_order
from sparsebench.harness.metrics import alpha_max, relative_gap
from sparsebench.harness.solvers import SOLVERS
from sparsebench.harness.tasks import problem_labels
from sparsebench.harness.timing import timed_to_gap
from sparsebench.problems.generator import make_problem
from sparsebench.studies.rounds import in_rounds
from sparsebench.studies.standings import (
    Ratio,
    converged_times,
    least,
    least_of_cases,
    left_out,
    mean_ratio,
    missing_peers,
    peers_that_ran,
    speed_over_fastest,
    timing_ratio,
    unless_missing,
)
from sparsebench.studies.study import Claim, Plot, Study, speedup
from sparsebench.studies.tools import seed_count

_CASES: dict[str, tuple[tuple[int, int, int], dict[str, Any]]] = {
    "wide": ((500, 10_000, 25), {}),
    "wide Toeplitz": ((400, 20_000, 15), {"design": "toeplitz"}),
    "tall": ((20_000, 500, 25), {}),
    "tall Toeplitz": ((8000, 800, 50), {"design": "toeplitz"}),
    "sparse": ((4000, 40_000, 60), {"design": "sparse", "density": 0.003}),
}
_SHARES_OF_LARGEST = {
    "alpha_max / 10": np.array([0.1]),
    "alpha_max / 100": np.array([0.01]),
    "100-alpha path": np.geomspace(1, 1e-2, 100),
}
_PEERS = ("sklearn-lasso", "celer-lasso", "skglm-lasso", "glmnet-lasso", "adelie-lasso")
_CONTENDER = 2  # a peer within this factor of the fastest might be the fastest, so it is timed again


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
    problem, single = make_problem(*shape, **options, random_state=seed), _SHARES_OF_LARGEST[work].size == 1
    X, y = in_order(problem.X, "F"), problem.y
    alphas = alpha_max(X, y, single) * _SHARES_OF_LARGEST[work]

    def gap_of(result: Any) -> float:
        coefs = result.coef_[:, None] if single else getattr(result, "coef_path_", result)
        return relative_gap(X, y, coefs, alphas, single)

    rows, final_calls = {}, {}

    def attempt(solver: str, solve: Callable[[float], Any], tol: float) -> Any:
        final_calls[solver] = partial(solve, tol)
        return solve(tol)

    for solver in ("lasso", *_PEERS):
        row = {"solver": solver, "case": case, "work": work, "target_gap": target, **problem_labels(problem)}
        try:
            with warnings.catch_warnings(action="ignore"):
                solve = (_single if single else _path)(solver, in_order(X, "F"), y.copy(), alphas)
                timing, gap = timed_to_gap(partial(attempt, solver, solve), gap_of, target)
            row |= {"seconds": timing.seconds, "duality_gap": gap, "status": "ok" if gap <= target else "not converged"}
        except ModuleNotFoundError as error:
            row["status"] = f"skipped: {error}"
        except Exception as error:
            row["status"] = f"failed: {describe(error)}"
        rows[solver] = row
    if target == GAP:
        with warnings.catch_warnings(action="ignore"):
            for solver, times in in_rounds({name: final_calls[name] for name in _contenders(rows)}, 1).items():
                rows[solver] |= times
    return list(rows.values())


def _contenders(rows: dict[str, Row]) -> list[str]:
    """Our Lasso, and the peers that are near the fastest."""
    seconds = {solver: row["seconds"] for solver, row in rows.items() if row["status"] == "ok"}
    fastest = min((seconds[peer] for peer in _PEERS if peer in seconds), default=0)
    return [solver for solver in seconds if solver == "lasso" or seconds[solver] <= _CONTENDER * fastest]


def lars(shape: tuple[int, int, int], design: str) -> list[Row]:
    """The first 500 knots of the exact path."""
    problem = make_problem(*shape, design=design, random_state=100)
    X, labels = in_order(problem.X, "F"), {"case": "{} {} x {}".format(design, *shape), "work": "LARS"}
    functions = {"lasso-lars": lars_path, "sklearn-lars": linear_model.lars_path}
    times = in_rounds({name: partial(path, X, problem.y, method="lasso") for name, path in functions.items()})
    return [labels | {"solver": name, **times[name], "status": "ok"} for name in functions]


def _cells(full: bool) -> list[Cell]:
    seeds = range(100, 103 if full else 101)
    cells = [
        cell(to_gap, case=c, work=w, target=GAP, seed=s) for c in _CASES for w in _SHARES_OF_LARGEST for s in seeds
    ]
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
    return converged_times(main).assign(case=main["case"] + ", " + main["work"])


def _table(rows: pd.DataFrame) -> pd.DataFrame:
    main = _at_the_gap(rows)
    seconds = main.pivot_table("seconds", "case", "solver", "median", sort=False).rename_axis(columns=None)
    speed = speed_over_fastest(main, "lasso", _PEERS).rename(columns={"peer": "fastest_peer", "ratio": "speedup"})
    return seconds.join(speed, how="right").reset_index()


def _headline(rows: pd.DataFrame) -> Row:
    ratios = _table(rows)["speedup"]
    mean, low, high = mean_ratio(ratios)
    summary = {"geometric_mean": mean, "low": low, "high": high, "worst": ratios.min(skipna=False)}
    return summary | {"cases": len(ratios), "without": missing_peers(_at_the_gap(rows), _PEERS)}


def _tables(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    tables = {"seconds": _table(rows), "headlines": pd.DataFrame([_headline(rows)]), "lars": _lars_table(rows)}
    return tables | left_out(rows)


def _lars_table(rows: pd.DataFrame) -> pd.DataFrame:
    table = rows[rows["work"] == "LARS"].pivot(index="case", columns="solver", values="seconds")
    return table.assign(speedup=table["sklearn-lars"] / table["lasso-lars"]).rename_axis(columns=None).reset_index()


def _speeds(rows: pd.DataFrame) -> tuple[Ratio, Ratio]:
    """The fastest peer's time over ours: the geometric mean of the cases, and the least."""
    cases = speed_over_fastest(_at_the_gap(rows), "lasso", _PEERS)
    return mean_ratio(cases["ratio"]), least_of_cases(cases)


def _lars_speed(rows: pd.DataFrame) -> Ratio:
    lars_rows = rows[rows["work"] == "LARS"].set_index("solver")
    pairs = [(case.loc["sklearn-lars"], case.loc["lasso-lars"]) for _, case in lars_rows.groupby("case")]
    return least(timing_ratio(theirs["seconds"] / ours["seconds"], theirs, ours) for theirs, ours in pairs)


def _claims(rows: pd.DataFrame) -> list[Claim]:
    main, (typical, worst) = _at_the_gap(rows), _speeds(rows)
    ratio = f"The time of the fastest converged peer ({peers_that_ran(main, _PEERS)}) over ours, to a gap of {GAP:g}"
    cases = f"{main['case'].nunique()} cases (wide, tall and sparse; fits and paths). Seeds a case: {seed_count(main)}"
    against_peers = [
        speedup(
            "Our Lasso is typically twice as fast as the fastest other library",
            f"{ratio}: the geometric mean of {cases}",
            typical,
            target=2,
        ),
        speedup("Our Lasso is in no case slower than another library", f"{ratio}: the least of {cases}", worst),
    ]
    return [
        *(unless_missing(claim, main, _PEERS) for claim in against_peers),
        speedup(
            "Our lars_path is twice as fast as scikit-learn's",
            "scikit-learn's time over ours for the first 500 knots: the lesser of two wide cases, one seed",
            _lars_speed(rows),
            target=2,
        ),
    ]


def _finding(rows: pd.DataFrame) -> str:
    main, (typical, worst) = _at_the_gap(rows), _speeds(rows)
    return (
        f"At equal duality gap, our Lasso is {typical.in_words()} the fastest other library over "
        f"{main['case'].nunique()} cases, and in its worst case {worst.in_words()} that library "
        f"({peers_that_ran(main, _PEERS)})."
    )


STUDY = Study(
    "Speed of the Lasso at equal duality gap",
    _cells,
    _claims,
    _tables,
    plots=[
        Plot(
            "gap",
            "Time to reach each duality gap at alpha_max / 100. Lower is faster; further left is more accurate.",
            kind="line",
            x="target_gap",
            y="seconds",
            panel="case",
            where="work == 'alpha_max / 100' and case in ['wide', 'tall', 'sparse'] and status == 'ok'",
            log="xy",
            title="Time to solve one Lasso to a given precision: ours (lasso) and other libraries",
            x_label="Duality gap (left is more precise)",
            y_label="Seconds (less is better)",
        )
    ],
    method="Each library is timed at the loosest tol that gives a recomputed gap of 1e-6 times y's mean square, on "
    "Fortran-ordered or CSC input. The path runs from alpha_max to alpha_max / 100. glmnet and adelie are "
    "timed inside their own interpreters, and reach a single alpha by a short path.",
    finding=_finding,
)
