"""The best solver on one problem, and those that cannot be told from it."""

import numpy as np
import pandas as pd

from sparsebench.harness.uncertainty import is_larger, is_larger_in_pairs


def independent_draws(rows: pd.DataFrame) -> int:
    """How many of one solver's rows count as independent. Shuffling the folds again brings no new data."""
    return (rows["fold"].nunique() if "fold" in rows else 0) or len(rows)


def samples_within(row: pd.Series, measure: str) -> np.ndarray:
    """What one fit knows of a figure's spread: its repeated timings, or its blocks of test rows. Else the figure."""
    text = row.get(f"{measure}_samples")
    return np.array([row[measure]] if pd.isna(text) else str(text).split(), float)


def is_tied(rows: pd.DataFrame, best: pd.DataFrame, measure: str) -> bool:
    """Whether one solver's rows fail to show it worse than the best's, on the seeds and folds that both have."""
    mine, theirs = _by_draw(rows, measure).align(_by_draw(best, measure), join="inner")
    if len(mine) > 1:
        return not is_larger_in_pairs(mine, theirs, min(len(mine), independent_draws(rows)))
    row, best_row = rows.iloc[0], best.iloc[0]
    if measure == "seconds":
        return not is_larger(samples_within(row, measure), samples_within(best_row, measure))
    # One draw gives one error of the coefficients. Only the test rows can tell two such fits apart.
    if pd.notna(row.get("test_mse_samples")) and pd.notna(best_row.get("test_mse_samples")):
        blocks = samples_within(row, "test_mse"), samples_within(best_row, "test_mse")
        return not (is_larger_in_pairs(*blocks) or is_larger_in_pairs(*blocks[::-1]))
    return not is_larger_in_pairs([row[measure]], [best_row[measure]])


def _by_draw(rows: pd.DataFrame, measure: str) -> pd.Series:
    draws = rows.reindex(columns=["seed", "fold"]).fillna(-1)
    draws["repeat"] = draws.groupby(["seed", "fold"]).cumcount()
    return rows[measure].set_axis(pd.MultiIndex.from_frame(draws)).dropna()
