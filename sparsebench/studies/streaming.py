"""`OnlineSparseRegressor` in one pass against the batch Lasso and SGD, and the speed of the online learners."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import QuantileRegressor, SGDRegressor

from sparsebench.estimators.ball_learners import ExponentiatedGradient
from sparsebench.estimators.online_sparse import OnlineSparseRegressor
from sparsebench.estimators.saew import SAEW
from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.measure import Row, measure
from sparsebench.harness.metrics import squared_error
from sparsebench.harness.solvers import SOLVERS
from sparsebench.harness.tasks import problem_task
from sparsebench.harness.timing import timed
from sparsebench.studies.standings import mean_ratio
from sparsebench.studies.streams import mean, paper_problem, scores
from sparsebench.studies.study import Claim, Plot, Study, every, measured_on
from sparsebench.studies.tools import average, exponent, median, seed_count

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
_SGD, _LASSO = "sklearn-sgd", "sklearn-lasso-cv"
_RIVER_SEEDS = 4  # it takes seconds for each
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
    """Rows a second through `partial_fit`, in calls of `chunk` rows."""
    problem = paper_problem(0, n, d)

    def feed(make: Callable[[], Any]) -> Any:
        model = make()
        for start in range(0, n, chunk):
            model.partial_fit(problem.X[start : start + chunk], problem.y[start : start + chunk])
        return model.coef_

    labels = {"part": "speed", "case": f"{n} x {d}, {chunk} a call"}
    return [
        labels | {"solver": name, "rows_a_second": n / timed(partial(feed, make), 5).seconds}
        for name, make in _LEARNERS.items()
    ]


_SPEEDS = [(50_000, 500, 50_000), (4000, 10_000, 4000), (2000, 500, 1), (2000, 500, 2000)]


def _cells(full: bool) -> list[Cell]:
    seeds = range(30)
    return [
        *(cell(accuracy, setting=setting, seed=s) for setting in _SETTINGS if setting != "20,000 rows" for s in seeds),
        *(cell(accuracy, setting="20,000 rows", seed=s) for s in range(30 if full else 10)),
        *(cell(long_stream, seed=s) for s in range(10)),
        *(cell(pinball, seed=s, with_peer=s == 0) for s in seeds),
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


def _claims(rows: pd.DataFrame) -> list[Claim]:
    def over_lasso(setting: str, column: str) -> float:
        means = mean(rows, setting, column)
        return float(np.exp(means["online"] - means[_LASSO]))

    def means(part: str) -> str:
        return f"Means of {seed_count(rows, part=part)} seeds"

    rates, main = _tables(rows)["rows a second"].filter(like="over"), mean(rows, "main")
    long = rows[rows["part"] == "long"].groupby("n_samples")["log_error"].agg(average)
    seconds, miss = mean(rows, "pinball", "seconds"), mean(rows, "pinball", "miss")
    nonzero = median(rows, "n_nonzero", part="main", solver="online")
    sparse = [over_lasso(setting, "log_error") for setting in ("main", "correlation 0.5")]
    tuned, claims = main["sgd tuned in hindsight"] - main["saew tuned in hindsight"], []
    for name, (_, most) in _SETTINGS.items():
        risk = mean(rows, name, "log_risk")["online"]
        claims += measured_on(
            means(name), Claim(name, f"The default's log excess risk in one pass: {name}", risk, high=most)
        )
    return [
        *claims,
        Claim(
            "non-zeros",
            f"Its non-zeros, of five true. The median of {seed_count(rows, part='main')} seeds",
            nonzero,
            4,
            6,
        ),
        *measured_on(
            means("long"),
            Claim(
                "rate",
                "Its error falls like 1 / n (slope to 100,000 rows, d = 100)",
                exponent(np.exp(long)),
                -1.3,
                -0.75,
            ),
        ),
        *measured_on(
            f"Geometric means of {seed_count(rows, part='main')} seeds",
            every("lasso", "Its error over LassoCV's (the worse of correlations 0 and 0.5)", sparse, high=1.5),
            Claim(
                "lasso 0.9",
                "Its excess risk over LassoCV's, correlation 0.9",
                over_lasso("correlation 0.9", "log_risk"),
                high=4,
            ),
            Claim(
                "sgd", "Tuned SAEW is well ahead of tuned SGD (log of the error ratio)", tuned, high=0.3, refutes=True
            ),
        ),
        *measured_on(
            means("pinball"),
            Claim(
                "quantile",
                "Its log error at the 0.8 quantile, in one pass",
                mean(rows, "pinball")["online, one pass"],
                high=-6.2,
            ),
            Claim(
                "pinball speed",
                "Its pinball fit is 50x QuantileRegressor, which is timed on one seed",
                seconds["sklearn-quantile"] / seconds["online"],
                50,
            ),
            Claim(
                "coverage", "The distance from 0.8 of that fit's coverage of 10,000 new rows", miss["online"], high=0.03
            ),
        ),
        *measured_on(
            "Rows a second, one seed",
            *(
                every(
                    f"{name} speed",
                    f"{name} over one epoch of SGD (the lesser of d = 500 and 10,000)",
                    rates[f"{name} over sgd"][:2],
                    least,
                )
                for name, least in {"eg": 3, "saew": 2, "online": 2}.items()
            ),
            every("one row", "One row a call is 5x SGDRegressor (the least of eg, saew and online)", rates.iloc[2], 5),
        ),
    ]


STUDY = Study(
    "The streaming default, and the speed of the online learners",
    _cells,
    _claims,
    _tables,
    [
        Plot(
            "main",
            "Log squared error on the main problem. Only sklearn-lasso-cv sees the rows more than once.",
            "box",
            "log_error",
            "solver",
            where="part == 'main'",
        ),
        Plot(
            "long",
            "The default's error keeps falling like 1 / n.",
            "line",
            "n_samples",
            "log_error",
            where="part == 'long'",
            log="x",
        ),
    ],
    "The main problem is 2000 x 500 with five non-zeros and noise 0.1. Solvers have their defaults unless their "
    "name says otherwise. Means over seeds.",
)
