"""The saddle-to-saddle flow, and `HadamardGDCV` on top of it."""

import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.model_selection import GroupKFold, RepeatedKFold, ShuffleSplit, TimeSeriesSplit, cross_val_score

from sparsebench import HadamardGD, HadamardGDCV, LassoCV, lasso_path, load_diabetes_quadratic, make_problem
from sparsebench.engines.descent.flow import Depth, Flow


def flow(X, y, times, support, pauses=()):
    followed = Flow(X.T @ X / len(X), y @ X / len(X), np.ones(X.shape[1]), 1e-12, times, Depth(support, support))
    for n_times in (*pauses, times.size):
        followed.advance(n_times)
    return followed.trace().candidates


@pytest.mark.parametrize("support", [70, 200])
def test_pauses_do_not_change_it(support):
    problem, times = make_problem(150, 120, 60, design="toeplitz", correlation=0.9), np.geomspace(0.05, 1e3, 50)
    paused = flow(problem.X, problem.y, times, support, pauses=range(3, 60, 3))
    for family, expected in zip(paused, flow(problem.X, problem.y, times, support), strict=True):
        assert_array_equal(family, expected)


def test_it_is_the_limit_of_hadamard_descent():
    problem = make_problem(40, 12, 4, design="toeplitz", signal="geometric", amplitude=2, noise=0.2)
    alpha, eta, steps = 1e-140, 0.01, 80_000
    descent = HadamardGD("constant", alpha, eta, max_iter=steps, **naive.PLAIN | {"record_every": 400})
    path = descent.fit(problem.X, problem.y).coef_path_[1:]
    times = 4 * eta * descent.path_iter_[1:] / np.log(1 / alpha)
    saddles = flow(problem.X, problem.y, times, 12)[0]
    assert len(np.unique(saddles, axis=0)) > 4
    assert np.mean(np.abs(saddles - path).max(axis=1) < 1e-3) > 0.8  # all but the steps in mid-jump


@pytest.mark.parametrize("seed", range(10))
def test_every_saddle_is_least_squares_and_the_dual_stays_feasible(seed):
    problem = make_problem(25, 40, 5, design="toeplitz", correlation=0.9, random_state=seed)
    X, y, times = problem.X, problem.y, np.geomspace(0.1, 1e4, 60)
    iterates, averages, _ = flow(X, y, times, 30)
    for time, w, average in zip(times, iterates, averages, strict=True):
        assert_allclose(w, naive.least_squares(X, y, np.flatnonzero(w)), atol=1e-7)
        position = time * (y - X @ average) @ X / 25
        assert np.abs(position).max() < 1 + 1e-7
        assert_allclose(position[w != 0], np.sign(w[w != 0]), atol=1e-7)
    assert_allclose(X @ iterates[-1], y, atol=1e-6)


def test_the_average_on_orthogonal_columns_is_soft_thresholding():
    X, z, times = 2 * np.eye(4), np.array([3, -2, 1, 0.1]), np.array([0.2, 0.4, 0.8, 2])
    expected = np.sign(z) * np.maximum(np.abs(z) - 1 / times[:, None], 0)
    assert_allclose(flow(X, 2 * z, times, 4)[1], expected, atol=1e-12)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("stage", [1, 4, 128])
def test_refits_are_those_of_backward_elimination(seed, stage, monkeypatch):
    monkeypatch.setattr("sparsebench.engines.descent.flow._STAGE", stage)
    problem = make_problem(30, 15, 4, design="toeplitz", random_state=seed)
    refits = flow(problem.X, problem.y, np.array([1e9]), 9)[2]
    assert_allclose(refits, naive.backward_elimination(problem.X, problem.y, np.flatnonzero(refits[-1])), atol=1e-9)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((300, 3000, 10), {}),
        ((500, 10_000, 45), {}),  # at the edge of recovery, where the folds' first paths all go astray
        ((400, 3000, 15), {"design": "equicorrelated", "signs": "positive"}),
        ((3000, 60, 50), {"design": "toeplitz"}),
        ((100, 500, 5), {"noise": 0}),
    ],
)
def test_clear_signals_give_least_squares_on_the_true_support(shape, options):
    problem = make_problem(*shape, **options)
    model = HadamardGDCV().fit(problem.X, problem.y)
    assert_array_equal(model.support_, problem.support)
    assert_allclose(model.coef_[model.support_], LinearRegression().fit(problem.X[:, model.support_], problem.y).coef_)
    assert model.refitted_


def test_pure_noise_mostly_gives_the_intercept():
    problems = [make_problem(150, 800, 0, random_state=seed) for seed in range(40)]
    ours, lasso = (np.array([model.fit(p.X, p.y).coef_ for p in problems]) for model in (HadamardGDCV(), LassoCV()))
    assert np.mean(ours.any(axis=1)) <= 0.2
    assert np.sum(ours**2) <= 1.3 * np.sum(lasso**2)


def test_weak_signals_are_as_good_as_the_lasso():
    problems = [make_problem(200, 1000, 12, signal="floor", random_state=seed) for seed in range(6)]
    ours, lasso = (
        sum(np.sum((m.fit(p.X, p.y).coef_ - p.coef) ** 2) for p in problems) for m in (HadamardGDCV(), LassoCV())
    )
    assert ours < 1.2 * lasso


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((100, 50, 50), {}),
        ((200, 150, 100), {}),
        ((200, 400, 60), {}),
        ((300, 3000, 40), {"random_state": 3}),
        ((600, 400, 400), {}),
        ((600, 400, 400), {"signal": "normal", "amplitude": 120}),
        ((500, 300, 300), {"signal": [30] * 5 + [0.5] * 295}),  # a clear sparse model, with much behind it
    ],
)
def test_many_effects_are_as_good_as_the_lasso(shape, options):
    problem = make_problem(*shape, **options)
    ours, lasso = (problem.excess_risk(m.fit(problem.X, problem.y).coef_) for m in (HadamardGDCV(), LassoCV()))
    assert ours < 1.25 * lasso


@pytest.mark.parametrize(("noise", "refitted"), [(0.1, True), (8, False)])
def test_large_supports_are_refitted_if_clear_and_otherwise_left_to_the_lasso(noise, refitted, monkeypatch):
    problem = make_problem(500, 600, 60, noise=noise)
    thorough = HadamardGDCV().fit(problem.X, problem.y)
    monkeypatch.setattr("sparsebench.engines.descent.flow_cv._LARGE_SUPPORT", 40)
    model = HadamardGDCV().fit(problem.X, problem.y)
    assert model.refitted_ == refitted
    assert (model.support_.size > model.coef_path_[[-1]].nnz) != refitted
    assert problem.excess_risk(model.coef_) < 1.1 * problem.excess_risk(thorough.coef_)


def test_large_saddles_are_least_squares_and_their_average_is_near_the_lasso():
    problem = make_problem(400, 200, 200, signal="normal", amplitude=40)
    X, y, times = problem.X, problem.y, np.geomspace(1, 100, 12)
    iterates, averages, _ = flow(X, y, times, 200)
    assert np.count_nonzero(iterates[-1]) > 150
    for w, average, lasso in zip(iterates, averages, lasso_path(X, y, alphas=1 / times)[1].T, strict=True):
        assert_allclose(w, naive.least_squares(X, y, np.flatnonzero(w)), atol=1e-7)
        assert np.abs(average - lasso).max() < 0.03


def test_real_data_is_as_good_as_ridge():
    X, y = load_diabetes_quadratic()
    ours, ridge = (cross_val_score(m, X, y).mean() for m in (HadamardGDCV(), RidgeCV(np.geomspace(1, 1e4, 9))))
    assert ours > ridge


@pytest.mark.parametrize(
    "cv",
    [
        3,
        GroupKFold(4),
        ShuffleSplit(3, train_size=0.6, test_size=0.2, random_state=0),
        TimeSeriesSplit(2),
        RepeatedKFold(n_repeats=2, random_state=0),
    ],
)
def test_any_splitter_and_the_curves_that_it_leaves(cv):
    problem = make_problem(240, 400, 4, noise=0.5)
    groups = np.arange(240) % 12 if isinstance(cv, GroupKFold) else None
    model = HadamardGDCV(cv=cv).fit(problem.X, problem.y, groups=groups)
    assert_array_equal(model.support_, problem.support)
    assert model.mse_path_.shape == (model.times_.size, 3 if cv == 3 else cv.get_n_splits())
    assert model.refit_mse_path_[4].mean() == pytest.approx(0.25, rel=0.3)
    assert_allclose(model.coef_path_.toarray()[model.mse_path_.mean(axis=1).argmin()], model.coef_, atol=0.15)


@pytest.mark.parametrize("seed", [5, 8, 11])
def test_a_chance_rise_of_a_weighted_error_does_not_end_the_flow(seed):
    rng = np.random.default_rng(seed)
    n_samples, n_nonzero = int(330 * rng.uniform(1.1, 2)), int(330 * rng.uniform(0.4, 0.8))
    problem = make_problem(n_samples, 330, n_nonzero, snr=200, random_state=seed)
    model = HadamardGDCV().fit(problem.X, problem.y, np.exp(2 * rng.normal(size=n_samples)))
    assert problem.excess_risk(model.coef_) < 0.05 * problem.excess_risk(0 * problem.coef)
