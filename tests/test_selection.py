"""The weights and the prior behind `HadamardGDCV`'s choice."""

from math import comb

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize, minimize_scalar
from scipy.special import softmax, xlogy

from sparsebench.engines.descent.aggregation import aggregate
from sparsebench.engines.descent.selection import description_length
from sparsebench.estimators.inputs import check_data


@pytest.mark.parametrize("seed", range(8))
def test_the_weights_minimise_their_objective(seed):
    rng = np.random.default_rng(seed)
    residuals = rng.normal(size=200) + rng.normal(size=(6, 200)) * rng.uniform(0, 0.1 * (1 + seed), (6, 1))
    prior_cost = rng.exponential(3, 6)

    def objective(w):
        losses = np.sum((w @ residuals) ** 2) + w @ np.sum(residuals**2, axis=1)
        return losses / 2 + w @ prior_cost + 2 * xlogy(w, w).sum()

    weights = aggregate(residuals @ residuals.T, prior_cost)
    assert weights.sum() == pytest.approx(1)
    assert objective(weights) <= minimize(lambda u: objective(softmax(u)), np.zeros(6)).fun + 1e-7


def test_members_that_predict_alike_are_weighted_by_their_prior():
    prior_cost = np.array([0.0, 2.0, 9.0])
    assert_allclose(aggregate(np.full((3, 3), 50.0), prior_cost), softmax(-prior_cost / 2))


def test_description_length_is_the_best_marginal_likelihood_and_the_cost_of_the_support():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 12))
    y = X[:, 0] + rng.normal(size=30)
    design, X, y = check_data(None, X, y).design(True, True), X - X.mean(axis=0), y - y.mean()
    expected, losses = [], []
    for size in range(6):
        hat = X[:, :size] @ np.linalg.pinv(X[:, :size])

        def deviance(g, hat=hat):
            covariance = np.eye(30) + g * hat
            return np.linalg.slogdet(covariance)[1] + 29 * np.log(y @ np.linalg.solve(covariance, y))

        expected.append(minimize_scalar(deviance, bounds=(0, 1e3)).fun + 2 * np.log(comb(12, size)))
        losses.append(np.mean((y - hat @ y) ** 2))
    assert_allclose(np.diff(description_length(np.array(losses), np.arange(6), design)), np.diff(expected), atol=1e-5)
