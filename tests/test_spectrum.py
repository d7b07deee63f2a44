"""The top eigenvalue that sets the step of plain gradient methods."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import hadamard

from sparsebench.engines.descent.loop import whole_loss
from sparsebench.engines.spectrum import top_eigenvalue
from sparsebench.engines.working_set import whole_gram
from sparsebench.estimators.inputs import check_data
from sparsebench.problems.mixture import COLUMNS


def estimate_and_truth(X, y):
    design = check_data(None, X, y).design(fit_intercept=True, standardize=True)
    return top_eigenvalue(whole_loss(design), design, np.ones(X.shape[1])), np.linalg.eigvalsh(whole_gram(design))[-1]


@pytest.mark.parametrize("kind", COLUMNS)
def test_it_is_close_and_does_not_depend_on_rounding(kind):
    rng = np.random.default_rng(0)
    for d in range(5, 130, 8):
        X, y, rows = COLUMNS[kind](rng, 60, d), rng.normal(size=60), rng.permutation(60)
        estimate, truth = estimate_and_truth(X, y)
        assert 0.99 * truth < estimate < 1.0201 * truth
        assert_allclose(estimate_and_truth(X[rows] * rng.uniform(0.1, 10, d), y[rows])[0], estimate, rtol=1e-9)


@pytest.mark.parametrize("columns", [[1], [1, 2, 2, 2]])
def test_an_eigenvector_that_y_does_not_touch_is_found(columns):
    X = hadamard(8)[:, columns].astype(float)
    estimate, truth = estimate_and_truth(X, X[:, 0])
    assert_allclose(estimate, 1.02 * truth)
