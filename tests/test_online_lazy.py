"""The learners on sparse rows, against the plain updates on the same rows made dense."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone

import sparsebench as sb
from sparsebench.engines.online.stream import is_mostly_zeros

EG = sb.ExponentiatedGradient
MODELS = [
    sb.RDA(),
    sb.RDA(alpha=0.002),
    sb.RDA(rho=0.01),
    sb.RDA(loss="pinball", quantile=0.8),
    sb.RDA(fit_intercept=False),
    sb.RDA(30, 0.002, 0.01),
    sb.RDA(30, 0.002, 0.01, standardize=True),
    EG(rate="fixed"),
    EG(rate="doubling"),
    EG(rate="doubling", loss="pinball"),
    EG(5, "doubling", fit_intercept=False),
    EG(5, "fixed", gradient_bound=20),
    EG(5, "fixed", standardize=True),
    EG(),
    sb.SAEW(),
    sb.SAEW(8, 300, 2, standardize=True),
]


def mixed_columns(n=900, d=300):
    """Mostly rare columns; also a common one, a constant one, an empty one and an outlier. The first rows are empty."""
    rng = np.random.default_rng(0)
    X = rng.exponential(size=(n, d)) * (rng.random((n, d)) < np.geomspace(0.1, 0.001, d))
    X[:, 1], X[:, 2], X[:, 3] = 3 + rng.standard_normal(n), 2.0, 0.0
    y = X[:, ::30] @ rng.standard_normal(10) + X[:, 1] + 0.3 * rng.standard_normal(n)
    X[500, 30], X[:2], y[:2] = -99.0, 0.0, 0.0
    return X, y


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("n_chunks", [1, 23])
def test_sparse_rows_give_the_model_and_the_play_of_dense_ones(model, n_chunks):
    X, y = mixed_columns()
    plain, lazy = clone(model).fit(X, y), clone(model)
    for rows in np.array_split(np.arange(y.size), n_chunks):
        chunk = sparse.csr_array(X[rows])
        assert is_mostly_zeros(chunk)
        lazy.partial_fit(chunk, y[rows])
    assert np.abs(plain.coef_).max() > 0.01
    assert_allclose(lazy.coef_, plain.coef_, atol=1e-9)
    assert_allclose(lazy.intercept_, plain.intercept_, atol=1e-9)
    assert_allclose(np.append(*lazy.play_), np.append(*plain.play_), atol=1e-9)


def test_lazy_weights_do_not_overflow_under_a_bound_that_is_far_too_small():
    X, y = mixed_columns(600)
    model = EG(1, "fixed", gradient_bound=1e-3, loss="pinball")
    assert_allclose(clone(model).fit(sparse.csr_array(X), y).coef_, model.fit(X, y).coef_, atol=1e-9)


def test_lazy_dual_averaging_reports_divergence():
    X, y = mixed_columns()
    with pytest.raises(FloatingPointError, match="diverged"):
        sb.RDA(0.01).fit(sparse.csr_array(X), y)


def wide_rows(n=100_000, d=200_000):
    return sparse.eye_array(n, d, format="csr"), np.random.default_rng(0).standard_normal(n)


@pytest.mark.parametrize("model", [EG(), sb.BOA(), sb.SAEW(), sb.CalibratedSAEW(), sb.RDA(store_plays=True)], ids=repr)
def test_a_call_of_minutes_says_so_before_it_learns(model):
    message = r"about \d+ minutes.*OnlineSparseRegressor"
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning, match=message):
        model.fit(*wide_rows())
    assert model.n_samples_seen_ == 0


@pytest.mark.parametrize("model", [sb.RDA(), EG(rate="doubling")], ids=repr)
def test_a_lazy_learner_takes_wide_rows_without_a_warning(model):
    with warnings.catch_warnings(action="error"):
        assert model.fit(*wide_rows()).n_samples_seen_ == 100_000
