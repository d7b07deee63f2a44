"""Whether a solver can be told from the best on one problem."""

from collections import Counter
from typing import Any

import numpy as np

from sparsebench.harness.measure import Row
from sparsebench.harness.uncertainty import is_larger, is_larger_in_pairs


def independent_draws(rows: list[Row]) -> int:
    """How many of one solver's rows count as independent. Shuffling the folds again brings no new data."""
    return len({row["fold"] for row in rows if "fold" in row}) or len(rows)


def samples_within(row: Row, measure: str) -> np.ndarray:
    """What one fit knows of a figure's spread: its repeated timings, or its blocks of test rows. Else the figure."""
    return np.array(str(row.get(f"{measure}_samples", row[measure])).split(), float)


def is_tied(rows: list[Row], best: list[Row], measure: str) -> bool:
    """Whether one solver's rows fail to show it worse than the best's, on the seeds and folds that both have."""
    mine, theirs = _by_draw(rows, measure), _by_draw(best, measure)
    pairs = [(row, theirs[draw]) for draw, row in mine.items() if draw in theirs]
    if not pairs:
        return False
    values, reference = np.array([(row[measure], other[measure]) for row, other in pairs]).T
    if not np.isfinite(values).all():
        return False
    if len(pairs) > 1:
        return not is_larger_in_pairs(values, reference, independent_draws([row for row, _ in pairs]))
    row, other = pairs[0]
    if measure == "seconds":
        return not is_larger(samples_within(row, measure), samples_within(other, measure))
    # One draw gives one error of the coefficients. Only the test rows can tell two such fits apart.
    of_rows = "test_deviance" if measure == "test_deviance" else "test_mse"
    if f"{of_rows}_samples" in row and f"{of_rows}_samples" in other:
        blocks = samples_within(row, of_rows), samples_within(other, of_rows)
        return not (is_larger_in_pairs(*blocks) or is_larger_in_pairs(*blocks[::-1]))
    return not is_larger_in_pairs(values, reference)


def _by_draw(rows: list[Row], measure: str) -> dict[tuple[Any, ...], Row]:
    """Rows that share a seed and a fold are told apart by their order."""
    repeats: Counter[tuple[Any, Any]] = Counter()
    result: dict[tuple[Any, ...], Row] = {}
    for row in rows:
        draw = row.get("seed"), row.get("fold")
        repeats[draw] += 1
        if measure in row:
            result[*draw, repeats[draw]] = row
    return result
