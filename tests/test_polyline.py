"""The corners at which the watched-set engine checks its bounds."""

import numpy as np

from sparsebench.kernels.descent.polyline import mark_corners


def test_few_corners_keep_every_point_near_its_chord():
    rng = np.random.default_rng(0)
    times, A = np.cumsum(rng.uniform(0.1, 2, 200)), rng.normal(size=(3, 5))
    points, is_corner = np.sin(np.outer(times, rng.uniform(0, 0.05, 5))), np.isin(np.arange(200), [0, 77, 199])
    mark_corners(times, points, points @ A.T @ A, 0.1, is_corner)
    chords = np.column_stack([np.interp(times, times[is_corner], column[is_corner]) for column in points.T])
    assert 0.05 < np.linalg.norm((points - chords) @ A.T, axis=1).max() <= 0.1
    assert is_corner[77]
    assert is_corner.sum() < 50
