"""The passes over X, the losses and the working set, against dense NumPy."""

import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sparsebench.engines import threads
from sparsebench.engines.descent.flow_folds import Fold, whole_moments
from sparsebench.engines.descent.loop import whole_loss
from sparsebench.engines.working_set import WorkingSet, largest, whole_gram
from sparsebench.estimators.inputs import check_data
from sparsebench.kernels.gradients import GramLoss, evaluate

LAYOUTS = [np.ascontiguousarray, np.asfortranarray, sparse.csr_array]


def draw(seed, layout):
    rng = np.random.default_rng(seed)
    n, d = rng.integers(6, 40), rng.integers(1, 30)
    X = rng.normal(2, 3, (n, d)) * ((rng.random((n, d)) < 0.6) | (np.arange(n) < 3)[:, None])
    y, weight = rng.normal(5, 2, n), rng.integers(0, 4, n) + (np.arange(n) < 3) if seed % 3 else np.ones(n)
    flags = seed % 2 == 0, seed % 4 < 2
    return rng, check_data(None, layout(X), y, weight).design(*flags), *naive.design_matrix(X, y, weight, *flags)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("seed", range(12))
def test_products_and_losses(seed, layout):
    rng, design, A, target = draw(seed, layout)
    assert_allclose(design.z, target @ A, atol=1e-12)
    assert_allclose(design.norms, (A**2).sum(axis=0))
    residuals = rng.normal(size=(1 + seed % 5, len(A)))
    assert_allclose(design.correlate(residuals), residuals @ A, atol=1e-12)
    assert_allclose(design.sum_squares(residuals.round()), residuals.round() @ A**2, atol=1e-12)
    assert_allclose(whole_gram(design), A.T @ A, atol=1e-12)
    w, g = rng.normal(size=A.shape[1]), np.empty(A.shape[1])
    for loss in whole_loss(design), GramLoss(A.T @ A, design.z, design.null):
        assert evaluate(loss, w, g) == pytest.approx(np.sum((A @ w - target) ** 2))
        assert_allclose(g, A.T @ (A @ w - target), atol=1e-10)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("seed", range(8))
def test_a_growing_working_set(seed, layout):
    rng, design, A, target = draw(seed, layout)
    working = WorkingSet(design)
    for columns in np.array_split(rng.permutation(A.shape[1]), min(3, A.shape[1])):
        working.add(columns)
        block, w = A[:, working.columns], rng.normal(size=(2, working.size))
        assert_allclose(working.gram(), block.T @ block, atol=1e-12)
        assert_allclose(working.fitted(w), w @ block.T, atol=1e-12)
        assert_allclose(working.correlate(target), target @ block, atol=1e-12)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("train", [np.arange(10, 30), np.array([10, 10, 11, 15, 20, 21, 29])])
def test_a_fold_is_centred_by_its_own_rows(train, layout):
    rng = np.random.default_rng(0)
    X, y, test = rng.normal(3, 1, (30, 6)), rng.normal(size=30), np.arange(10)
    shared = WorkingSet(check_data(None, layout(X), y).design(True, False))
    shared.add(np.arange(6))
    fold = Fold(shared, (train, test))
    fold.own = np.array([4, 1, 2])
    fold.refresh(whole_moments(shared))
    part, w = X[:, fold.own] - X[train][:, fold.own].mean(axis=0), rng.normal(size=3)
    assert_allclose(fold.gram, part[train].T @ part[train] / train.size)
    assert_allclose(fold.z, y[train] @ part[train] / train.size)
    residuals = y[test] - y[train].mean() - np.array([w, -w]) @ part[test].T
    assert_allclose(fold.losses(np.array([w, -w])), np.mean(residuals**2, axis=1))
    assert_allclose(fold.residual_products(np.array([w, -w])), residuals @ residuals.T / 10)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_threads_do_not_change_a_pass(layout, monkeypatch):
    _, alone, A, target = draw(4, layout)
    product = alone.correlate(target[None])
    monkeypatch.setattr(threads, "thread_count", lambda entries: 3)
    shared = draw(4, layout)[1]
    assert_array_equal(shared.norms > 0, np.ones(A.shape[1]))
    assert_allclose(shared.z, alone.z, rtol=1e-13)
    assert_allclose(shared.correlate(target[None]), product, rtol=1e-13)


@pytest.mark.parametrize(("count", "expected"), [(0, []), (2, [0, 3]), (9, [0, 2, 3])])
def test_largest(count, expected):
    assert largest(np.array([3.0, 0, 1, 2]), count).tolist() == expected


def test_largest_takes_the_first_of_scores_that_differ_by_rounding():
    assert largest(np.array([1.0, 1 + 1e-15, 2, 1 + 2e-15]), 2).tolist() == [0, 2]
