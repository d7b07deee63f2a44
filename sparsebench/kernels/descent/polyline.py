"""The line simplification of Douglas and Peucker, for a curve in time and any inner product."""

from sparsebench.common import Array
from sparsebench.kernels.jit import kernel


@kernel
def mark_corners(times: Array, points: Array, products: Array, tolerance: float, is_corner: Array) -> None:
    """Mark more corners, until no point is further than `tolerance` from the chord between its two, at its time.

    The first and the last point must be marked already. `products` is `points` times the inner product's matrix.
    """
    low = 0
    while low < times.size - 1:
        high = low + 1
        while not is_corner[high]:
            high += 1
        worst, furthest = low, tolerance**2
        for i in range(low + 1, high):
            share, distance = (times[i] - times[low]) / (times[high] - times[low]), 0.0
            for j in range(points.shape[1]):
                gap = points[i, j] - points[low, j] - share * (points[high, j] - points[low, j])
                distance += gap * (products[i, j] - products[low, j] - share * (products[high, j] - products[low, j]))
            if distance > furthest:
                worst, furthest = i, distance
        if worst == low:
            low = high
        else:
            is_corner[worst] = True
