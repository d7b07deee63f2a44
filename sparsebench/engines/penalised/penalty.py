"""The penalty: l1 and l2 mixed, a factor for each column, and a constraint on signs."""

from typing import NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.penalised.objective import Objective

_EXCLUDING = 1e100  # stands for an infinite factor, whose product with a zero coefficient would be NaN


class Penalty(NamedTuple):
    """`sum(factor * (l1_ratio * |w| + (1 - l1_ratio) * w**2 / 2))`, which alpha multiplies. No factor means all 1."""

    l1_ratio: float = 1.0
    factor: Array | None = None
    positive: bool = False

    @property
    def has_ridge(self) -> bool:
        """Whether it has an l2 part."""
        return self.l1_ratio < 1

    def factors(self, columns: Array) -> Array:
        """Those of these columns."""
        return np.ones(columns.size) if self.factor is None else np.minimum(self.factor[columns], _EXCLUDING)

    def objective(self, alpha: float, columns: Array, norms: Array, tol: float = 0.0) -> Objective:
        """The form that kernels take, on these columns. `norms` are the squared norms of all columns."""
        factors = self.factors(columns)
        l1, l2 = self.l1_ratio * factors, (1 - self.l1_ratio) * factors
        return Objective(float(alpha), l1, l2, bool(self.positive), norms[columns], float(tol))

    def entry_levels(self, correlations: Array, columns: Array | slice = slice(None)) -> Array:
        """The alpha below which each column would enter, given its correlation with the residual.

        A column without an l1 penalty never waits to enter, and has a level of 0.
        """
        levels = correlations if self.positive else np.abs(correlations)
        if self.factor is None and self.l1_ratio == 1:
            return levels
        l1 = self.l1_ratio * (1.0 if self.factor is None else self.factor[columns]) if self.l1_ratio else 0.0
        return np.divide(levels, l1, out=np.zeros(levels.shape), where=l1 > 0)

    def unpenalised(self, varies: Array) -> Array:
        """The columns that vary and have a factor of 0."""
        return np.empty(0, np.int64) if self.factor is None else np.flatnonzero(varies & (self.factor == 0))

    def always_active(self, varies: Array) -> Array:
        """The columns that vary and have no l1 penalty."""
        return self.unpenalised(varies) if self.l1_ratio else np.flatnonzero(varies)
