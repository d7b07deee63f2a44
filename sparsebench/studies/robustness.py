"""Every default on a mixture of unlike problems, beside a well-run counterpart and the mean."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import has_fit_parameter

from sparsebench.common import Array
from sparsebench.estimators.penalised.elastic_net_cv import ElasticNetCV
from sparsebench.estimators.penalised.lasso_cv import LassoCV
from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.measure import Row
from sparsebench.harness.solvers import SOLVERS
from sparsebench.problems.mixture import MixedProblem, mixed_problem
from sparsebench.studies.generalised import robust_outcomes
from sparsebench.studies.online import robust_streams
from sparsebench.studies.online.robust_streams import share_over
from sparsebench.studies.standings import figure
from sparsebench.studies.study import Claim, Plot, Study, measured_on, targets
from sparsebench.studies.tools import geometric_mean

_FIRST_SEED, _PROBLEMS_A_CELL, _LEAST_ROWS, _WORST = 100_000, 25, 40, 10
_TRAITS = ["seed", "n_samples", "n_features", "true_nonzero", "snr", "columns", "sizes", "noise", "order", "weights"]


class Bound(NamedTuple):
    """A default's test error over its counterpart's: the most for its geometric mean, and for its tail."""

    counterpart: str
    typical: float
    tail: float = 5.0  # the ratio that is exceeded in at most `share` of the problems
    share: float = 0.03


_FIRST_CHOICES = ("hadamard-cv", "spike-slab")
_MAIN = dict.fromkeys(_FIRST_CHOICES, Bound("LassoCV", 0.95, 2, 0.005))
_MAIN["hadamard-increasing"] = Bound("LassoCV", 1.1, 3, 0.01)
# Predicting the mean fails each bound: it has about 5 times the Lasso's error, and 1.5 times SGD's.
_OTHERS = {
    **dict.fromkeys(("hadamard-constant", "hadamard-positive", "product", "mirror-hyperbolic"), Bound("LassoCV", 1.15)),
    **dict.fromkeys(("boosting-l2", "boosting-stagewise", "boosting-steepest", "seqsew"), Bound("LassoCV", 1.25)),
    **dict.fromkeys(("online", "screening", "lasso-cv", "lasso-relaxed"), Bound("LassoCV", 1.1)),
    "enet-cv": Bound("ElasticNetCV", 1.1),
    "mirror-euclidean": Bound("RidgeCV", 1.15),
    **dict.fromkeys(("eg", "boa", "saew", "saew-calibrated", "rda"), Bound("SGD", 1.0)),
}
BOUNDS = _MAIN | _OTHERS
_BESIDE_LASSO = [name for name, bound in BOUNDS.items() if bound.counterpart == "LassoCV"]


def _standardised_predictions(model: Any, problem: MixedProblem) -> Array:
    scaler = StandardScaler().fit(problem.X, sample_weight=problem.weight)
    weight = None if problem.weight is None else problem.weight / problem.weight.mean()
    with warnings.catch_warnings(action="error", category=ConvergenceWarning):
        model.fit(scaler.transform(problem.X), problem.y, weight)
    return model.predict(scaler.transform(problem.X_test))


def _lasso_error(problem: MixedProblem) -> float:
    model = LassoCV(cv=KFold(5, shuffle=True, random_state=0), max_iter=100_000)
    return problem.test_mse(_standardised_predictions(model, problem))


def _elastic_net_error(problem: MixedProblem) -> float:
    """Not standardised, since the balance of the two penalties depends on the units of X and y."""
    model = ElasticNetCV(cv=KFold(5, shuffle=True, random_state=0), max_iter=100_000)
    model.fit(problem.X, problem.y, problem.weight)
    return problem.test_mse(model.predict(problem.X_test))


def _ridge_error(problem: MixedProblem) -> float:
    return problem.test_mse(_standardised_predictions(RidgeCV(np.geomspace(1e-3, 1e6, 28)), problem))


def _mean_error(problem: MixedProblem) -> float:
    return problem.test_mse(np.average(problem.y, weights=problem.weight))


def _sgd_error(problem: MixedProblem) -> float:
    """That of the mean where SGD's is greater, since it often diverges."""
    return min(problem.test_mse(robust_streams.sgd_predictions(problem)), _mean_error(problem))


_COUNTERPARTS: dict[str, Callable[[MixedProblem], float]] = {
    "LassoCV": _lasso_error,
    "ElasticNetCV": _elastic_net_error,
    "RidgeCV": _ridge_error,
    "SGD": _sgd_error,
}


def _as_given(problem: MixedProblem, model: Any) -> MixedProblem:
    """Without weights if the model takes none, and with positive effects if it can fit no others."""
    if not has_fit_parameter(model, "sample_weight"):
        problem = problem._replace(weight=None)
    if getattr(model, "positive", False):
        sign = np.where(problem.coef < 0, -1.0, 1.0)
        problem = problem._replace(X=problem.X * sign, X_test=problem.X_test * sign, coef=problem.coef * sign)
    return problem


def _score(drawn: MixedProblem, name: str, known: dict[tuple[str, bool], float]) -> Row:
    """`known` keeps the counterparts' errors, with weights and without."""
    model, counterpart = SOLVERS[name].make(), BOUNDS[name].counterpart
    problem = _as_given(drawn, model)
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.fit(problem.X, problem.y, **({} if problem.weight is None else {"sample_weight": problem.weight}))
    error, key = problem.test_mse(model.predict(problem.X_test)), (counterpart, problem.weight is None)
    if key not in known:
        known[key] = _COUNTERPARTS[counterpart](problem)
    ratios = {"over_counterpart": error / known[key], "over_mean": error / _mean_error(problem)}
    return {"solver": name, "test_mse": error, **ratios, "warned": int(bool(caught))}


def problems(first: int, solvers: list[str]) -> list[Row]:
    """These solvers, on a few problems from this seed on."""
    rows: list[Row] = []
    for seed in range(first, first + _PROBLEMS_A_CELL):
        problem, known = mixed_problem(seed), dict[tuple[str, bool], float]()
        rows += [{"call": "fit", "seed": seed, **problem.traits} | _score(problem, name, known) for name in solvers]
    return rows


def _cells(full: bool) -> list[Cell]:
    main, others = (6000, 600) if full else (2000, 100)
    starts = range(0, main, _PROBLEMS_A_CELL)
    batch = [cell(problems, first=_FIRST_SEED + i, solvers=list(BOUNDS if i < others else _MAIN)) for i in starts]
    return batch + robust_streams.cells(full) + robust_outcomes.cells(full)


def _judged(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[(rows["call"] == "fit") & (rows["n_samples"] >= _LEAST_ROWS)]


def _summary(rows: pd.DataFrame) -> pd.DataFrame:
    table = []
    for name, part in rows.groupby("solver", sort=False):
        bound, ratios = BOUNDS[str(name)], part["over_counterpart"]
        typical = geometric_mean(ratios)
        table.append(
            {
                "solver": name,
                "counterpart": bound.counterpart,
                "problems": len(part),
                "geometric_mean": typical,
                "standard_error": typical * np.log(ratios).sem(),
                "tail": bound.tail,
                "share_over_tail": share_over(ratios, bound.tail),
                "most": ratios.max(skipna=False),
                "most_over_mean": part["over_mean"].max(skipna=False),
                "warned": part["warned"].sum(),
            }
        )
    return pd.DataFrame(table)


def _tables(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    judged = _judged(rows).sort_values("over_counterpart", ascending=False)
    main, columns = judged["solver"].isin(list(_MAIN)), ["solver", *_TRAITS, "over_counterpart", "over_mean"]
    by_kind = judged[main].pivot_table("over_counterpart", "columns", "solver", geometric_mean)
    return {
        "ratios": _summary(_judged(rows)),
        "few rows": _summary(rows[(rows["call"] == "fit") & (rows["n_samples"] < _LEAST_ROWS)]),
        "by kind": by_kind.reset_index(),
        "worst": pd.concat([judged[main].groupby("solver").head(_WORST), judged[~main].drop_duplicates("solver")])[
            columns
        ],
        **robust_streams.tables(rows),
        **robust_outcomes.tables(rows),
    }


def _claims(rows: pd.DataFrame) -> list[Claim]:
    table, claims = _summary(_judged(rows)).set_index("solver").reindex(list(BOUNDS)), []
    for name, bound in BOUNDS.items():
        typical, share = table.loc[name, ["geometric_mean", "share_over_tail"]]
        rival = f"{'well-run' if bound.counterpart == 'ElasticNetCV' else 'standardised'} {bound.counterpart}'s"
        claims += measured_on(
            f"{table.loc[name, 'problems']} unlike problems of {_LEAST_ROWS} rows or more, a seed each",
            Claim(
                f"{name}'s error is typically at most {bound.typical:g} times {bound.counterpart}'s",
                f"The geometric mean of {name}'s test error over {rival}",
                typical,
                high=bound.typical,
            ),
            Claim(
                f"{name}'s error is seldom over {bound.tail:g} times {bound.counterpart}'s",
                f"The share of problems on which {name}'s test error is over {bound.tail:g} times {rival}",
                share,
                high=bound.share,
            ),
        )
    claims += [
        Claim(
            f"{name}'s error is never over 5 times LassoCV's",
            f"The greatest ratio of {name}'s test error to standardised LassoCV's. "
            f"{table.loc[name, 'problems']} unlike problems of {_LEAST_ROWS} rows or more, a seed each",
            table.loc[name, "most"],
            high=5,
        )
        for name in _FIRST_CHOICES
    ]
    return targets("accuracy", *claims) + robust_streams.claims(rows) + robust_outcomes.claims(rows)


def _finding(rows: pd.DataFrame) -> str:
    ours = _summary(_judged(rows)).set_index("solver").loc["hadamard-cv"]
    return (
        f"On {ours['problems']:,} unlike problems, HadamardGDCV's test error is typically "
        f"{figure(ours['geometric_mean'])} times a tuned Lasso's; it is over {ours['tail']:g} times on "
        f"{ours['share_over_tail']:.2%} of them, and {figure(ours['most'])} times at worst."
    )


STUDY = Study(
    "Every default on unlike problems",
    _cells,
    _claims,
    _tables,
    plots=[
        Plot(
            "defaults",
            "A box holds the middle half of the problems, and a circle is one unusual problem.",
            kind="box",
            x="over_counterpart",
            y="solver",
            where=f"call == 'fit' and n_samples >= {_LEAST_ROWS} and solver in {_BESIDE_LASSO}",
            log="x",
            title="Test error beside a tuned Lasso's, on unlike problems",
            x_label="Test error ÷ the Lasso's (under 1 is better)",
            y_label="Solver",
        ),
        Plot(
            "ratios",
            f"The same ratio for the main solvers, on problems of {_LEAST_ROWS} rows or more.",
            kind="box",
            x="over_counterpart",
            y="columns",
            panel="solver",
            where=f"call == 'fit' and n_samples >= {_LEAST_ROWS} and solver in {list(_MAIN)}",
            log="x",
            title="Test error beside a tuned Lasso's, by the kind of column: under 1 is better",
            x_label="Test error ÷ the Lasso's",
            y_label="Kind of column",
        ),
    ],
    method="Problems mix shapes, kinds of column, effects, noise, orders of the rows and weights; "
    "mixed_problem(seed) in sparsebench.problems.mixture makes one again. Test error includes the noise. The "
    "counterparts see standardised columns: LassoCV has shuffled folds and must converge, and SGD is one pass, or the "
    f"mean where that is better. Claims are for {_LEAST_ROWS} rows or more.",
    finding=_finding,
)
