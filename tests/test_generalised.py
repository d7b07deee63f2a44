"""Logistic and Poisson regression against optimality conditions, scikit-learn and glmnet, and on awkward input."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.metrics import log_loss, mean_poisson_deviance
from sklearn.model_selection import KFold, PredefinedSplit
from sklearn.multiclass import OneVsRestClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from sparsebench import (
    SparseLogisticRegression,
    SparseLogisticRegressionCV,
    SparsePoissonRegressor,
    SparsePoissonRegressorCV,
    make_problem,
)
from sparsebench.engines.generalised import reweighting
from sparsebench.harness.metrics import alpha_max
from sparsebench.harness.outcomes import deviances, generalised_gap

ONE = {"binary": SparseLogisticRegression, "count": SparsePoissonRegressor}
TUNED = {"binary": SparseLogisticRegressionCV, "count": SparsePoissonRegressorCV}
MEAN = {"binary": special.expit, "count": np.exp}


@pytest.fixture(params=ONE)
def outcome(request):
    return request.param


def draw(outcome, n=80, d=120, seed=0):
    problem = make_problem(n, d, 4, design="toeplitz", outcome=outcome, snr=2, random_state=seed)
    return problem.X * (problem.X > -0.5), problem.y


def means(model, X, outcome):
    return MEAN[outcome](X @ model.coef_.ravel() + np.ravel(model.intercept_)[0])


@parametrize_with_checks([*(kind() for kind in ONE.values()), *(kind(alphas=10) for kind in TUNED.values())])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("seed", range(12))
def test_the_optimality_conditions_hold(outcome, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    X, y = draw(outcome, *[(60, 200), (300, 20), (100, 100)][seed % 3], seed)
    weight, factor = rng.integers(0, 4, y.size) * 1.0, np.append([0, 0], rng.uniform(0.5, 2, X.shape[1] - 2))
    alpha, ratio, centre = alpha_max(X, y) * rng.choice([0.3, 0.05, 0.005]), rng.choice([1, 1, 0.5, 0]), seed % 5 > 0
    if seed % 4 == 1:
        monkeypatch.setattr(reweighting, "gram_limit", lambda design: 0)
    model = ONE[outcome](alpha, l1_ratio=ratio, penalty_factor=factor, fit_intercept=centre, tol=1e-10)
    w = model.fit(sparse.csr_array(X) if seed % 4 == 0 else X, y, weight).coef_.ravel()
    residual = weight / weight.sum() * (y - means(model, X, outcome))
    slopes, l1 = residual @ X - alpha * (1 - ratio) * factor * w, alpha * ratio * factor
    assert_allclose(slopes[w != 0], (l1 * np.sign(w))[w != 0], atol=1e-5)
    assert np.all(np.abs(slopes) <= l1 + 1e-5)
    assert abs(residual.sum()) < 1e-9 if centre else not np.any(model.intercept_)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])
def test_a_paths_gaps_bound_the_true_ones_and_meet_the_tolerance(outcome, layout):
    X, y = draw(outcome, 100, 600)
    path = ONE[outcome]().path(layout(X), y, alphas=30)
    null = deviances(y, np.full(100, y.mean()), outcome).mean()
    gaps = np.array([generalised_gap(X, y, path.coefs[:, [i]], path.alphas[[i]], outcome) for i in range(30)])
    assert np.all(gaps <= path.dual_gaps / null + 1e-10)
    assert path.dual_gaps.max() <= 1e-4 * null
    assert np.abs(path.coefs[:, 0]).max() < 1e-12 < np.abs(path.coefs[:, 1]).max()
    assert_allclose(MEAN[outcome](X @ path.coefs + path.intercepts).mean(axis=0), y.mean())


def test_it_agrees_with_scikit_learn():
    X, y = draw("binary", 200, 15)
    options = {"class_weight": "balanced", "l1_ratio": 0.6, "tol": 1e-10}
    theirs = LogisticRegression(C=1 / (200 * 0.02), solver="saga", max_iter=10**5, **options).fit(X, y)
    ours = SparseLogisticRegression(0.02, **options).fit(X, y)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)
    X, counts = draw("count", 200, 15)
    exposure = np.random.default_rng(0).uniform(0.1, 3, 200)
    for alpha in 0.0, 0.3:
        theirs = PoissonRegressor(alpha=alpha, solver="newton-cholesky", tol=1e-12).fit(X, counts / exposure, exposure)
        ours = SparsePoissonRegressor(alpha, l1_ratio=0, tol=1e-11).fit(X, counts / exposure, exposure)
        assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-4)
        assert ours.score(X, counts) == pytest.approx(theirs.score(X, counts), abs=1e-5)


@pytest.mark.parametrize("dtype", [np.int8, np.float32])
def test_other_types_give_the_same_model(outcome, dtype):
    X, y = draw(outcome)
    X = np.rint(2 * X)
    expected = ONE[outcome](0.05, tol=1e-8).fit(X, y)
    assert_allclose(ONE[outcome](0.05, tol=1e-6).fit(X.astype(dtype), y).coef_, expected.coef_, atol=1e-3)


def test_a_huge_mean_and_a_warm_start_change_nothing(outcome):
    X, y = draw(outcome)
    model = ONE[outcome](0.05, tol=1e-9, warm_start=True)
    expected, steps = model.fit(X, y).coef_.copy(), model.n_iter_
    assert model.fit(X, y).n_iter_ < steps
    for layout in np.asarray, sparse.csr_array:
        assert_allclose(ONE[outcome](0.05, tol=1e-9).fit(layout(X + 1e6), y).coef_, expected, atol=1e-4)


def test_cross_validation_scores_the_deviance_of_each_folds_fit(outcome):
    X, y = draw(outcome)
    folds = KFold(3)
    model = TUNED[outcome](alphas=6, eps=0.1, cv=folds, l1_ratio=[0.5, 1], tol=1e-9).fit(X, y)
    train, test = next(folds.split(X))
    mean = means(ONE[outcome](model.alphas_[0, 3], l1_ratio=0.5, tol=1e-9).fit(X[train], y[train]), X[test], outcome)
    expected = 2 * log_loss(y[test], mean) if outcome == "binary" else mean_poisson_deviance(y[test], mean)
    assert model.deviance_path_[0, 3, 0] == pytest.approx(expected, rel=1e-3)
    best = ONE[outcome](model.alpha_, l1_ratio=model.l1_ratio_, tol=1e-9).fit(X, y)
    assert_allclose(model.coef_, best.coef_, atol=1e-4)
    assert TUNED[outcome](rule="1se").fit(X, y).alpha_ > TUNED[outcome]().fit(X, y).alpha_


def test_any_two_labels_and_any_order_of_the_rows():
    X, y = draw("binary")
    order = np.argsort(y)
    named = SparseLogisticRegressionCV().fit(
        X[order], pd.Series(np.where(y[order] == 1, "well", "ill"), dtype="category")
    )
    assert named.classes_.tolist() == ["ill", "well"]
    assert_allclose(named.coef_, SparseLogisticRegressionCV().fit(X, y).coef_, atol=1e-3)
    assert_array_equal(named.predict(X) == "well", named.predict_proba(X)[:, 1] > 0.5)


@pytest.mark.parametrize(
    "model",
    [
        SparseLogisticRegression(),
        SparseLogisticRegression(0.0),
        SparseLogisticRegression(penalty_factor=[0, 1, 1, 1, 1]),
        SparseLogisticRegressionCV(),
    ],
)
def test_separable_classes_give_a_finite_model_that_separates_them(model):
    X = np.random.default_rng(0).normal(size=(60, 5))
    X[:, 0] += np.sign(X[:, 0]) / 2
    assert np.abs(model.fit(X, X[:, 0] > 0).coef_).max() < 100
    assert model.score(X, X[:, 0] > 0) == 1


@pytest.mark.parametrize("cv", [None, PredefinedSplit(np.arange(100) // 20)])
def test_a_class_of_three_rows_even_if_one_fold_has_them_all(cv):
    X, y = np.random.default_rng(0).normal(size=(100, 30)), np.arange(100) < 3
    model = SparseLogisticRegressionCV(cv=cv).fit(X, y)
    assert np.isfinite(model.deviance_path_).all()
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.03)


@pytest.mark.parametrize("kind", [SparsePoissonRegressor, SparsePoissonRegressorCV])
def test_counts_that_are_zero_constant_or_huge(kind):
    X = np.random.default_rng(0).normal(size=(100, 10))
    assert_allclose(kind().fit(X, np.zeros(100)).predict(X), 0.5 / 101)
    assert_allclose(kind().fit(X, np.full(100, 7)).predict(X), 7)
    assert kind().fit(X, np.arange(100) == 5).predict(X).mean() == pytest.approx(0.01)
    for level in 1e6, 1e12:
        model = kind().fit(X, np.random.default_rng(1).poisson(level * np.exp(2 * X[:, 0])))
        assert_allclose(model.coef_, 2 * np.eye(10)[0], atol=0.02)


@pytest.mark.parametrize(
    ("y", "words"),
    [
        (["yes", "no", "yes", "no", "Yes", "no"], r"3 labels.*'Yes' \(1\).*OneVsRestClassifier"),
        (["yes", "no", "yes", None, "yes", "no"], "no label in row 3"),
        (np.array(["yes", 0, "yes", 0, 0, 0], object), "mixes text and numbers"),
        ([0, 1, 0, np.nan, 1, 1], "NaN"),
        (["yes"] * 6, "only one class, 'yes'"),
        (np.linspace(0, 1, 6), "continuous"),
    ],
)
def test_a_wrong_label_is_named(y, words):
    with pytest.raises(ValueError, match=words):
        SparseLogisticRegression().fit(np.eye(6), y)


def test_a_negative_count_is_named_and_too_few_steps_warn():
    with pytest.raises(ValueError, match="Row 2 has -1"):
        SparsePoissonRegressor().fit(np.eye(3), [1, 2, -1])
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        SparsePoissonRegressor(0.02, max_iter=1).fit(*draw("count"))


def test_more_classes_work_one_against_the_rest():
    X = np.random.default_rng(0).normal(size=(150, 20))
    y = X[:, :3].argmax(axis=1)
    assert OneVsRestClassifier(SparseLogisticRegressionCV(alphas=10)).fit(X, y).score(X, y) > 0.9
