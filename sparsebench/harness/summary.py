"""From a row a measurement to a row a solver."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

MEASURES = ("seconds", "n_iter", "squared_error", "test_mse", "support_f1", "n_nonzero")
BASELINES = {"sklearn-lasso": "lasso", "sklearn-lasso-cv": "lasso_cv"}
SCORED = ("ok", "not converged")


def _worst(statuses: pd.Series) -> str:
    return str(min(statuses, key=lambda status: (status in SCORED, status == "ok")))


def anything_measured(rows: pd.DataFrame) -> bool:
    """Whether any row has figures."""
    return "status" not in rows or bool((rows["status"].isna() | rows["status"].isin(SCORED)).any())


def summarise(rows: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """Medians for each solver within each group of `by`, their spread, and ratios to scikit-learn's Lasso.

    The test error of cross-validation folds is their mean. A solver that failed anywhere in a group gets no
    figures there, since the rest would flatter it.
    """
    keys, measures = [*by, "solver"], [name for name in MEASURES if name in rows]
    groups = rows.groupby(keys, sort=False, dropna=False)
    table = groups[measures].median()
    if "fold" in rows and "test_mse" in rows:
        table["test_mse"] = groups["test_mse"].mean().where(groups["fold"].count() > 0, table["test_mse"])
    if groups.size().max() > 1:
        for name in {"seconds", "squared_error", "test_mse"} & set(measures):
            table[f"{name}_iqr"] = groups[name].quantile(0.75) - groups[name].quantile(0.25)
    if "compile_seconds" in rows:
        table["compile_seconds"] = groups["compile_seconds"].sum()
    status = groups["status"].agg(_worst)
    table = table.where(status.isin(SCORED), axis=0).assign(status=status).reset_index()

    for baseline, suffix in BASELINES.items():
        if baseline in set(table["solver"]):
            reference = table[measures].where(table["solver"] == baseline, axis=0)
            level = reference.groupby([table[key] for key in by] or np.zeros(len(table)), dropna=False)
            ratios = table[measures] / level.transform("first").replace(0, np.nan)
            table[[f"{name}_vs_{suffix}" for name in measures]] = ratios.to_numpy()
    rest = sorted(set(table) - {*keys, *measures, "status"})
    return table[[*keys, *measures, *rest, "status"]]
