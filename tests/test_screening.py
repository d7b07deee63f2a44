"""Exponential screening against the paper's formula and bound, and its default on new rows."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, sparse
from scipy.special import softmax

import sparsebench as sb
from sparsebench.studies.averaging import procedures


@pytest.mark.parametrize(("n", "twins"), [(30, False), (30, True), (4, False)])
def test_it_is_the_weighted_mean_over_patterns(n, twins):
    problem = sb.make_problem(n, 6, 3, amplitude=0.5)
    X, y = problem.X[:, [0, 1, 2, 3, 4, 4 if twins else 5]], problem.y
    X = X / np.linalg.norm(X, axis=0)
    rank, fits, levels = np.linalg.matrix_rank(X), [], []
    mass = 2 * sum(math.comb(6, k) * (k / (12 * math.e)) ** k for k in range(rank + 1))
    for pattern in map(list, itertools.product([False, True], repeat=6)):
        w, k = np.zeros(6), sum(pattern)
        w[pattern], _, own_rank, _ = np.linalg.lstsq(X[:, pattern], y)
        if k == 6 or own_rank == k < rank:
            prior = 0.5 if k == 6 else (k / (12 * math.e)) ** k / mass
            fits.append(w)
            levels.append(-np.sum((y - X @ w) ** 2) / 4 - own_rank / 2 + np.log(prior))
    assert 0.01 < softmax(levels)[-1] < 0.99
    assert_allclose(sb.ExponentialScreening(1, fit_intercept=False).fit(X, y).coef_, softmax(levels) @ fits)


@pytest.mark.parametrize(
    ("shape", "amplitude"),
    [((64, 14, 14), 0.4), ((100, 30, 30), 0.3), ((32, 200, 200), 0.15), ((100, 200, 1), 1), ((100, 60, 1), 1)],
)
def test_the_risk_meets_theorem_3_1(shape, amplitude):
    (n, d, k), risks = shape, []
    for seed in range(12):
        problem = sb.make_problem(*shape, amplitude=amplitude, noise=1, random_state=seed)
        model = sb.ExponentialScreening(1, fit_intercept=False).fit(problem.X, problem.y)
        risks.append(np.sum((problem.X @ (model.coef_ - problem.coef)) ** 2))
    assert np.mean(risks) <= min(n, d, 9 * k * np.log(1 + math.e * d / k)) + 8 * np.log(2)


def test_known_noise_does_not_make_it_interpolate_a_sparse_signal():
    assert procedures.screening(100, 200, 10, 0)[0]["risk"] < 0.3  # interpolation has 1.1


def test_metropolis_matches_enumeration():
    assert procedures.sampler(0)[0]["gap"] < 0.01
    z = np.array([5, 0, 0, -4.0, 0, 0, 0, 0])
    model = sb.ExponentialScreening(1, "metropolis", fit_intercept=False)
    assert_allclose(model.fit(linalg.hadamard(8), linalg.hadamard(8) @ z).coef_, z, atol=1e-9)


def test_it_is_not_trapped_by_low_noise():
    problem = sb.make_problem(120, 4000, 2, noise=0.1)
    assert_allclose(sb.ExponentialScreening().fit(problem.X, problem.y).coef_, problem.coef, atol=0.05)


@pytest.mark.parametrize(
    ("shape", "most"),
    [
        ((300, 200, 200), 1.5),
        ((400, 440, 110), 1.5),
        ((200, 400, 60), 1.5),
        ((500, 100, 15), 0.7),
        ((150, 140, 12), 0.7),
    ],
)
def test_the_default_beside_the_lasso_on_dense_and_sparse_signals(shape, most):
    problem = sb.make_problem(*shape, noise=0.5)
    models = sb.ExponentialScreening(), sb.LassoCV(alphas=20)
    ours, lasso = (problem.excess_risk(model.fit(problem.X, problem.y).coef_) for model in models)
    assert ours < most * lasso


@pytest.mark.parametrize("shape", [(60, 10, 3), (90, 40, 40), (60, 120, 4)])
@pytest.mark.parametrize("noise", ["auto", 1.0])
def test_row_order_units_and_storage_change_nothing(shape, noise):
    problem, rng = sb.make_problem(*shape), np.random.default_rng(0)
    rows, units = rng.permutation(shape[0]), 10 ** rng.uniform(-4, 4, shape[1])
    expected = sb.ExponentialScreening(noise).fit(problem.X, problem.y).coef_
    model = sb.ExponentialScreening(noise if noise == "auto" else 1e3 * noise)
    model.fit(sparse.csr_array(problem.X[rows] * units), 1e3 * problem.y[rows] + 5)
    assert_allclose(model.coef_ * units / 1e3, expected, atol=1e-7)
    assert np.abs(expected).max() > 0.5


@pytest.mark.parametrize(("shape", "tolerance"), [((60, 10, 3), 1e-9), ((100, 120, 4), 0.05)])
def test_the_order_of_the_columns_changes_only_the_draws(shape, tolerance):
    problem = sb.make_problem(*shape, noise=0.5)
    plain, turned = (sb.ExponentialScreening().fit(X, problem.y).coef_ for X in (problem.X, problem.X[:, ::-1]))
    assert_allclose(turned[::-1], plain, atol=tolerance)
