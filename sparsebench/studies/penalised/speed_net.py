"""Paths, tuned fits and the relaxed Lasso beside glmnet, adelie and scikit-learn, each at its own default precision."""

from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit

from sparsebench.common import Array, Matrix
from sparsebench.estimators.penalised.paths import lasso_path
from sparsebench.harness.bridge.regressors import DEFAULT_TOL, GlmnetElasticNet
from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.measure import Row, in_order
from sparsebench.harness.metrics import alpha_max, relative_gap
from sparsebench.harness.solvers import SOLVERS
from sparsebench.problems.generator import Problem, make_problem
from sparsebench.problems.genotypes import mosaic_genotypes
from sparsebench.problems.standard import CORRELATIONS, SETTINGS, SIGNALS, SNRS, standard_problem
from sparsebench.studies.rounds import race
from sparsebench.studies.standings import (
    Ratio,
    converged_times,
    least_of_cases,
    left_out,
    mean_of_cases,
    over_best,
    speed_over_fastest,
    unless_missing,
)
from sparsebench.studies.study import Claim, Study, every, speedup, targets
from sparsebench.studies.tools import select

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

_SIGNALS_AND_CORRELATIONS = list(product(SIGNALS, CORRELATIONS))


def _alphas(X: Matrix, y: Array, l1_ratio: float = 1.0, centre: bool = True) -> Array:
    return alpha_max(X, y, centre) / l1_ratio * np.geomspace(1, _LEAST_ALPHA, _N_ALPHAS)


def time_paths(X: Matrix, y: Array, repeat: bool = True) -> list[Row]:
    """The Lasso's path, with no intercept, and the worst relative gap that each library leaves."""
    alphas = _alphas(X, y, centre=False)

    def theirs(solver: str) -> Callable[[], Any]:
        return lambda: SOLVERS[solver].make(fit_intercept=False, tol=DEFAULT_TOL).fit_path(X, y, alphas)

    def score(result: Any) -> Row:
        return {"duality_gap": relative_gap(X, y, getattr(result, "coef_path_", result), alphas, centre=False)}

    peers = {solver: theirs(solver) for solver in _WORK["path"].peers}
    return race({"lasso": lambda: lasso_path(X, y, alphas=alphas)[1], **peers}, score, repeat)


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

    return race({ours: lambda: fit(ours), peer: lambda: fit(peer)}, score, repeat)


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
        "lasso-relaxed", ("glmnet-relaxed",), list(SETTINGS), 20, "Our relaxed Lasso is 20 times as fast as glmnet's"
    ),
}


def on_case(work: str, case: str, seed: int) -> list[Row]:
    """One race on one generated problem."""
    problem, rivals = _CASES[case](seed), _WORK[work]
    X, y = in_order(problem.X, "F"), problem.y
    rows = time_paths(X, y) if work == "path" else time_tuning(X, y, rivals.ours, rivals.peers[0])
    return [{"work": work, "case": case, "seed": seed} | row for row in rows]


def relaxed(case: str, seed: int) -> list[Row]:
    """Both relaxed Lassos on one draw. Successive seeds go through the signals, correlations and noise levels."""
    signal, correlation = _SIGNALS_AND_CORRELATIONS[seed % len(_SIGNALS_AND_CORRELATIONS)]
    problem = standard_problem(case, signal, correlation, SNRS[seed % len(SNRS)], seed)
    X, rivals = in_order(problem.X, "F"), _WORK["relaxed"]

    def fit(solver: str) -> Callable[[], Any]:
        return lambda: SOLVERS[solver].make().fit(X, problem.y)

    calls = {solver: fit(solver) for solver in (rivals.ours, *rivals.peers)}
    rows = race(calls, lambda model: {"relative_risk": problem.relative_risk(model.coef_)}, repeat=False)
    return [{"work": "relaxed", "case": case, "seed": seed} | row for row in rows]


def _cells(full: bool) -> list[Cell]:
    seeds, draws = range(100, 103 if full else 101), range(100, 220 if full else 112)
    races = [(work, case) for work, rivals in _WORK.items() if work != "relaxed" for case in rivals.cases]
    cells = [cell(on_case, work=work, case=case, seed=seed) for work, case in races for seed in seeds]
    return cells + [cell(relaxed, case=case, seed=seed) for case in SETTINGS for seed in draws]


def _speeds(rows: pd.DataFrame, work: str) -> pd.DataFrame:
    """For each case. A fit of ours that did not converge has no time."""
    runs = converged_times(select(rows, work=work))
    return speed_over_fastest(runs, _WORK[work].ours, _WORK[work].peers)


def _risks(rows: pd.DataFrame) -> pd.DataFrame:
    return over_best(select(rows, work="relaxed"), "lasso-relaxed", _WORK["relaxed"].peers, "relative_risk")


def _least_speed(rows: pd.DataFrame, work: str) -> Ratio:
    return least_of_cases(_speeds(rows, work))


def _tables(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    measures = [name for name in ("seconds", "duality_gap", "difference") if name in rows]
    seconds = rows.groupby(["work", "case", "solver"], sort=False)[measures].median().reset_index()
    speeds = pd.concat({work: _speeds(rows, work) for work in _WORK}, names=["work"])
    speeds = speeds.rename(columns={"peer": "fastest_peer", "ratio": "speedup"}).reset_index()
    return {"speedups": speeds, "seconds": seconds, "relaxed risk": _risks(rows).reset_index()} | left_out(rows)


def _speed_claim(rows: pd.DataFrame, work: str) -> Claim:
    rivals, runs = _WORK[work], select(rows, work=work)
    statement = (
        f"The time of {' or '.join(rivals.peers)}, at its best, over ours: the least of {'; '.join(rivals.cases)}. "
        f"Seeds a case: {runs['seed'].nunique()}"
    )
    return unless_missing(speedup(rivals.claim, statement, _least_speed(rows, work), rivals.target), runs, rivals.peers)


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
