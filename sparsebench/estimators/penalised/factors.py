"""Reading `penalty_factor`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sparsebench.common import Array, Matrix
from sparsebench.engines.design import Design
from sparsebench.engines.penalised.penalty import Penalty

PenaltyFactor = ArrayLike | Mapping[Any, float] | None


class Factors(NamedTuple):
    """The finite factors, or None if all are 1; and the columns that an infinite factor leaves out."""

    finite: Array | None
    excluded: Array

    def penalty(self, l1_ratio: float, positive: bool) -> Penalty:
        """The penalty with these factors."""
        return Penalty(float(l1_ratio), self.finite, bool(positive))

    def restrict(self, design: Design) -> Design:
        """The design less the excluded columns."""
        return design.without(self.excluded) if self.excluded.size else design


def check_factors(penalty_factor: PenaltyFactor, X: Matrix, n_features: int) -> Factors:
    """X is the user's own, for the names of its columns."""
    if penalty_factor is None:
        return Factors(None, np.empty(0, int))
    given = _in_column_order(penalty_factor, X, n_features)
    try:
        factors = np.array(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"penalty_factor must hold numbers: {error}.") from error
    if factors.shape != (n_features,):
        raise ValueError(f"penalty_factor has shape {factors.shape}, but X has {n_features} features: give one each.")
    if (bad := np.flatnonzero(~(factors >= 0))).size:
        raise ValueError(f"penalty_factor must be at least 0, and not NaN. Got {factors[bad[0]]} for column {bad[0]}.")
    excluded = np.flatnonzero(np.isinf(factors))
    factors[excluded] = 1.0
    return Factors(None if np.all(factors == 1) else factors, excluded)


def _in_column_order(penalty_factor: Any, X: Matrix, n_features: int) -> Any:
    """A dict or a Series is matched to the columns by their labels, and those that it omits get 1."""
    if not hasattr(penalty_factor, "items"):
        return penalty_factor
    labels = list(getattr(X, "columns", range(n_features)))
    keys, values = [key for key, _ in penalty_factor.items()], [value for _, value in penalty_factor.items()]
    is_unlabelled = not isinstance(penalty_factor, Mapping) and keys == list(range(len(keys)))
    if is_unlabelled or keys == labels:
        return values
    by_label, known = dict(zip(keys, values, strict=True)), set(labels)
    if len(by_label) < len(keys):
        raise ValueError("penalty_factor names a column more than once.")
    if unknown := [key for key in keys if key not in known]:
        hint = "" if hasattr(X, "columns") else " X has no column names, so give positions from 0."
        raise ValueError(f"penalty_factor names {unknown[0]!r}, which is not a column of X.{hint}")
    return [by_label.get(label, 1.0) for label in labels]
