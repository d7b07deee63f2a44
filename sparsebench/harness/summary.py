"""From a row a measurement to a row a solver."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from sparsebench.harness.ties import independent_draws, is_tied, samples_within
from sparsebench.harness.uncertainty import mean_standard_error, median_standard_error

WITH_RATIOS = ("seconds", "n_iter", "squared_error", "test_mse", "support_f1", "n_nonzero")
MEASURES = (*WITH_RATIOS, "precision", "recall", "exact_support")
RANKED = ("squared_error", "seconds", "test_mse")  # the least is the best
TUNED_LASSOS = ("sklearn-lasso-cv", "lasso-cv", "glmnet-cv", "adelie-cv")
_NAMED_RATIOS = {"sklearn-lasso": "lasso", "sklearn-lasso-cv": "lasso_cv"}
SCORED = ("ok", "not converged")
# In order of preference. One that did not converge took its whole budget, which would flatter the others' times.
_BASELINES = [*product(SCORED, TUNED_LASSOS), *product(SCORED, ["sklearn-lasso"])]


def anything_measured(rows: pd.DataFrame) -> bool:
    """Whether any row has figures."""
    return "status" not in rows or bool((rows["status"].isna() | rows["status"].isin(SCORED)).any())


def summarise(rows: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """Medians for each solver within each group of `by`, their standard errors, the ties, and ratios to the Lasso.

    The test error of cross-validation folds is their mean, and so is `exact_support`. A solver that failed anywhere
    in a group gets no figures there, since the rest would flatter it.
    """
    keys, measures = [*by, "solver"], [name for name in MEASURES if name in rows and name not in by]
    problems = by_problem(rows.reset_index(drop=True), by)
    table = pd.DataFrame([line for part in problems for line in _summarise_problem(part, keys, measures)])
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
    named = table["solver"].astype(str).str.contains(r"\boracle\b")
    return named | table["oracle"].eq(1) if "oracle" in table else named


def choose_baseline(table: pd.DataFrame) -> str | None:
    """The solver to take ratios to: a tuned Lasso that has figures in all its rows, or else scikit-learn's Lasso."""
    ran = set(table.groupby("solver")["status"].agg(_worst).items())
    return next((solver for status, solver in _BASELINES if (solver, status) in ran), None)


def with_baseline(table: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """With each problem's `baseline`, and the ratios to it."""
    chosen = pd.Series([choose_baseline(part) for part in by_problem(table, by)])
    if chosen.isna().all():
        return table
    table = table.assign(baseline=chosen.to_numpy()[_problem_numbers(table, by)])
    return _with_ratios(table, by, table["solver"].eq(table["baseline"]), "baseline")


def _worst(statuses: pd.Series) -> str:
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


def _summarise_problem(rows: pd.DataFrame, keys: list[str], measures: list[str]) -> list[dict[str, Any]]:
    solvers = dict(list(rows.groupby("solver", sort=False)))
    lines = {name: _summarise_solver(part, keys, measures) for name, part in solvers.items()}
    for measure in (name for name in RANKED if name in measures):
        rivals = {name: line[measure] for name, line in lines.items() if pd.notna(line[measure]) and not line["oracle"]}
        best = min(rivals, key=rivals.__getitem__, default=None)
        for name, line in lines.items():
            tied = name == best or (name in rivals and is_tied(solvers[name], solvers[best], measure))
            line |= {f"{measure}_best": name == best, f"{measure}_tied": tied}
    return list(lines.values())


def _summarise_solver(rows: pd.DataFrame, keys: list[str], measures: list[str]) -> dict[str, Any]:
    status = _worst(rows["status"])
    in_folds = "fold" in rows and rows["fold"].notna().any()
    figures: dict[str, float] = {}
    for name in measures:
        as_mean = name == "exact_support" or (name == "test_mse" and in_folds)
        figures[name], figures[f"{name}_se"] = _estimate(rows, name, as_mean)
        if name in RANKED and len(rows) > 1:
            figures[f"{name}_iqr"] = rows[name].quantile(0.75) - rows[name].quantile(0.25)
    if "compile_seconds" in rows:
        figures["compile_seconds"] = rows["compile_seconds"].sum()
    if "true_nonzero" in rows and "true_nonzero" not in keys:
        figures["true_nonzero"] = _estimate(rows, "true_nonzero", as_mean=False)[0]
    labels = {key: rows[key].iloc[0] for key in keys}
    labels |= {"draws": len(rows), "drawn": "folds" if in_folds else "seeds", "oracle": bool(is_oracle(rows).any())}
    return labels | (figures if status in SCORED else dict.fromkeys(figures, np.nan)) | {"status": status}


def _estimate(rows: pd.DataFrame, name: str, as_mean: bool) -> tuple[float, float]:
    """A figure and its standard error."""
    values = rows[name].dropna().to_numpy(float)
    if not values.size:
        return np.nan, np.nan
    if len(rows) == 1:
        row = rows.iloc[0]
        return values[0], row.get(f"{name}_se", median_standard_error(samples_within(row, name)))
    repetitions = len(rows) / independent_draws(rows)
    if as_mean:
        return values.mean(), mean_standard_error(values) * np.sqrt(repetitions)
    return float(np.median(values)), median_standard_error(values) * np.sqrt(repetitions)
