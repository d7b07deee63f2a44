"""`OnlineSparseRegressor` in one pass against the batch Lasso and SGD, and the speed of the online learners."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import QuantileRegressor, SGDRegressor

from sparsebench.estimators.online.ball_learners import ExponentiatedGradient
from sparsebench.estimators.online.saew import SAEW
from sparsebench.estimators.online.sparse import OnlineSparseRegressor
from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.measure import Row, measure
from sparsebench.harness.metrics import squared_error
from sparsebench.harness.solvers import SOLVERS
from sparsebench.harness.tasks import problem_task
from sparsebench.harness.timing import timed
from sparsebench.kernels.online.elementary import exponentials
from sparsebench.studies.online.streams import mean, paper_problem, scores
from sparsebench.studies.rounds import in_rounds
from sparsebench.studies.standings import Ratio, figure, least, mean_ratio, paired_ratio, timing_ratio
from sparsebench.studies.study import Claim, Plot, Study, every, measured_on, speedup, targets
from sparsebench.studies.tools import average, exponent, median, seed_count, select

# Changes from the main problem, and the highest mean log excess risk that passes.
_SETTINGS: dict[str, tuple[dict[str, Any], float]] = {
    "main": ({}, -8.4),
    "500 rows": ({"n": 500}, -6.0),
    "noise 1": ({"noise": 1}, -2.8),
    "noise 0.001": ({"noise": 0.001}, -16.5),
    "20 non-zeros": ({"k": 20}, -6.0),
    "correlation 0.5": ({"design": "toeplitz", "correlation": 0.5}, -8.2),
    "correlation 0.9": ({"design": "toeplitz", "correlation": 0.9}, -5.6),
    "dense": ({"d": 50, "k": 50}, -5.3),
    "two columns": ({"d": 2, "k": 2, "noise": 0.3}, -7.4),
    "20,000 rows": ({"d": 100, "n": 20_000}, -11.0),
}
_IN_WORDS = {
    "main": "with 5 non-zeros among 500 columns",
    "500 rows": "from only 500 rows",
    "noise 1": "under heavy noise",
    "noise 0.001": "under almost no noise",
    "20 non-zeros": "with 20 non-zeros",
    "correlation 0.5": "on correlated columns",
    "correlation 0.9": "on strongly correlated columns",
    "dense": "when no coefficient is zero",
    "two columns": "with only two columns",
    "20,000 rows": "from 20,000 rows",
}
_MAIN = "2000 x 500, five non-zeros, noise 0.1"
_SGD, _LASSO, _EXPONENTIALS = "sklearn-sgd", "sklearn-lasso-cv", "exponentials"
_RIVER_SEEDS = 4  # it takes seconds for each
_QUANTILE_SEEDS = 5  # and so does QuantileRegressor
_LEARNERS: dict[str, Callable[[], Any]] = {
    _SGD: partial(SGDRegressor, penalty="l1", shuffle=False),  # in order, as the others; it is faster so
    "eg": ExponentiatedGradient,
    "saew": SAEW,
    "online": OnlineSparseRegressor,
}


def accuracy(setting: str, seed: int) -> list[Row]:
    """One pass of the online learners, and the batch Lasso."""
    problem = paper_problem(seed, **{"n": 2000} | _SETTINGS[setting][0])
    X, y = problem.X, problem.y
    models = {"online": OnlineSparseRegressor().partial_fit(X, y), _LASSO: SOLVERS[_LASSO].make().fit(X, y)}
    models[_SGD] = SGDRegressor(penalty="l1", random_state=0).partial_fit(X, y)
    if setting == "main":
        tuned = SGDRegressor(penalty="l1", alpha=0.01, eta0=0.02, random_state=0)
        models |= {
            "sgd tuned in hindsight": tuned.partial_fit(X, y),
            "saew tuned in hindsight": SAEW(5, 30, 1, fit_intercept=False).fit(X, y),
        }
    labels = {"part": setting, "seed": seed, "n_samples": y.size}
    rows = [
        labels
        | {
            "solver": name,
            "log_error": np.log(squared_error(model.coef_, problem.coef)),
            "n_nonzero": np.count_nonzero(model.coef_),
        }
        | {"log_risk": np.log(problem.excess_risk(model.coef_, np.sum(model.intercept_)))}
        for name, model in models.items()
    ]
    if setting == "main" and seed < _RIVER_SEEDS:
        row = measure(SOLVERS["river-ftrl"], problem_task(problem, 0), repeats=1)
        rows.append(
            labels
            | {"solver": row["solver"], "status": row["status"], "log_error": np.log(row.get("squared_error", np.nan))}
        )
    return rows


def long_stream(seed: int) -> list[Row]:
    """The error at d = 100 as the stream goes on."""
    problem, model, rows = paper_problem(seed, d=100), OnlineSparseRegressor(), []
    for X, y in problem.stream(100_000, 2000):
        if model.partial_fit(X, y).n_samples_seen_ in (2000, 6000, 16_000, 40_000, 100_000):
            rows.append(
                {
                    "part": "long",
                    "solver": "online",
                    "seed": seed,
                    "n_samples": model.n_samples_seen_,
                    **scores(model, problem),
                }
            )
    return rows


def pinball(seed: int, with_peer: bool) -> list[Row]:
    """The 0.8 quantile: one pass, `fit`, and one fit of scikit-learn's linear program."""
    problem = paper_problem(seed, 2000)
    (X, y), make = problem.test_rows(10_000), partial(OnlineSparseRegressor, loss="pinball", quantile=0.8)
    fits = {"online, one pass": make().partial_fit, "online": make().fit}
    if with_peer:
        fits["sklearn-quantile"] = QuantileRegressor(quantile=0.8, alpha=0.02).fit
    rows = []
    for name, fit in fits.items():
        timing = timed(partial(fit, problem.X, problem.y), 1) if name != "online, one pass" else None
        model = timing.result if timing else fit(problem.X, problem.y)
        row = {"part": "pinball", "solver": name, "seed": seed, "n_samples": 2000, **scores(model, problem)}
        rows.append(
            row | {"seconds": timing.seconds if timing else np.nan, "miss": abs(np.mean(y <= model.predict(X)) - 0.8)}
        )
    return rows


def speed(n: int, d: int, chunk: int) -> list[Row]:
    """Rows a second through `partial_fit`, in calls of `chunk` rows; and of an exponential for each corner alone."""
    problem = paper_problem(0, n, d)

    def feed(make: Callable[[], Any]) -> Any:
        model = make()
        for start in range(0, n, chunk):
            model.partial_fit(problem.X[start : start + chunk], problem.y[start : start + chunk])
        return model.coef_

    labels = {"part": "speed", "case": f"{n} x {d}, {chunk} a call"}
    calls = {name: partial(feed, make) for name, make in _LEARNERS.items()}
    times = in_rounds(calls | {_EXPONENTIALS: partial(exponentials, np.linspace(-9, 0, 2 * d), np.empty(2 * d), n)})
    return [labels | {"solver": name, "rows_a_second": n / row["seconds"], **row} for name, row in times.items()]


_SPEEDS = [(50_000, 500, 50_000), (4000, 10_000, 4000), (2000, 500, 1), (2000, 500, 2000)]
_WHOLE_STREAMS, _ROW_BY_ROW = slice(0, 2), slice(2, 3)


def _cells(full: bool) -> list[Cell]:
    seeds = range(30)
    return [
        *(cell(accuracy, setting=setting, seed=s) for setting in _SETTINGS if setting != "20,000 rows" for s in seeds),
        *(cell(accuracy, setting="20,000 rows", seed=s) for s in range(30 if full else 10)),
        *(cell(long_stream, seed=s) for s in range(10)),
        *(cell(pinball, seed=s, with_peer=s < _QUANTILE_SEEDS) for s in seeds),
        *(cell(speed, n=n, d=d, chunk=chunk) for n, d, chunk in _SPEEDS),
    ]


def _error_ratios(rows: pd.DataFrame) -> pd.DataFrame:
    """The default's squared error over each other solver's on the main problem, on the seeds that they share."""
    logs = rows[rows["part"] == "main"].pivot(index="seed", columns="solver", values="log_error")
    online = logs.pop("online")
    ratios = {peer: mean_ratio(np.exp(online - logs[peer])[logs[peer].notna()]) for peer in logs}
    return pd.DataFrame(ratios.values(), pd.Index(ratios, name="against")).sort_values("ratio", ascending=False)


def _tables(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    risks = rows[rows["part"].isin(list(_SETTINGS))].pivot_table("log_risk", "part", "solver", sort=False)
    rates = rows[rows["part"] == "speed"].pivot_table("rows_a_second", "case", "solver", sort=False)
    rates = rates.join(rates.drop(columns=_SGD).div(rates[_SGD], axis=0).add_suffix(" over sgd"))
    tables = {"log excess risk": risks[["online", _LASSO, _SGD]], "rows a second": rates}
    tables["error ratios"] = _error_ratios(rows)
    return {name: table.rename_axis(columns=None).reset_index() for name, table in tables.items()}


def _over_lasso(rows: pd.DataFrame, setting: str, column: str) -> float:
    means = mean(rows, setting, column)
    return float(np.exp(means["online"] - means[_LASSO]))


def _risk_claim(rows: pd.DataFrame, setting: str) -> Claim:
    changes, most = _SETTINGS[setting]
    but = ", but " + ", ".join(f"{key} = {value}" for key, value in changes.items()) if changes else ""
    return Claim(
        f"One pass of the online default is accurate {_IN_WORDS[setting]}",
        f"OnlineSparseRegressor's log excess risk, the mean of {seed_count(rows, part=setting)} seeds. {_MAIN}{but}",
        mean(rows, setting, "log_risk")["online"],
        high=most,
    )


def _accuracy_claims(rows: pd.DataFrame) -> list[Claim]:
    long = rows[rows["part"] == "long"].groupby("n_samples")["log_error"].agg(average)
    return [
        *(_risk_claim(rows, setting) for setting in _SETTINGS),
        Claim(
            "The online default's error falls like 1 / n",
            "The log-log slope of OnlineSparseRegressor's squared error from 2000 to 100,000 rows, at d = 100. "
            f"Means of {seed_count(rows, part='long')} seeds",
            exponent(np.exp(long)),
            low=-1.3,
            high=-0.75,
        ),
        *measured_on(
            f"{_MAIN}; {seed_count(rows, part='main')} seeds",
            Claim(
                "The online default keeps about the true number of non-zeros",
                "The median number of OnlineSparseRegressor's non-zeros after one pass",
                median(rows, "n_nonzero", part="main", solver="online"),
                low=4,
                high=6,
            ),
            every(
                "One pass has at most 1.5 times the error of a tuned batch Lasso",
                "OnlineSparseRegressor's squared error over that of scikit-learn's LassoCV: the geometric mean, at "
                "the worse of correlations 0 and 0.5",
                [_over_lasso(rows, setting, "log_error") for setting in ("main", "correlation 0.5")],
                high=1.5,
            ),
            Claim(
                "On strongly correlated columns, one pass has at most 4 times the risk of a tuned batch Lasso",
                "OnlineSparseRegressor's excess risk over that of scikit-learn's LassoCV: the geometric mean, at "
                "correlation 0.9",
                _over_lasso(rows, "correlation 0.9", "log_risk"),
                high=4,
            ),
        ),
        *measured_on(
            f"{_MAIN}; the mean of {seed_count(rows, part='pinball')} seeds",
            Claim(
                "One pass of the online default estimates a quantile accurately",
                "OnlineSparseRegressor's log squared error at the 0.8 quantile",
                mean(rows, "pinball")["online, one pass"],
                high=-6.2,
            ),
            Claim(
                "The online default's 0.8 quantile covers 80% of new rows",
                "The distance from 0.8 of the share of 10,000 new rows that are under the fitted quantile",
                mean(rows, "pinball", "miss")["online"],
                high=0.03,
            ),
        ),
    ]


def _least_speed(rows: pd.DataFrame, solvers: list[str], cases: slice, rival: str = _SGD) -> Ratio:
    """The least of these solvers' speeds over the rival's, in these of the `_SPEEDS`."""
    runs = [case.set_index("solver") for _, case in select(rows, part="speed").groupby("case", sort=False)]
    pairs = [(case.loc[solver], case.loc[rival]) for case in runs[cases] for solver in solvers]
    return least(timing_ratio(ours["rows_a_second"] / other["rows_a_second"], ours, other) for ours, other in pairs)


def _speed_claims(rows: pd.DataFrame) -> list[Claim]:
    seconds = select(rows, part="pinball").pivot(index="seed", columns="solver", values="seconds")
    seconds = seconds.dropna(subset="sklearn-quantile")
    learners = {"eg": ("Exponentiated gradient", 3), "saew": ("SAEW", 2), "online": ("The online default", 2)}
    return [
        speedup(
            "The online default fits a quantile 50 times as fast as scikit-learn",
            f"QuantileRegressor's total time over OnlineSparseRegressor's. {_MAIN}. Seeds: {len(seconds)}",
            paired_ratio(seconds["sklearn-quantile"], seconds["online"]),
            target=50,
        ),
        *(
            speedup(
                f"{words} streams rows {target} times as fast as scikit-learn's SGD",
                f"The time of one epoch of SGDRegressor over {name}'s: the lesser of d = 500 and 10,000, one seed",
                _least_speed(rows, [name], _WHOLE_STREAMS),
                target,
            )
            for name, (words, target) in learners.items()
        ),
        *(
            speedup(
                f"{learners[name][0]} takes at most 1.5 times as long as its exponentials alone",
                f"The time of 2d of our own vectorised exponentials a row over {name}'s: the lesser of d = 500 and "
                "10,000, one seed",
                _least_speed(rows, [name], _WHOLE_STREAMS, _EXPONENTIALS),
                target=1 / 1.5,
            )
            for name in ("eg", "saew")
        ),
        speedup(
            "Fed one row a call, the online learners are 5 times as fast as scikit-learn's SGD",
            "SGDRegressor's time over ours at 2000 x 500: the least of eg, saew and online, one seed",
            _least_speed(rows, list(learners), _ROW_BY_ROW),
            target=5,
        ),
    ]


def _claims(rows: pd.DataFrame) -> list[Claim]:
    main = mean(rows, "main")
    ahead = Claim(
        "Tuned SAEW is much more accurate than tuned SGD",
        "The log of SGD's squared error over SAEW's, both tuned in hindsight. "
        f"{_MAIN}; the mean of {seed_count(rows, part='main')} seeds",
        main["sgd tuned in hindsight"] - main["saew tuned in hindsight"],
        high=0.3,
        refutes=True,
    )
    return [ahead, *targets("accuracy", *_accuracy_claims(rows)), *_speed_claims(rows)]


def _finding(rows: pd.DataFrame) -> str:
    return (
        f"In one pass over 2000 x 500, OnlineSparseRegressor has {figure(_over_lasso(rows, 'main', 'log_error'))} "
        "times the squared error of scikit-learn's tuned batch Lasso, and on the less favourable of two long streams "
        f"it is {_least_speed(rows, ['online'], _WHOLE_STREAMS).in_words()} scikit-learn's SGD."
    )


STUDY = Study(
    "The streaming default, and the speed of the online learners",
    _cells,
    _claims,
    _tables,
    plots=[
        Plot(
            "main",
            "Log squared error on the main problem. Only sklearn-lasso-cv sees the rows more than once.",
            kind="box",
            x="log_error",
            y="solver",
            where="part == 'main'",
            title="Error after one pass over 2000 x 500, beside a batch Lasso (sklearn-lasso-cv)",
            x_label="Natural log of the squared error (less is better)",
            y_label="Solver",
        ),
        Plot(
            "long",
            "The median and quartiles of the seeds. An error like 1 / n falls by 2.3 for each tenfold n.",
            kind="line",
            x="n_samples",
            y="log_error",
            where="part == 'long'",
            log="x",
            title="Error of OnlineSparseRegressor as the stream goes on",
            x_label="Rows seen",
            y_label="Natural log of the squared error",
        ),
    ],
    method="The main problem is 2000 x 500 with five non-zeros and noise 0.1. Solvers have their defaults unless their "
    "name says otherwise. Means over seeds.",
    finding=_finding,
)
