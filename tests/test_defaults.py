"""Kinds of data on which a default must not give a poor answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sparsebench import HadamardGD, HadamardGDCV, Lasso, LassoCV, OnlineSparseRegressor, make_problem

DEFAULTS = [HadamardGDCV, HadamardGD]


def errors(kind, X, y, n):
    """Test errors on the rows after the first n: of this estimator, of a standardised Lasso, and of the mean."""
    lasso = make_pipeline(StandardScaler(), LassoCV(cv=KFold(5, shuffle=True, random_state=0), max_iter=10_000))
    predictions = [model.fit(X[:n], y[:n]).predict(X[n:]) for model in (kind(), lasso)]
    return np.array([np.mean((p - y[n:]) ** 2) for p in (*predictions, y[:n].mean())])


@pytest.mark.parametrize("n_features", [120, 149, 150, 151])  # the first is square inside a fold
@pytest.mark.parametrize("seed", range(3))
def test_nearly_square_data_gives_nearly_least_squares_on_the_support(n_features, seed):
    problem = make_problem(150, n_features, 45, noise=0.5, random_state=seed)
    oracle = 0.25 * 45 / (150 - 47)
    assert problem.excess_risk(HadamardGDCV().fit(problem.X, problem.y).coef_) < 3 * oracle


@pytest.mark.parametrize("kind", DEFAULTS)
@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_strong_indicator_on_a_few_adjacent_rows_is_kept(kind, count):
    rng = np.random.default_rng(count)
    X = rng.normal(size=(200, 500))
    X[:, 7] = np.isin(np.arange(200), 50 + np.arange(count))
    assert kind().fit(X, 40 * X[:, 7] + rng.normal(size=200)).coef_[7] == pytest.approx(40, abs=4)


@pytest.mark.parametrize("kind", DEFAULTS)
def test_levels_that_are_seen_once_keep_their_effects(kind):
    rng = np.random.default_rng(0)
    level = np.concatenate([np.arange(60), rng.integers(20, size=140), rng.integers(60, size=1000)])
    y = rng.normal(0, 5, 60)[level] + 0.3 * rng.normal(size=level.size)
    ours, lasso, _ = errors(kind, np.eye(60)[level], y, 200)
    assert ours < 1.5 * lasso


@pytest.mark.parametrize("kind", DEFAULTS)
def test_rare_counts_do_not_extrapolate(kind):
    total = 0
    for seed in range(4):
        rng = np.random.default_rng(seed)
        side = rng.choice([-1, 1], 1200)
        rates = np.outer(rng.lognormal(0, 1, 1200), rng.lognormal(-2.5, 1, 400))
        rates *= np.exp(np.outer(side, rng.normal(0, 0.5, 400))) * rng.gamma(0.05, 20, rates.shape)
        total += errors(kind, rng.poisson(rates), side + rng.normal(size=1200), 250)
    assert total[0] < 1.1 * total[2]


@pytest.mark.parametrize("seed", range(3))
def test_a_common_factor_does_not_hide_the_columns_behind_it(seed):
    rng = np.random.default_rng(seed)
    bands = np.exp(-((np.linspace(0, 1, 400) - rng.random((6, 1))) ** 2) / 0.005)
    amounts, baseline = rng.normal(size=(600, 6)), rng.normal(size=(600, 1))
    X = baseline + 0.02 * amounts @ bands + 1e-4 * rng.normal(size=(600, 400))
    ours, _, mean = errors(HadamardGDCV, X, baseline[:, 0] + amounts.sum(axis=1) + 0.1 * rng.normal(size=600), 60)
    assert ours < 0.01 * mean


def test_at_low_signal_and_few_columns_the_risk_is_the_lassos():
    problems = [make_problem(100, 10, 5, design="toeplitz", noise=4, random_state=seed) for seed in range(60)]
    ours, lasso = (sum(p.excess_risk(m.fit(p.X, p.y).coef_) for p in problems) for m in (HadamardGDCV(), LassoCV()))
    assert ours < 1.1 * lasso


@pytest.mark.parametrize(
    "model", [HadamardGDCV(), HadamardGD(), Lasso(0.01), LassoCV(eps=1e-5), OnlineSparseRegressor()]
)
@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize(("dtype", "start"), [(np.float32, 1.7e9), (np.float64, 1.7e18)])
def test_a_column_of_timestamps_is_no_constant(model, layout, dtype, start):
    rng = np.random.default_rng(0)
    X, ticks = rng.normal(size=(300, 10)).astype(dtype), rng.integers(8, size=300)
    X[:, 0] = dtype(start) + ticks * np.spacing(dtype(start))
    y = ticks + X[:, 1] + 0.1 * rng.normal(size=300)
    model.fit(layout(X), y)
    assert model.coef_[0] * np.spacing(dtype(start)) == pytest.approx(1, abs=0.03)
    if dtype == np.float32:  # float64 has no digits to spare for the intercept
        assert_allclose(model.predict(layout(X)), y, atol=0.6)


@pytest.mark.filterwarnings("ignore:The held-out error could still fall")  # as it does with a leak
@pytest.mark.parametrize("model", [HadamardGDCV(), HadamardGD(max_iter=2000), LassoCV(alphas=20)])
def test_groups_do_not_leak_into_default_folds(model):
    """Rows of a group are nearly equal and y is noise, so only a leak makes a fit look useful."""
    scores = []
    for rng in map(np.random.default_rng, range(10)):
        groups = rng.permutation(240) % 40
        X, y = rng.normal(size=(40, 200))[groups] + 0.01 * rng.normal(size=(240, 200)), rng.normal(size=40)[groups]
        scores.append([model.fit(X, y, groups=given).score(X, y) for given in (None, groups)])
    leaking, grouped = np.mean(scores, axis=0)
    assert grouped < 0.5 < 0.9 < leaking


def test_a_splitter_that_keeps_alike_rows_together_has_the_last_word():
    scores = []
    for rng in map(np.random.default_rng, range(10)):
        X, y = rng.normal(size=(40, 200)).repeat(6, axis=0), rng.normal(size=40).repeat(6)
        X += 0.01 * rng.normal(size=X.shape)
        scores.append(HadamardGDCV(cv=KFold(5)).fit(X, y).score(X, y))
    assert np.mean(scores) < 0.5


@pytest.mark.parametrize("noise", [0.1, 0.5, 2])
def test_a_signal_that_outgrows_the_flow_is_carried_on(noise, monkeypatch):
    monkeypatch.setattr("sparsebench.engines.descent.flow_cv.gram_limit", lambda design: 80)
    problem = make_problem(400, 420, 90, noise=noise)
    model = HadamardGDCV().fit(problem.X * 50, problem.y)
    assert len(model.refit_mse_path_) <= 41
    assert problem.excess_risk(model.coef_ * 50) < 1.2 * problem.excess_risk(LassoCV().fit(problem.X, problem.y).coef_)
