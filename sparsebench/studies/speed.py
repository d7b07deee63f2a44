"""`HadamardGDCV` and `LassoCV` against the tuned peers: time and error, through the public `fit`."""

from typing import Any

import pandas as pd

from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.isolation import measure_all
from sparsebench.harness.measure import Row
from sparsebench.harness.peers import abess_default_sizes
from sparsebench.harness.solvers import Solver
from sparsebench.harness.spelling import resolve_solvers
from sparsebench.harness.tasks import problem_task
from sparsebench.harness.timing import pass_seconds
from sparsebench.problems.generator import make_problem
from sparsebench.studies.standings import (
    Ratio,
    figure,
    left_out,
    mean_of_cases,
    mean_ratio,
    missing_peers,
    over_best,
    peers_that_ran,
    speed_over_fastest,
    unless_missing,
)
from sparsebench.studies.study import Claim, Plot, Study, measured_on, speedup, targets
from sparsebench.studies.tools import seed_count

OURS, OUR_LASSO, SKLEARN, ORACLE = "hadamard-cv", "lasso-cv", "sklearn-lasso-cv", "oracle-least-squares"
SPIKE_SLAB = "spike-slab"
_NAMES = {OURS: "HadamardGDCV", SPIKE_SLAB: "SpikeSlabRegressor", OUR_LASSO: "Our LassoCV"}
_LASSOS = (SKLEARN, "glmnet-cv", "adelie-cv")
_ABESS = ("abess", "abess-short")
_SLOW = ("glmnet-relaxed", "sklearn-omp-cv", "sklearn-lars-cv", "skglm-mcp")
_PEERS = (*_LASSOS, *_ABESS, *_SLOW)
_RIVALS = {"the best Lasso": _LASSOS, "the best peer": _PEERS, "scikit-learn's LassoCV": (SKLEARN,), "abess": _ABESS}
_SHORT_SEARCH = 64  # sizes; on tall data abess's default would try every one, for minutes
_FIRST_SEED = 100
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
_IN_WORDS = {
    "wide": "on wide data",
    "small": "on small data",
    "tall": "on tall data",
    "equicorrelated": "on equally correlated columns",
    "mixed sizes": "with coefficients of mixed sizes",
    "pure noise": "on pure noise",
    "at the floor": "with coefficients at the noise floor",
    "under the floor": "with coefficients under the noise floor",
}
_DRAWN = f"solver in {[OURS, OUR_LASSO, *_LASSOS]} and regime != 'pure noise' and regime != 'under the floor'"


def _solvers(regime: str, shape: tuple[int, int, int], with_slowest: bool) -> list[Solver]:
    n_samples, n_features, n_nonzero = shape
    chosen: list[str | Solver] = [OURS, SPIKE_SLAB, OUR_LASSO, "glmnet-cv", "adelie-cv", ORACLE]
    if with_slowest or regime in ("small", "tall", *_WEAK):
        chosen.append(SKLEARN)
    if regime == "small" or (with_slowest and shape == _WIDE[0][0]):
        chosen += [*_SLOW, "hadamard-increasing"]
    elif regime == "at the floor":
        chosen.append("glmnet-relaxed")
    # abess's own, shorter search is faster than ours, so it competes wherever it can reach the true size.
    sizes = list(abess_default_sizes(n_samples, n_features)[:_SHORT_SEARCH])
    if n_nonzero in sizes:
        chosen.append(Solver("abess-short", "abess:LinearRegression", parameters={"support_size": sizes}, order="F"))
    else:
        chosen.append("abess")
    return resolve_solvers(chosen)


def tuned(regime: str, shape: tuple[int, int, int], options: dict[str, Any], seed: int, slowest: bool) -> list[Row]:
    """The solvers that tune themselves, on one problem. Those far slower than another peer run only if `slowest`."""
    problem = make_problem(*shape, **options, random_state=seed)
    case = "{}: {} {} x {}, k = {}".format(regime, problem.design, *shape)
    labels = {"regime": regime, "case": case, "pass_seconds": pass_seconds(problem.X)}
    return [labels | row for row in measure_all(_solvers(regime, shape, slowest), problem_task(problem, n_test=0))]


def _cells(full: bool) -> list[Cell]:
    cases = [*(("wide", case) for case in (_WIDE + _WIDER if full else _WIDE)), *_OTHER.items()]
    return [
        cell(tuned, regime=regime, shape=shape, options=options, seed=seed, slowest=full or seed == _FIRST_SEED)
        for regime, (shape, options) in cases
        for seed in range(_FIRST_SEED, _FIRST_SEED + (3 if regime == "wide" else 5) * (2 if full else 1))
    ]


def _standing(rows: pd.DataFrame, ours: str, peers: tuple[str, ...]) -> pd.DataFrame:
    speed, error = speed_over_fastest(rows, ours, peers), over_best(rows, ours, peers, "squared_error")
    return speed.add_prefix("speed_").join(error.add_prefix("error_"))


def _headline(rows: pd.DataFrame, ours: str, peers: tuple[str, ...]) -> Row:
    """Geometric means over the cases, and the names of the peers that they are against."""
    cases = _standing(rows, ours, peers)
    headline: Row = {}
    for measure in ("speed", "error"):
        headline[measure] = mean_ratio(cases[f"{measure}_ratio"]).ratio
        headline[f"{measure}_peer"] = ", ".join(cases[f"{measure}_peer"].unique())
    return headline | {"without": missing_peers(rows, peers)}


def _tables(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    ours = rows[rows["solver"] == OURS]
    passes = (ours["seconds"] / ours["pass_seconds"]).groupby(ours["case"]).median().rename("passes")
    seconds = rows.pivot_table("seconds", "case", "solver", "median", sort=False).rename_axis(columns=None)
    cases = {
        "seconds": seconds.join(passes),
        "against lassos": _standing(rows, OURS, _LASSOS),
        "against all": _standing(rows, OURS, _PEERS),
        "spike-slab": _standing(rows, SPIKE_SLAB, _LASSOS),
        "our lasso": _standing(rows, OUR_LASSO, _LASSOS),
    }
    headlines = [
        {"solver": solver, "regime": regime, "against": rival} | _headline(part, solver, _RIVALS[rival])
        for solver, rivals in {OURS: list(_RIVALS), OUR_LASSO: ["the best Lasso", "scikit-learn's LassoCV"]}.items()
        for regime, part in rows.groupby("regime", sort=False)
        if regime in ("wide", "tall", "at the floor")
        for rival in rivals
    ]
    tables = {name: table.reset_index() for name, table in cases.items()}
    return tables | {"headlines": pd.DataFrame(headlines)} | left_out(rows)


def _speed(rows: pd.DataFrame, ours: str, peers: tuple[str, ...]) -> Ratio:
    return mean_of_cases(speed_over_fastest(rows, ours, peers))


def _setting(rows: pd.DataFrame) -> str:
    cases = "; ".join(case.partition(": ")[2] for case in rows["case"].unique())
    return f"Problems: {cases}, with {seed_count(rows)} seeds each"


def _speed_claim(rows: pd.DataFrame, regime: str, ours: str, peers: tuple[str, ...], target: float) -> Claim:
    part, estimator = rows[rows["regime"] == regime], _NAMES[ours]
    rival = {_LASSOS: "the fastest tuned Lasso", _PEERS: "the fastest peer of any kind"}.get(peers, SKLEARN)
    times = "at least" if target == 1 else f"{target:g} times"
    claim = speedup(
        f"{estimator} is {times} as fast as {rival} {_IN_WORDS[regime]}",
        f"The time of the fastest peer ({peers_that_ran(part, peers)}) over ours, tuning included: the geometric mean "
        f"over problems of the ratio of totals, on the seeds where the peer ran and converged. {_setting(part)}",
        _speed(part, ours, peers),
        target,
    )
    return unless_missing(claim, part, peers)


def _error_claim(rows: pd.DataFrame, regime: str) -> Claim:
    part, most = rows[rows["regime"] == regime], 1.3 if regime in _WEAK else 1
    rival = "the tuned Lassos that ran" if missing_peers(part, _LASSOS) else "the best tuned Lasso"
    return Claim(
        f"HadamardGDCV is {'nearly' if most > 1 else 'at least'} as accurate as {rival} {_IN_WORDS[regime]}",
        f"HadamardGDCV's squared error over that of the most accurate peer ({peers_that_ran(part, _LASSOS)}): "
        f"the ratio of totals, on the seeds where the peer ran and converged. {_setting(part)}",
        _headline(part, OURS, _LASSOS)["error"],
        high=most,
    )


def _claims(rows: pd.DataFrame) -> list[Claim]:
    wide = rows[rows["regime"] == "wide"]
    errors = wide.pivot(index=["case", "seed"], columns="solver", values="squared_error")
    near_oracle = [
        Claim(
            f"On wide data, {_NAMES[ours]} is nearly as accurate as an oracle that knows the support",
            f"The median of {_NAMES[ours]}'s squared error over that of least squares on the true support",
            (errors[ours] / errors[ORACLE]).median(skipna=False),
            high=1.2,
        )
        for ours in (OURS, SPIKE_SLAB)
    ]
    return [
        _speed_claim(rows, "wide", OURS, _LASSOS, 100),
        _speed_claim(rows, "wide", OURS, _PEERS, 3),
        _speed_claim(rows, "wide", OUR_LASSO, _LASSOS, 10),
        _speed_claim(rows, "wide", SPIKE_SLAB, (SKLEARN,), 20),
        *(_speed_claim(rows, regime, OURS, _LASSOS, 1 if regime in _WEAK else 10) for regime in _OTHER),
        *targets("accuracy", *measured_on(_setting(wide), *near_oracle)),
        *targets("accuracy", *(_error_claim(rows, regime) for regime in _OTHER)),
    ]


def _finding(rows: pd.DataFrame) -> str:
    wide = rows[rows["regime"] == "wide"]
    return (
        f"On wide data, HadamardGDCV is {_speed(wide, OURS, _LASSOS).in_words()} the fastest tuned Lasso "
        f"({peers_that_ran(wide, _LASSOS)}), with {figure(_headline(wide, OURS, _LASSOS)['error'])} times the squared "
        f"error of the most accurate, and our LassoCV is {_speed(wide, OUR_LASSO, _LASSOS).in_words()} the fastest."
    )


STUDY = Study(
    "Speed of the cross-validated estimators",
    _cells,
    _claims,
    _tables,
    plots=[
        Plot(
            "seconds",
            "Each box spans the seeds, and for wide data the problems too.",
            kind="box",
            x="seconds",
            y="solver",
            panel="regime",
            where=_DRAWN,
            log="x",
            title="Time of a tuned fit on six kinds of problem: ours (hadamard-cv, lasso-cv) and other Lassos",
            x_label="Seconds (less is better)",
            y_label="Solver",
        ),
        Plot(
            "error",
            "The errors of the same fits. The floor is the size under which a coefficient is lost in the noise.",
            kind="box",
            x="squared_error",
            y="solver",
            panel="regime",
            where=_DRAWN,
            log="x",
            title="Error of the coefficients on six kinds of problem: ours (hadamard-cv, lasso-cv) and other Lassos",
            x_label="Squared error (less is better)",
            y_label="Solver",
        ),
        Plot(
            "frontier",
            "The one wide problem on which every peer runs. The slowest run on fewer seeds at the quick size.",
            kind="scatter",
            x="seconds",
            y="squared_error",
            where="case == 'wide: gaussian 500 x 10000, k = 25'",
            log="xy",
            title="Error against time at 500 x 10,000: bottom left is best",
            x_label="Seconds to fit, tuning included",
            y_label="Squared coefficient error",
        ),
    ],
    method="All solvers get the same problems and thread count, and those that cross-validate use five folds. A speed "
    "ratio is the fastest converged peer's time over ours, and an error ratio is ours over the most accurate one's, "
    "both summed over seeds; low and high are 95% intervals. The tuned Lassos are scikit-learn's, glmnet's and "
    "adelie's. passes is HadamardGDCV's time over that of one product X @ w.",
    finding=_finding,
)
