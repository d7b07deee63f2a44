"""Paths, tuned fits and the relaxed Lasso beside glmnet, adelie and scikit-learn, each at its own default precision."""

import warnings
from collections.abc import Callable, Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import PredefinedSplit

from sparsebench.common import Array, Matrix
from sparsebench.estimators.penalised.paths import lasso_path
from sparsebench.harness.bridge.regressors import DEFAULT_TOL, GlmnetElasticNet
from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.measure import Row, describe, in_order
from sparsebench.harness.metrics import alpha_max, relative_gap
from sparsebench.harness.solvers import SOLVERS
from sparsebench.harness.timing import timed
from sparsebench.problems.generator import Problem, make_problem
from sparsebench.problems.genotypes import mosaic_genotypes
from sparsebench.studies.rounds import in_rounds
from sparsebench.studies.standings import (
    Ratio,
    least,
    left_out,
    mean_of_cases,
    over_best,
    speed_over_fastest,
    unless_missing,
)
from sparsebench.studies.study import Claim, Study, every, speedup, targets
from sparsebench.studies.tools import select

Calls = Mapping[str, Callable[[], Any]]
_N_ALPHAS, _LEAST_ALPHA, _N_FOLDS = 100, 1e-2, 5
_GENOTYPES = "genotypes 600 x 4000"


def _genotypes(seed: int) -> Problem:
    X = mosaic_genotypes(600, 4000, random_state=seed)
    return make_problem(600, 4000, 100, design=X, snr=1, random_state=seed)


def _drawn(*shape: Any, **options: Any) -> Callable[[int], Problem]:
    return lambda seed: make_problem(*shape, **options, random_state=seed)


_CASES = {
    "Gaussian 620 x 13,000": _drawn(620, 13_000, 25),
    "Toeplitz 0.7, 900 x 8000": _drawn(900, 8000, 25, design="toeplitz", correlation=0.7),
    "Toeplitz 0.5, 15,000 x 700": _drawn(15_000, 700, 25, design="toeplitz", correlation=0.5),
    _GENOTYPES: _genotypes,
    "sparse 3000 x 1500": _drawn(3000, 1500, 100, design="sparse", snr=1),
    "Toeplitz 0.6, 200 x 4000": _drawn(200, 4000, 10, design="toeplitz"),
}
_OF_PATHS, _OF_TUNING, _WIDE = list(_CASES)[:4], list(_CASES)[3:5], list(_CASES)[5:]

# The simulations of Hastie, Tibshirani and Tibshirani (2020).
_SETTINGS = {"low": (100, 10, 5), "medium": (500, 100, 5), "high-5": (50, 1000, 5), "high-10": (100, 1000, 10)}
_SIGNALS: list[dict[str, Any]] = [
    {"layout": "spaced"},
    {"layout": "first"},
    {"layout": "first", "signal": "linear", "amplitude": 10},
    {"layout": "first", "signal": "decaying"},
]
_SIGNALS_AND_CORRELATIONS = list(product(_SIGNALS, (0.0, 0.35, 0.7)))
_SNRS = np.geomspace(0.05, 6, 10)


def _alphas(X: Matrix, y: Array, l1_ratio: float = 1.0, centre: bool = True) -> Array:
    return alpha_max(X, y, centre) / l1_ratio * np.geomspace(1, _LEAST_ALPHA, _N_ALPHAS)


def _race(calls: Calls, score: Callable[[Any], Row], repeat: bool) -> list[Row]:
    """A row for each solver: its status, its time, and the score of its result."""
    rows: dict[str, Row] = {}
    for solver, call in calls.items():
        try:
            with warnings.catch_warnings(record=True, action="always") as caught:
                timing = timed(call, 1)
        except ModuleNotFoundError as error:
            rows[solver] = {"status": f"skipped: {error}", "seconds": np.nan}
        except Exception as error:
            rows[solver] = {"status": f"failed: {describe(error)}", "seconds": np.nan}
        else:
            gave_up = any(issubclass(warning.category, ConvergenceWarning) for warning in caught)
            rows[solver] = {"status": "not converged" if gave_up else "ok", "seconds": timing.seconds}
            rows[solver] |= score(timing.result)
    if repeat:
        for solver, times in in_rounds({name: calls[name] for name in rows if rows[name]["status"] == "ok"}, 1).items():
            rows[solver] |= times
    return [{"solver": solver, **row} for solver, row in rows.items()]


def time_paths(X: Matrix, y: Array, repeat: bool = True) -> list[Row]:
    """The Lasso's path, with no intercept, and the worst relative gap that each library leaves."""
    alphas = _alphas(X, y, centre=False)

    def theirs(solver: str) -> Callable[[], Any]:
        return lambda: SOLVERS[solver].make(fit_intercept=False, tol=DEFAULT_TOL).fit_path(X, y, alphas)

    def score(result: Any) -> Row:
        return {"duality_gap": relative_gap(X, y, getattr(result, "coef_path_", result), alphas, centre=False)}

    peers = {solver: theirs(solver) for solver in _WORK["path"].peers}
    return _race({"lasso": lambda: lasso_path(X, y, alphas=alphas)[1], **peers}, score, repeat)


def time_tuning(X: Matrix, y: Array, ours: str, peer: str, repeat: bool = True) -> list[Row]:
    """Cross-validation on the same alphas and folds. `difference` is the root mean square between a solver's
    predictions and ours, over y's standard deviation."""
    l1_ratio = getattr(SOLVERS[ours].make(), "l1_ratio", 1.0)
    alphas, fold_of_row = _alphas(X, y, l1_ratio), np.arange(y.size) % _N_FOLDS
    predictions = []

    def fit(solver: str) -> Any:
        if solver == "glmnet-cv":
            return GlmnetElasticNet(l1_ratio).tune(X, y, alphas, fold_of_row)
        return SOLVERS[solver].make(alphas=alphas, cv=PredefinedSplit(fold_of_row)).fit(X, y)

    def score(model: Any) -> Row:
        predictions.append(model.predict(X))
        return {
            "alpha": model.alpha_,
            "difference": np.sqrt(np.mean((predictions[-1] - predictions[0]) ** 2)) / y.std(),
        }

    return _race({ours: lambda: fit(ours), peer: lambda: fit(peer)}, score, repeat)


class Work(NamedTuple):
    """A race, and our target for the fastest peer's time over ours."""

    ours: str
    peers: tuple[str, ...]
    cases: list[str]
    target: float
    claim: str


_WORK = {
    "path": Work(
        "lasso",
        ("glmnet-lasso", "adelie-lasso"),
        _OF_PATHS,
        2,
        "Our path is twice as fast as glmnet's and adelie's at their looser defaults",
    ),
    "LassoCV": Work("lasso-cv", ("glmnet-cv",), _OF_TUNING, 2, "LassoCV is twice as fast as cv.glmnet"),
    "ElasticNetCV": Work("enet-cv", ("glmnet-cv",), _OF_TUNING, 2, "ElasticNetCV is twice as fast as cv.glmnet"),
    "wide ElasticNetCV": Work(
        "enet-cv", ("sklearn-enet-cv",), _WIDE, 10, "On wide data ElasticNetCV is ten times as fast as scikit-learn's"
    ),
    "relaxed": Work(
        "lasso-relaxed", ("glmnet-relaxed",), list(_SETTINGS), 20, "Our relaxed Lasso is 20 times as fast as glmnet's"
    ),
}


def on_case(work: str, case: str, seed: int) -> list[Row]:
    """One race on one generated problem."""
    problem, race = _CASES[case](seed), _WORK[work]
    X, y = in_order(problem.X, "F"), problem.y
    rows = time_paths(X, y) if work == "path" else time_tuning(X, y, race.ours, race.peers[0])
    return [{"work": work, "case": case, "seed": seed} | row for row in rows]


def relaxed(case: str, seed: int) -> list[Row]:
    """Both relaxed Lassos on one draw. Successive seeds go through the signals, correlations and noise levels."""
    signal, correlation = _SIGNALS_AND_CORRELATIONS[seed % len(_SIGNALS_AND_CORRELATIONS)]
    options = {"correlation": correlation, "snr": _SNRS[seed % _SNRS.size], "signs": "positive", **signal}
    problem = make_problem(*_SETTINGS[case], design="toeplitz", **options, random_state=seed)
    X, race = in_order(problem.X, "F"), _WORK["relaxed"]

    def fit(solver: str) -> Callable[[], Any]:
        return lambda: SOLVERS[solver].make().fit(X, problem.y)

    calls = {solver: fit(solver) for solver in (race.ours, *race.peers)}
    rows = _race(calls, lambda model: {"relative_risk": problem.relative_risk(model.coef_)}, repeat=False)
    return [{"work": "relaxed", "case": case, "seed": seed} | row for row in rows]


def _cells(full: bool) -> list[Cell]:
    seeds, draws = range(100, 103 if full else 101), range(100, 220 if full else 112)
    races = [(work, case) for work, race in _WORK.items() if work != "relaxed" for case in race.cases]
    cells = [cell(on_case, work=work, case=case, seed=seed) for work, case in races for seed in seeds]
    return cells + [cell(relaxed, case=case, seed=seed) for case in _SETTINGS for seed in draws]


def _speeds(rows: pd.DataFrame, work: str) -> pd.DataFrame:
    """For each case. A fit of ours that did not converge has no time."""
    runs = select(rows, work=work)
    runs = runs.assign(seconds=runs["seconds"].where(runs["status"] == "ok"))
    return speed_over_fastest(runs, _WORK[work].ours, _WORK[work].peers)


def _risks(rows: pd.DataFrame) -> pd.DataFrame:
    return over_best(select(rows, work="relaxed"), "lasso-relaxed", _WORK["relaxed"].peers, "relative_risk")


def _least_speed(rows: pd.DataFrame, work: str) -> Ratio:
    return least(Ratio(*case) for case in _speeds(rows, work)[list(Ratio._fields)].to_numpy())


def _tables(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    measures = [name for name in ("seconds", "duality_gap", "difference") if name in rows]
    seconds = rows.groupby(["work", "case", "solver"], sort=False)[measures].median().reset_index()
    speeds = pd.concat({work: _speeds(rows, work) for work in _WORK}, names=["work"])
    speeds = speeds.rename(columns={"peer": "fastest_peer", "ratio": "speedup"}).reset_index()
    return {"speedups": speeds, "seconds": seconds, "relaxed risk": _risks(rows).reset_index()} | left_out(rows)


def _speed_claim(rows: pd.DataFrame, work: str) -> Claim:
    race, runs = _WORK[work], select(rows, work=work)
    statement = (
        f"The time of {' or '.join(race.peers)}, at its best, over ours: the least of {'; '.join(race.cases)}. "
        f"Seeds a case: {runs['seed'].nunique()}"
    )
    return unless_missing(speedup(race.claim, statement, _least_speed(rows, work), race.target), runs, race.peers)


def _claims(rows: pd.DataFrame) -> list[Claim]:
    same_answer = every(
        "ElasticNetCV gives scikit-learn's answer",
        f"The root mean square difference of their predictions, over y's standard deviation, on {_WIDE[0]}",
        select(rows, work="wide ElasticNetCV", solver="sklearn-enet-cv")["difference"],
        high=0.01,
    )
    as_accurate = Claim(
        "Our relaxed Lasso's risk is within 5% of glmnet's",
        "Our mean relative risk over glmnet's: the geometric mean of the four settings of Hastie, Tibshirani and "
        f"Tibshirani. Draws a setting: {select(rows, work='relaxed')['seed'].nunique()}",
        mean_of_cases(_risks(rows)).ratio,
        high=1.05,
    )
    return [*(_speed_claim(rows, work) for work in _WORK), *targets("accuracy", same_answer, as_accurate)]


def _finding(rows: pd.DataFrame) -> str:
    path, net, relaxing = (_least_speed(rows, work).in_words() for work in ("path", "ElasticNetCV", "relaxed"))
    return (
        f"In their worst cases, our path is {path} the faster of glmnet and adelie, ElasticNetCV is {net} cv.glmnet, "
        f"and our relaxed Lasso is {relaxing} glmnet's."
    )


STUDY = Study(
    "Speed of paths, the elastic net and the relaxed Lasso at default settings",
    _cells,
    _claims,
    _tables,
    method="Each library stops at its own default threshold; for paths the recomputed gap is shown beside the time. "
    "Paths and tuned fits take the same 100 alphas, down to a hundredth of the largest, and the same five folds, on "
    "Fortran-ordered or CSC input. The elastic net is half l1. The relaxed Lassos choose their own alphas and five "
    "folds. glmnet and adelie are timed inside their own interpreters.",
    finding=_finding,
)
