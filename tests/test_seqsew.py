"""SeqSEW against the paper's bounds and a plain integral, and its default on new rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import sparsebench as sb
from sparsebench.studies.averaging import procedures


def test_it_meets_its_bound_and_its_sampler_matches_its_grid():
    row = procedures.seqsew_regret()[0]
    assert 0 < row["ratio"] <= 1
    assert row["gap"] < 0.02


@pytest.mark.parametrize("known_bound", [True, False])
@pytest.mark.parametrize(("slope", "unit"), [(100, 1), (1e4, 1e-4)])
def test_it_meets_its_bounds_on_large_slopes(slope, unit, known_bound):
    x = unit * np.random.default_rng(0).choice([-1.0, 1.0], (1500, 1))
    y, top = slope * x[:, 0], slope * unit
    scale, bound = (4 * top / np.linalg.norm(x), top) if known_bound else (1500**-0.5, None)
    model, regret = sb.SeqSEW("theory", bound=bound, prior_scale=scale, fit_intercept=False), y[0] ** 2
    for t in range(1, 1500, 10):  # each prediction stands for ten rows, whose losses only fall
        model.partial_fit(x[max(t - 10, 0) : t], y[max(t - 10, 0) : t])
        regret += 10 * (model.predict(x[t : t + 1])[0] - y[t]) ** 2
    squared = top**2 if known_bound else 2 ** np.ceil(np.log2(top**2))
    most = 32 * squared * np.log1p(slope / scale) + scale**2 * np.sum(x**2) + (0 if known_bound else 16 * squared)
    assert regret <= most < np.sum(y**2)


@pytest.mark.parametrize("method", ["exact", "metropolis"])
@pytest.mark.parametrize("correlation", [0, 0.99])
def test_the_prediction_is_the_papers_integral(method, correlation):
    rng = np.random.default_rng(0)
    X = 0.01 * rng.standard_normal((400, 2)) @ np.linalg.cholesky([[1, correlation], [correlation, 1]]).T
    y = np.clip(X @ [100, 0] + 0.1 * rng.standard_normal(400), -3, 3)
    points = np.stack(np.meshgrid(*2 * [np.linspace(-150, 250, 161)]), axis=-1).reshape(-1, 2)
    forecasts = np.clip(points @ X.T, -3, 3)
    weights = softmax(-4 * np.log1p(np.abs(points) / 40).sum(axis=1) - np.sum((y - forecasts) ** 2, axis=1) / 72)
    model = sb.SeqSEW("theory", bound=3, prior_scale=40, method=method, n_sweeps=20_000, fit_intercept=False)
    assert_allclose(model.fit(X, y).predict(X), weights @ forecasts, atol=0.04)


@pytest.mark.parametrize("d", [1, 2, 3])
def test_the_theory_reaches_a_slope_of_100(d):
    X = np.random.default_rng(0).choice([-1.0, 1.0], (4000, d))
    model = sb.SeqSEW("theory", fit_intercept=False).fit(X, 100 * X[:, 0])
    assert_allclose(model.coef_, 100 * np.eye(d)[0], atol=3)


def test_it_takes_a_long_narrow_stream_and_refuses_a_huge_one():
    problem, model = sb.make_problem(100_000, 2, 1), sb.SeqSEW()
    with pytest.raises(ValueError, match="keeps every row"):
        model.partial_fit(np.broadcast_to(0.0, (5000, 5000)), np.ones(5000))
    assert_allclose(model.partial_fit(problem.X, problem.y).coef_, problem.coef, atol=0.02)


@pytest.mark.parametrize("d", [1, 2, 12])
def test_the_default_is_accurate(d):
    problem = sb.make_problem(600, d, 1, noise=0.1)
    assert_allclose(sb.SeqSEW().fit(problem.X, problem.y).coef_, problem.coef, atol=0.02)


def test_the_default_keeps_a_dense_signal():
    problem = sb.make_problem(300, 200, 200)
    models = sb.SeqSEW(), sb.LassoCV(alphas=20)
    ours, lasso = (problem.excess_risk(model.fit(problem.X, problem.y).coef_) for model in models)
    assert ours < 3 * lasso
