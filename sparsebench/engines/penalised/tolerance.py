"""How small the Lasso's duality gap has to be."""

from typing import NamedTuple, Self

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.design import Design
from sparsebench.kernels.penalised.objective import ROUNDING

# The gap may be this many times `tol` of the objective itself: by default 1%. The objective is then usually within
# 0.01% of its least, and a factor of 10 would double the time of a default path on wide sparse data.
_RELATIVE_FACTOR = 100.0


class Tolerance(NamedTuple):
    """The gap must be at most `absolute`, and at most `relative` times the objective, unless it is under `floor`.

    The first is scikit-learn's test. Alone it passes any close fit once the penalty is small beside y.
    """

    absolute: float
    relative: float
    floor: float

    @classmethod
    def of(cls, design: Design, tol: float) -> Self:
        """What `tol` asks for. Below 1e-13 of y's mean square a gap is rounding error."""
        return cls.beside(design.null, tol)

    @classmethod
    def beside(cls, null: float, tol: float) -> Self:
        """The same for any loss, whose mean deviance at w = 0 is `null`."""
        floor = 1e-13 * null
        return cls(max(float(tol) * null, floor), _RELATIVE_FACTOR * float(tol), floor)

    def goal(self, value: float, w: Array, norms: Array) -> float:
        """The gap to reach at w, where the objective is `value`."""
        if self.relative * value >= self.absolute:
            return self.absolute
        cancelled = ROUNDING * float(np.abs(w) @ np.sqrt(norms)) ** 2  # large terms of opposite sign round coarsely
        return min(self.absolute, max(self.relative * value, self.floor, cancelled))

    def times(self, factor: float) -> "Tolerance":
        """Tighter or looser by this factor."""
        return Tolerance(factor * self.absolute, factor * self.relative, factor * self.floor)
