"""What a lazy learner needs to know of the coordinates that sparse rows have left behind."""

from typing import NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.jit import helper


class Backlog(NamedTuple):
    """It covers one run of rows, and counts the rounds from the start of that."""

    columns: Array  # those of the loaded row, and then the intercept's
    updated_at: Array  # for each coordinate, the round up to which its play and its mean are right
    weights: Array  # after each round, the total weight of the plays in the mean
    rounds: Array  # one number


def start_backlog(columns: Array, size: int, n_rows: int, has_mean: bool) -> Backlog:
    """That of `size` coordinates, all up to date, for up to `n_rows` rows that are loaded into `columns`."""
    return Backlog(columns, np.zeros(size, np.int32), np.full(n_rows + 1, float(has_mean)), np.zeros(1, np.int64))


@helper
def add_round(backlog: Backlog, share: float, count: int) -> tuple[int, float]:
    """Count a round on `count` coordinates, whose play has this share of the mean. Returns its number and weight."""
    backlog.rounds[0] = now = backlog.rounds[0] + 1
    earlier = backlog.weights[now - 1]
    backlog.weights[now] = earlier / (1.0 - share) if earlier else 1.0
    for m in range(count):
        backlog.updated_at[np.uint64(backlog.columns[m])] = now
    return now, backlog.weights[now] - earlier
