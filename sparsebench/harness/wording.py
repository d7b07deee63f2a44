"""Column names and numbers, as people read them."""

import re
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

_MOST_NAMED = 4  # in a sentence
LABELS = {
    "n_iter": "iterations",
    "n_samples": "rows n",
    "n_features": "columns d",
    "n_nonzero": "non-zeros",
    "true_nonzero": "true non-zeros",
    "test_mse": "test MSE",
    "test_auc": "test AUC",
    "support_f1": "support F1",
}


def heading(column: str) -> str:
    """A column's name, for people."""
    return LABELS.get(column, column.replace("_", " "))


def is_number(value: Any) -> bool:
    """Whether it is a number, and not a truth value."""
    return isinstance(value, Real) and not isinstance(value, bool | np.bool_)


def show(value: Any) -> str:
    """A number to three figures, or text without control characters."""
    if pd.isna(value):
        return ""
    if not is_number(value):
        return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(value))
    number = float(value)
    return f"{number:,.0f}" if 999.5 <= abs(number) < 1e9 else f"{number:.3g}"


def show_with_error(value: float, error: float) -> tuple[str, str]:
    """A number to three figures, and its standard error to the same decimal place.

    Examples
    --------
    >>> show_with_error(0.01, 0.00523)
    ('0.0100', '0.0052')
    """
    if not (error > 0 and np.isfinite(error) and 1e-4 <= abs(value) < 1e9):
        return show(value), show(float(f"{error:.2g}"))
    decimals = max(0, 2 - int(np.floor(np.log10(abs(value)))))
    return f"{value:,.{decimals}f}", f"{error:,.{decimals}f}" if round(error, decimals) else f"{error:.1g}"


def listed(names: list[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def some_of(others: list[str]) -> str:
    """A few names, or else their count."""
    return listed(others) if len(others) <= _MOST_NAMED else f"{len(others)} others"
