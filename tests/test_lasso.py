import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from sparsebench import Lasso, LassoCV, lasso_path, make_problem
from sparsebench.harness.metrics import alpha_max, relative_gap

EXACT = {"tol": 1e-12, "max_iter": 10**6}


def draw(seed):
    rng = np.random.default_rng(seed)
    design = ["gaussian", "toeplitz", "equicorrelated", "blocks", "sparse"][seed % 5]
    n, d = [(40, 300), (300, 40), (90, 900), (400, 250)][seed % 4]
    problem = make_problem(n, d, 8, design=design, density=0.1 if design == "sparse" else None, random_state=seed)
    X = problem.X if design == "sparse" else problem.X * rng.uniform(0.3, 3, d) + rng.normal(size=d)
    return X, problem.y + 3


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("share", [0.3, 0.02])
def test_it_matches_scikit_learn(seed, share):
    X, y = draw(seed)
    options = {"alpha": share * alpha_max(X, y), "positive": seed % 3 == 0, "fit_intercept": seed % 7 > 0} | EXACT
    weight = np.random.default_rng(seed).random(len(y)) if seed % 2 else None
    ours, theirs = (model(**options).fit(X, y, weight) for model in (Lasso, linear_model.Lasso))
    assert ours.coef_.any()
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    assert ours.intercept_ == pytest.approx(theirs.intercept_, abs=1e-5)


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize(("share", "tol"), [(0.1, 1e-3), (1e-2, 1e-6), (1e-4, 1e-10)])
def test_the_reported_gap_is_the_true_one_and_within_tol(seed, share, tol):
    X, y = draw(seed)
    model = Lasso(share * alpha_max(X, y), tol=tol).fit(X, y)
    gap = relative_gap(X, y, model.coef_[:, None], np.array([model.alpha]))
    assert gap <= tol
    assert model.dual_gap_ / y.var() == pytest.approx(gap, abs=1e-11)


def test_orthogonal_columns_are_soft_thresholded():
    X, y = linalg.hadamard(8).astype(float), np.random.default_rng(0).normal(size=8)
    z = y @ X / 8
    assert_allclose(Lasso(0.2, fit_intercept=False).fit(X, y).coef_, np.sign(z) * np.maximum(np.abs(z) - 0.2, 0))


@pytest.mark.parametrize("shape", [(60, 10), (300, 100)])
def test_no_penalty_is_least_squares(shape):
    problem = make_problem(*shape, 3)
    expected = linear_model.LinearRegression().fit(problem.X, problem.y).coef_
    assert_allclose(Lasso(0, tol=1e-13).fit(problem.X, problem.y).coef_, expected, atol=1e-5)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])
def test_collinear_columns_reach_the_optimal_objective(layout):
    X, y = draw(0)
    X = np.hstack([X[:, :30], X[:, :30], -X[:, :5], X[:, :10] + X[:, 10:20]])
    ours, theirs = (model(0.01, **EXACT).fit(layout(X), y) for model in (Lasso, linear_model.Lasso))
    assert naive.lasso_objective(X, y, ours, 0.01) == pytest.approx(naive.lasso_objective(X, y, theirs, 0.01))


def test_a_warm_start_resumes():
    X, y = draw(2)
    model = Lasso(0.05, tol=1e-9, warm_start=True).fit(X, y)
    cold, first = model.n_iter_, model.coef_
    assert model.fit(X, y).n_iter_ == 1 < cold
    assert_allclose(model.coef_, first)
    assert_allclose(model.set_params(alpha=0.2).fit(X, y).coef_, Lasso(0.2, tol=1e-9).fit(X, y).coef_, atol=1e-6)
    with pytest.raises(ValueError, match="starting coefficients"):
        model.fit(X[:, :5], y)


@pytest.mark.parametrize("model", [Lasso(1e-3, tol=1e-12, max_iter=1), LassoCV(tol=1e-12, max_iter=1)])
def test_running_out_of_iterations_warns_once(model):
    with pytest.warns(ConvergenceWarning, match="duality gap") as caught:
        model.fit(*draw(2))
    assert len(caught) == 1


@pytest.mark.parametrize("seed", range(10))
def test_the_path_matches_scikit_learn(seed):
    X, y = draw(seed)
    alphas, coefs, gaps = lasso_path(X, y, alphas=40, eps=0.02, positive=seed == 5, tol=1e-12)
    expected = linear_model.lasso_path(X, y, alphas=alphas, positive=seed == 5, **EXACT)[1]
    assert_allclose(coefs, expected, atol=1e-6)
    assert np.abs(coefs[:, 0]).max() < 1e-12 < np.abs(coefs[:, 1]).max()
    assert gaps.max() <= 1e-12 * np.mean(y**2)


@pytest.mark.parametrize("seed", [0, 1, 4, 6, 10])
def test_cross_validation_matches_scikit_learn(seed):
    X, y = draw(seed)
    weight = np.random.default_rng(seed).random(len(y)) if seed % 2 else None
    ours, theirs = (m(alphas=30, eps=0.02, cv=3, **EXACT).fit(X, y, weight) for m in (LassoCV, linear_model.LassoCV))
    assert_allclose(ours.alphas_, theirs.alphas_)
    assert_allclose(ours.mse_path_, theirs.mse_path_, rtol=1e-6)
    assert ours.alpha_ == pytest.approx(theirs.alpha_)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)


def test_the_one_standard_error_rule():
    X, y = draw(10)
    least, sparser = LassoCV().fit(X, y), LassoCV(rule="1se", n_jobs=2).fit(X, y)
    mean = least.mse_path_.mean(axis=1)
    bound = mean.min() + least.mse_path_[mean.argmin()].std(ddof=1) / 5**0.5
    assert sparser.alpha_ == least.alphas_[mean <= bound].max() > least.alpha_
