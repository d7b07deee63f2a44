"""One more view for `kernels/coordinates.py`: columns of small integers, scaled as they are read."""

from typing import NamedTuple

from sparsebench.common import Array
from sparsebench.kernels.vectors import dot


class IntegerView(NamedTuple):
    """The state is the residual. Column j is `(stored[j] - offset[j]) * scale[j] * root`."""

    state: Array
    stored: Array
    offset: Array
    scale: Array
    root: Array

    def correlation(self, j: int) -> float:
        column, offset, total = self.stored[j], self.offset[j], 0.0
        for i in range(column.size):
            total += (column[i] - offset) * (self.root[i] * self.state[i])
        return total * self.scale[j]

    def move(self, j: int, step: float) -> None:
        column, offset, factor = self.stored[j], self.offset[j], step * self.scale[j]
        for i in range(column.size):
            self.state[i] -= (column[i] - offset) * (factor * self.root[i])

    def loss(self, w: Array) -> float:
        return dot(self.state, self.state)
