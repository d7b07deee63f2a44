"""Where the penalty is small beside y, a gap that is small beside y says little."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, optimize, sparse
from sklearn.preprocessing import PolynomialFeatures

from sparsebench import Lasso, LassoCV, lars_path, lasso_path, make_problem
from sparsebench.engines.penalised import methods as lasso_methods
from sparsebench.engines.penalised import subproblem as lasso_subproblem
from sparsebench.harness.metrics import alpha_max, relative_gap

SOLVERS = ["cd", "ista", "fista", "hoff", "lars"]


def objective(X, y, coef, alpha, weight=None):
    """At the best intercept."""
    residual = y - X.astype(float) @ coef
    residual -= np.average(residual, weights=weight)
    return np.average(residual**2, weights=weight) / 2 + alpha * np.abs(coef).sum(dtype=float)


def least_squares(X, y, weight=None, positive=False):
    root = np.sqrt(np.ones(len(y)) if weight is None else weight)
    A, b = root[:, None] * (X - np.average(X, 0, weight)), root * (y - np.average(y, 0, weight))
    lengths = np.linalg.norm(A, axis=0)
    return (optimize.nnls(A / lengths, b) if positive else linalg.lstsq(A / lengths, b, 1e-12))[0] / lengths


def assert_optimal(model, X, y, rival, weight=None):
    """The objective is within 0.1% of the rival's, and `dual_gap_` covers the difference."""
    ours, best = (objective(X, y, coef, model.alpha, weight) for coef in (model.coef_, rival))
    assert ours <= 1.001 * best + 1e-12 * y.var()
    assert ours - best <= model.dual_gap_ + 1e-12 * y.var()


@cache
def noiseless():
    """Few enough effects that the Lasso tends to them as alpha falls."""
    rng = np.random.default_rng(0)
    X, true = rng.normal(size=(60, 150)), np.zeros(150)
    true[:5] = rng.uniform(0.5, 2, 5)
    return X, X @ true, true


@cache
def tall(kind):
    rng = np.random.default_rng(1)
    Z, noise = rng.normal(size=(120, 8)), 0.1 * rng.normal(size=120)
    y = Z**2 @ rng.normal(size=8) + Z @ rng.normal(size=8) + noise
    if kind == "squares":
        return PolynomialFeatures(2, include_bias=False).fit_transform(Z + 3), y
    if kind == "powers":
        t = rng.random(120)
        return np.vander(t, 11)[:, :-1], np.sin(12 * t) + noise
    if kind == "units":
        return np.hstack([Z, Z**2]) * np.logspace(-6, 6, 16), y
    return np.hstack([Z, Z**2, Z[:, :4] + Z[:, 4:] + {"collinear": 0, "nearly so": 1e-6}[kind] * Z[:, :4] ** 3]), y


@pytest.mark.parametrize("alpha", [1e-4, 1e-6, 1e-9])
@pytest.mark.parametrize("solver", SOLVERS)
def test_noiseless_wide_data_gives_back_its_effects(solver, alpha):
    X, y, true = noiseless()
    model = Lasso(alpha, solver).fit(X, y)
    assert_optimal(model, X, y, true)
    assert model.dual_gap_ <= 0.01 * objective(X, y, model.coef_, alpha) + 1e-12 * y.var()
    assert model.n_iter_ < 20_000
    assert_allclose(model.coef_, true, atol=1e-3)


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array, np.float32])
def test_so_it_does_with_weights_in_any_layout(layout, positive):
    (X, y, true), weight = noiseless(), np.random.default_rng(0).lognormal(size=60)
    model = Lasso(1e-6, positive=positive).fit(layout(X), y, weight)
    assert_optimal(model, X, y, true, weight)
    assert np.count_nonzero(model.coef_) < 60


def test_so_do_a_path_that_jumps_a_far_warm_start_and_cross_validation():
    X, y, true = noiseless()
    _, coefs, gaps = lasso_path(X, y, alphas=[1, 0.5, 1e-7, 1e-8, 0])
    assert_allclose(coefs[:, :2], lasso_path(X, y, alphas=[1, 0.5])[1])
    assert_allclose(coefs[:, 2:4].T, [true, true], atol=1e-4)
    assert_allclose(X @ coefs[:, 4], y, atol=1e-9)
    assert gaps[2:].max() < 1e-8
    assert_allclose(Lasso(0.5, warm_start=True).fit(X, y).set_params(alpha=1e-8).fit(X, y).coef_, true, atol=1e-4)
    assert_allclose(LassoCV(alphas=[1, 1e-7]).fit(X, y).coef_, true, atol=1e-4)


@pytest.mark.parametrize("share", [1e-3, 1e-5, 1e-8])
def test_noisy_wide_data_ends_where_the_exact_path_does(share):
    problem = make_problem(60, 1500, 5)
    X, y = problem.X, problem.y
    model = Lasso(share * alpha_max(X, y)).fit(X, y)
    assert_optimal(model, X, y, lars_path(X - X.mean(0), y - y.mean(), method="lasso", alpha_min=model.alpha)[2][:, -1])


@pytest.mark.parametrize("kind", ["squares", "powers", "units", "collinear", "nearly so"])
@pytest.mark.parametrize("alpha", [0, 1e-20, 1e-10])
@pytest.mark.parametrize(("solver", "layout"), [("cd", np.asarray), ("cd", sparse.csc_array), ("lars", np.asarray)])
def test_a_vanishing_penalty_is_least_squares(kind, alpha, solver, layout):
    (X, y), weight = tall(kind), np.random.default_rng(0).lognormal(size=120)
    assert_optimal(Lasso(alpha, solver).fit(layout(X), y, weight), X, y, least_squares(X, y, weight), weight)


def test_so_it_is_by_hoffs_method_on_repeated_columns():
    X, y = tall("collinear")
    X = np.hstack([X, X])
    assert_optimal(Lasso(1e-20, "hoff").fit(X, y), X, y, least_squares(X, y))


@pytest.mark.parametrize("kind", ["squares", "units", "collinear"])
@pytest.mark.parametrize("solver", ["cd", "fista", "lars"])
def test_with_positive_it_is_non_negative_least_squares(kind, solver):
    X, y = tall(kind)
    model = Lasso(0, solver, positive=True).fit(X, y)
    assert model.coef_.min() == 0
    assert_optimal(model, X, y, least_squares(X, y, positive=True))


@pytest.mark.parametrize("solver", ["cd", "fista", "lars"])
def test_least_squares_in_float32(solver):
    X, y = tall("squares")
    X = X.astype(np.float32)
    assert_optimal(Lasso(0, solver).fit(X, y), X, y, least_squares(X.astype(float), y))


def test_least_squares_on_too_many_columns_for_a_direct_solve(monkeypatch):
    monkeypatch.setattr(lasso_methods, "gram_limit", lambda design: 10)
    X, y = tall("squares")
    assert_optimal(Lasso(0).fit(X, y), X, y, least_squares(X, y))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("alpha", [0, 1e-7])
@pytest.mark.parametrize("solver", ["cd", "ista", "lars"])
def test_the_gap_of_a_fit_that_is_cut_short_is_still_a_bound(solver, alpha):
    X, y = tall("squares")
    model, best = Lasso(alpha, solver, max_iter=2, positive=True).fit(X, y), least_squares(X, y, positive=True)
    assert objective(X, y, model.coef_, alpha) - objective(X, y, best, alpha) <= model.dual_gap_ + 1e-12


@pytest.mark.parametrize("solver", ["ista", "hoff"])
def test_what_a_default_budget_leaves_undone_is_finished(solver, monkeypatch):
    monkeypatch.setitem(lasso_methods.BUDGETS, solver, 5)
    X, y = tall("squares")
    model = Lasso(0.01, solver, tol=1e-9).fit(X, y)
    assert model.n_iter_ > 5
    assert relative_gap(X, y, model.coef_[:, None], np.array([0.01])) <= 1e-9


def test_hoffs_method_has_no_limit_on_its_columns(monkeypatch):
    monkeypatch.setattr(lasso_subproblem, "gram_limit", lambda design: 10)
    X, y, _ = noiseless()
    assert_optimal(Lasso(0.1, "hoff").fit(X, y), X, y, Lasso(0.1, tol=1e-10).fit(X, y).coef_)


@pytest.mark.parametrize("method", ["lar", "lasso"])
def test_lars_path_ends_at_least_squares_in_any_units(method):
    X, y = tall("units")
    X, y = X - X.mean(axis=0), y - y.mean()
    assert_allclose(lars_path(X, y, method=method)[2][:, -1], least_squares(X, y), rtol=1e-6)


def test_a_tight_tol_is_reached_on_a_support_as_large_as_the_rows():
    problem = make_problem(250, 12_000, 10, design="toeplitz")
    X, y = problem.X, problem.y
    model = Lasso(alpha_max(X, y) / 1000, tol=1e-9).fit(X, y)
    assert relative_gap(X, y, model.coef_[:, None], np.array([model.alpha])) <= 1e-9
