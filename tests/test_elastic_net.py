"""The elastic net and penalty factors, against optimality conditions and a duality gap that is worked out here."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupKFold

from sparsebench import ElasticNet, ElasticNetCV, Lasso, LassoCV, enet_path, lasso_path, make_problem

RNG = np.random.default_rng(0)
PROBLEM = make_problem(60, 150, 6, design="toeplitz")
X, Y = PROBLEM.X * (np.abs(PROBLEM.X) > 0.3) * RNG.uniform(0.5, 2, 150), PROBLEM.y + 3
WEIGHT = RNG.uniform(0.2, 2, 60)
FACTOR = np.where(np.arange(150) % 30 == 0, 0, RNG.uniform(0.3, 3, 150))
MODELS = [Lasso(0.1), ElasticNet(0.1), LassoCV(alphas=8, eps=0.05), ElasticNetCV(alphas=8, eps=0.05)]


def centred(X, y, weight):
    """A and b such that the loss, with the best intercept, is |b - A w|^2 / 2."""
    share = weight / weight.sum()
    return np.sqrt(share)[:, None] * (X - share @ X), np.sqrt(share) * (y - share @ y)


def objective(A, b, w, l1, l2):
    return np.sum((b - A @ w) ** 2) / 2 + l1 @ np.abs(w) + l2 @ w**2 / 2


def dual_value(A, b, w, l1, l2, positive):
    """A lower bound on the objective: Fenchel's dual at w's residual, once that is made feasible."""
    free, residual = (l1 == 0) & (l2 == 0), b - A @ w
    if positive:
        residual = residual - A[:, free] @ optimize.nnls(A[:, free], residual)[0]
    else:
        residual = residual - A[:, free] @ np.linalg.lstsq(A[:, free], residual)[0]
    correlation = np.maximum(residual @ A, 0) if positive else np.abs(residual @ A)
    bounded, smooth = ~free & (l2 == 0), l2 > 0
    scale = 1 / np.max(correlation[bounded] / l1[bounded], initial=1)
    conjugate = np.sum(np.maximum(scale * correlation - l1, 0)[smooth] ** 2 / l2[smooth]) / 2
    return scale * residual @ b - scale**2 * residual @ residual / 2 - conjugate


def fitted(model, X=X, **parameters):
    return type(model)(**model.get_params() | {"tol": 1e-10} | parameters).fit(X, Y)


@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize(("layout", "d"), [(np.asarray, 150), (sparse.csr_array, 150), (np.asarray, 35)])
def test_it_is_optimal_and_its_gap_bounds_the_excess(l1_ratio, positive, layout, d):
    model = ElasticNet(0.05, l1_ratio=l1_ratio, positive=positive, penalty_factor=FACTOR[:d], tol=1e-12)
    (A, b), l1, l2 = centred(X[:, :d], Y, WEIGHT), 0.05 * l1_ratio * FACTOR[:d], 0.05 * (1 - l1_ratio) * FACTOR[:d]
    w = model.fit(layout(X[:, :d]), Y, WEIGHT).coef_
    slope, active = (b - A @ w) @ A - l2 * w, w != 0
    assert active.sum() > 5
    assert w.min() >= 0 or not positive
    assert_allclose(slope[active], (l1 * np.sign(w))[active], atol=1e-5)
    assert np.all((slope if positive else np.abs(slope))[~active] <= l1[~active] + 1e-5)
    least = objective(A, b, w, l1, l2)
    assert least - dual_value(A, b, w, l1, l2, positive) == pytest.approx(0, abs=1e-6)
    for limits in ({"tol": 1e-1}, {"tol": 1e-4}, {"tol": 1e-12, "max_iter": 1}):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.set_params(**limits).fit(layout(X[:, :d]), Y, WEIGHT)
        assert objective(A, b, model.coef_, l1, l2) - least <= model.dual_gap_ + 1e-12
        assert model.dual_gap_ <= limits["tol"] * (b @ b) or "max_iter" in limits


def test_a_factor_on_the_lasso_is_a_unit_of_its_column():
    factor = FACTOR + 0.5
    theirs = linear_model.Lasso(0.05, tol=1e-12, max_iter=100_000).fit(X / factor, Y)
    assert_allclose(fitted(Lasso(0.05), penalty_factor=factor).coef_, theirs.coef_ / factor, atol=1e-6)


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("path", [lasso_path, enet_path])
def test_the_grid_starts_where_the_first_penalised_column_enters(path, positive):
    coefs = path(X, Y, alphas=2, eps=0.99, penalty_factor=FACTOR, positive=positive, tol=1e-12)[1]
    free = FACTOR == 0
    assert_allclose(coefs[~free, 0], 0, atol=1e-9)
    assert np.abs(coefs[~free, 1]).max() > 1e-4
    assert_allclose(coefs[free, 0], (optimize.nnls if positive else np.linalg.lstsq)(X[:, free], Y)[0], atol=1e-5)


@pytest.mark.parametrize("model", [*MODELS, Lasso(0.0), ElasticNet(0.1, l1_ratio=0), LassoCV(alphas=8, relax=True)])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])
def test_an_infinite_factor_leaves_a_column_out(model, layout):
    kept = np.arange(150) % 5 == 0
    ours = fitted(model, layout(X), penalty_factor=np.where(kept, FACTOR, np.inf))
    assert_array_equal(ours.coef_[~kept], 0)
    assert_allclose(ours.predict(X), fitted(model, X[:, kept], penalty_factor=FACTOR[kept]).predict(X[:, kept]), 1e-4)


@pytest.mark.parametrize("model", MODELS)
def test_every_column_left_out_or_unpenalised(model):
    assert_allclose(fitted(model, penalty_factor=np.full(150, np.inf)).predict(X), Y.mean())
    plain = linear_model.LinearRegression().fit(X[:, :10], Y)
    assert_allclose(fitted(model, X[:, :10], penalty_factor=np.zeros(10)).coef_, plain.coef_, atol=1e-5)


def test_factors_go_by_label_or_position():
    frame, factor = pd.DataFrame(X).add_prefix("x"), np.r_[1, 0, np.inf, 2, np.ones(146)]
    expected, named = fitted(Lasso(0.1), penalty_factor=factor).coef_, pd.Series(factor, frame.columns)
    for given in ({"x3": 2, "x1": 0, "x2": np.inf}, named, named[::-1], pd.Series(factor), list(factor)):
        assert_allclose(fitted(Lasso(0.1), frame, penalty_factor=given).coef_, expected, atol=1e-8)
    assert_allclose(fitted(Lasso(0.1), penalty_factor={3: 2, 1: 0, 2: np.inf}).coef_, expected)
    assert np.isinf(factor[2])


@pytest.mark.parametrize(
    ("factor", "message"),
    [
        (np.ones(3), r"shape \(3,\), but X has 150"),
        (2.0, r"shape \(\)"),
        (np.r_[np.ones(149), -1], "Got -1.0 for column 149"),
        (np.r_[np.nan, np.ones(149)], "Got nan for column 0"),
        ("age", "must hold numbers"),
        ({"age": 0}, "'age', which is not a column of X. X has no column names"),
        (pd.Series([0, 1], [4, 4]), "more than once"),
    ],
)
def test_a_bad_factor_is_explained(factor, message):
    for model in MODELS:
        with pytest.raises(ValueError, match=message):
            fitted(model, penalty_factor=factor)
    with pytest.raises(ValueError, match=message):
        enet_path(X, Y, penalty_factor=factor)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Lasso(solver="lars", penalty_factor=FACTOR), "needs solver='cd'"),
        (ElasticNet(l1_ratio=1.5), "'l1_ratio' parameter of ElasticNet "),
        (ElasticNet(l1_ratio=[0.5]), "'l1_ratio'"),
        (ElasticNetCV(l1_ratio=[]), "'l1_ratio'"),
        (ElasticNetCV(l1_ratio=[0.5, -1]), "'l1_ratio'"),
        (LassoCV(relax="yes"), "'relax'"),
    ],
)
def test_a_bad_parameter_is_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, Y)


def test_one_standard_error_on_groups():
    groups, options = np.arange(60) // 4, {"l1_ratio": [0.9, 0.2], "alphas": 20, "eps": 0.02}
    least = ElasticNetCV(**options, cv=GroupKFold()).fit(X, Y, groups=groups)
    sparser = ElasticNetCV(**options, rule="1se", n_jobs=2).fit(X, Y, groups=groups)
    assert_array_equal(sparser.mse_path_, least.mse_path_)
    assert sparser.l1_ratio_ == least.l1_ratio_ == 0.2
    mean = least.mse_path_[1].mean(axis=1)
    limit = mean.min() + least.mse_path_[1, mean.argmin()].std(ddof=1) / np.sqrt(5)
    assert sparser.alpha_ == least.alphas_[1, mean <= limit].max() > least.alpha_


@pytest.mark.parametrize("verbose", [False, True])
def test_only_a_verbose_fit_speaks(verbose, capsys):
    for model in MODELS:
        fitted(model, verbose=verbose)
    for path in (lasso_path, enet_path):
        path(X, Y, alphas=2, eps=0.1, verbose=verbose)
    out, err = capsys.readouterr()
    names = ["Lasso", "ElasticNet", "LassoCV", "ElasticNetCV", "lasso_path", "enet_path"]
    finished = [line.partition(",")[0] for line in err.splitlines() if line.endswith("done")]
    assert finished == (names if verbose else [])
    assert not out
