"""Sparse rows for a learner in which every weight moves in each round. Only the learning itself costs O(d)."""

from typing import Any, NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.online.stream import learn


class Scattered(NamedTuple):
    """A learner that is shown each sparse row as a dense one. It has the methods of the lazy learners."""

    learner: Any
    live: Array
    play: Array
    maps: Array
    reach: float
    columns: Array  # those of the loaded row, and then the intercept's
    row: Array  # zeros between rounds

    @classmethod
    def of(cls, learner: Any, columns: Array, n_rows: int) -> "Scattered":
        """The learner, ready for rows that are loaded into `columns`."""
        shared = learner.live, learner.play, learner.maps, learner.reach
        return cls(learner, *shared, columns, np.zeros(learner.play.size))

    def catch_up(self, count: int) -> None:
        self.columns[count] = self.play.size - 1

    def learn(self, z: Array, slope: float, size: float) -> None:
        for m in range(z.size):
            self.row[self.columns[m]] = z[m]
        learn(self.learner, self.row, slope, size)
        for m in range(z.size):
            self.row[self.columns[m]] = 0.0

    def finish(self) -> None:
        """No coordinate is behind."""
