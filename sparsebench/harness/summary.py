"""From a row a measurement to a row a solver."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import product
from statistics import fmean, median, quantiles

import numpy as np
import pandas as pd

from sparsebench.harness.measure import Row
from sparsebench.harness.solvers import ORACLE
from sparsebench.harness.ties import independent_draws, is_tied, samples_within
from sparsebench.harness.uncertainty import mean_standard_error, median_standard_error

WITH_RATIOS = ("seconds", "n_iter", "squared_error", "test_deviance", "test_mse", "support_f1", "n_nonzero")
MEASURES = (*WITH_RATIOS, "test_auc", "relative_risk", "precision", "recall", "exact_support")
SHARES = ("exact_support", "precision", "recall", "support_f1")
RANKED = ("squared_error", "seconds", "test_deviance", "test_mse")  # the least is the best
TUNED_LASSOS = (
    "sklearn-lasso-cv",
    "lasso-cv",
    "glmnet-cv",
    "adelie-cv",
    "sklearn-logistic-cv",
    "logistic-cv",
    "poisson-cv",
)
_NAMED_RATIOS = {"sklearn-lasso": "lasso", "sklearn-lasso-cv": "lasso_cv"}
SCORED = ("ok", "not converged")
# In order of preference. One that did not converge took its whole budget, which would flatter the others' times.
_BASELINES = [*product(SCORED, TUNED_LASSOS), *product(SCORED, ["sklearn-lasso"])]


def anything_measured(rows: pd.DataFrame) -> bool:
    """Whether any row has figures."""
    return "status" not in rows or bool((rows["status"].isna() | rows["status"].isin(SCORED)).any())


def prediction_error(table: pd.DataFrame) -> str:
    """The column that ranks predictions: the deviance, where the outcome has one."""
    return "test_deviance" if "test_deviance" in table and table["test_deviance"].notna().any() else "test_mse"


def summarise(rows: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """Medians for each solver within each group of `by`, their standard errors, the ties, and ratios to the Lasso.

    The test error of cross-validation folds is their mean, and so is `exact_support`. A solver that failed anywhere
    in a group gets no figures there, since the rest would flatter it.
    """
    keys, measures = [*by, "solver"], [name for name in MEASURES if name in rows and name not in by]
    problems = _records_by_problem(rows.assign(oracle=is_oracle(rows).to_numpy()), by)
    table = pd.DataFrame([line for solvers in problems for line in _summarise_problem(solvers, keys, measures)])
    table = with_baseline(table, by)
    for solver, suffix in _NAMED_RATIOS.items():
        if table["solver"].eq(solver).any():
            table = _with_ratios(table, by, table["solver"].eq(solver), suffix)
    rest = sorted(set(table) - {*keys, *measures, "status"})
    return table[[*keys, *measures, *rest, "status"]]


def problem_keys(table: pd.DataFrame) -> list[str]:
    """The columns of a summary that name the problem: those before `solver`."""
    return list(table.columns[: table.columns.get_loc("solver")])


def by_problem(table: pd.DataFrame, keys: Sequence[str]) -> list[pd.DataFrame]:
    """The rows of each problem, in the order in which they come."""
    return [part for _, part in table.groupby(_problem_numbers(table, keys))]


def is_oracle(table: pd.DataFrame) -> pd.Series:
    """Which rows were helped by the truth. They are shown, and never win."""
    named = table["solver"].astype(str).str.contains(ORACLE)
    return named | table["oracle"].eq(1) if "oracle" in table else named


def choose_baseline(table: pd.DataFrame) -> str | None:
    """The solver to take ratios to: a tuned Lasso that has figures in all its rows, or else scikit-learn's Lasso."""
    return _baseline_among(table.groupby("solver")["status"].agg(_worst).items())


def _baseline_among(statuses: Iterable[tuple[str, str]]) -> str | None:
    ran = set(statuses)
    return next((solver for status, solver in _BASELINES if (solver, status) in ran), None)


def with_baseline(table: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """A summary with each problem's `baseline`, and the ratios to it."""
    statuses = pd.Series(list(zip(table["solver"], table["status"], strict=True)))
    chosen = statuses.groupby(_problem_numbers(table, by)).agg(_baseline_among)
    if chosen.isna().all():
        return table
    table = table.assign(baseline=chosen.to_numpy()[_problem_numbers(table, by)])
    return _with_ratios(table, by, table["solver"].eq(table["baseline"]), "baseline")


def _worst(statuses: Iterable[str]) -> str:
    return str(min(statuses, key=lambda status: (status in SCORED, status == "ok")))


def _problem_numbers(table: pd.DataFrame, keys: Sequence[str]) -> np.ndarray:
    if not keys:
        return np.zeros(len(table), int)
    return pd.factorize(table.groupby(list(keys), dropna=False).ngroup())[0]


def _with_ratios(table: pd.DataFrame, by: Sequence[str], is_reference: pd.Series, suffix: str) -> pd.DataFrame:
    figures = table[[name for name in WITH_RATIOS if name in table and name not in by]]
    if figures.empty:
        return table
    reference = figures.where(is_reference, axis=0).groupby(_problem_numbers(table, by)).transform("first")
    return table.assign(**(figures / reference.replace(0, np.nan)).add_suffix(f"_vs_{suffix}"))


def _records_by_problem(rows: pd.DataFrame, by: Sequence[str]) -> list[dict[str, list[Row]]]:
    """Each problem's rows by solver, without their blanks. A sweep has too many groups to give each a DataFrame."""
    problems: dict[int, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for number, row in zip(_problem_numbers(rows, by), rows.to_dict("records"), strict=True):
        problems[number][row["solver"]].append({name: value for name, value in row.items() if pd.notna(value)})
    return list(problems.values())


def _summarise_problem(solvers: dict[str, list[Row]], keys: list[str], measures: list[str]) -> list[Row]:
    lines = {name: _summarise_solver(rows, keys, measures) for name, rows in solvers.items()}
    for measure in (name for name in RANKED if name in measures):
        rivals = {name: line[measure] for name, line in lines.items() if pd.notna(line[measure]) and not line["oracle"]}
        best = min(rivals, key=rivals.__getitem__, default=None)
        for name, line in lines.items():
            tied = name == best or (
                best is not None and name in rivals and is_tied(solvers[name], solvers[best], measure)
            )
            line |= {f"{measure}_best": name == best, f"{measure}_tied": tied}
    return list(lines.values())


def _summarise_solver(rows: list[Row], keys: list[str], measures: list[str]) -> Row:
    first, status = rows[0], _worst(row["status"] for row in rows)
    figures: dict[str, float] = {}
    for name in measures:
        figures |= _estimate(rows, name)
    if compiling := _values(rows, "compile_seconds"):
        figures["compile_seconds"] = sum(compiling)
    labels = {key: first.get(key, np.nan) for key in keys}
    if "true_nonzero" in first:
        labels["true_nonzero"] = first["true_nonzero"]
    labels |= {"draws": len(rows), "drawn": "folds" if "fold" in first else "seeds", "oracle": first["oracle"]}
    return labels | (figures if status in SCORED else dict.fromkeys(figures, np.nan)) | {"status": status}


def _values(rows: list[Row], name: str) -> list[float]:
    return [float(row[name]) for row in rows if name in row]


def _estimate(rows: list[Row], name: str) -> dict[str, float]:
    """A figure, its standard error and, if it is ranked, its interquartile range."""
    values, first = _values(rows, name), rows[0]
    if not values:
        return {name: np.nan, f"{name}_se": np.nan}
    if len(rows) == 1:
        return {
            name: values[0],
            f"{name}_se": first.get(f"{name}_se", median_standard_error(samples_within(first, name))),
        }
    if name == "exact_support" or (name.startswith("test_") and "fold" in first):
        figure, error = fmean(values), mean_standard_error(values)
    else:
        figure, error = median(values), median_standard_error(values)
    repetitions = len(rows) / independent_draws(rows)
    result = {name: figure, f"{name}_se": error * repetitions**0.5}
    if name in RANKED:
        low, _, high = quantiles(values, method="inclusive") if len(values) > 1 else values * 3
        result[f"{name}_iqr"] = high - low
    return result
