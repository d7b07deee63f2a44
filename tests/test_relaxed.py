"""The relaxed Lasso, against least squares that is solved afresh on each support."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold

from sparsebench import Lasso, LassoCV, make_problem
from sparsebench.engines.penalised import relaxed
from sparsebench.estimators.inputs import check_data

PROBLEM = make_problem(60, 100, 4, design="toeplitz", noise=0.5, signs="positive")
X, Y = PROBLEM.X, PROBLEM.y + 3
WEIGHT = np.random.default_rng(0).uniform(0.2, 2, 60)


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])
def test_each_support_gets_its_least_squares(positive, layout):
    """Columns come and go at random. Some are copies or sums of others, and some supports outnumber the rows."""
    rng, base = np.random.default_rng(1), X[:20, :24]
    A, y = np.column_stack([base, base[:, :3], base[:, 3:6] - base[:, 6:9]]), Y[:20]
    coefs = 1.0 * (rng.random((40, 30)) < rng.uniform(-0.1, 1, (40, 1)))
    design = check_data(None, layout(A), y).design(fit_intercept=True, standardize=False)
    refits = relaxed.least_squares_path(design, np.arange(30), coefs, positive)
    assert_array_equal(refits[coefs == 0], 0)
    assert (refits.min() == 0) == positive
    A, y = A - A.mean(axis=0), y - y.mean()
    for refit, support in zip(refits, coefs != 0, strict=True):
        if support.any():
            expected = (optimize.nnls if positive else np.linalg.lstsq)(A[:, support], y)[0]
            assert_allclose(A @ refit, A[:, support] @ expected, atol=1e-6)


def naive_predictions(train, alpha, gammas, options):
    data = Y[train], WEIGHT[train]
    lasso = Lasso(alpha, **options).fit(X[train], *data)
    support = lasso.coef_ != 0
    refit = LinearRegression(positive=lasso.positive).fit(X[train][:, support], *data)
    return np.array([gamma * lasso.predict(X) + (1 - gamma) * refit.predict(X[:, support]) for gamma in gammas])


@pytest.mark.parametrize("options", [{}, {"positive": True}, {"penalty_factor": np.arange(100) % 25 / 12}])
def test_the_errors_and_the_model_are_the_naive_ones(options):
    options, alphas = options | {"tol": 1e-12}, [0.5, 0.2, 0.1, 0.03]
    model = LassoCV(relax=True, alphas=alphas, cv=3, **options).fit(X, Y, WEIGHT)
    errors = np.empty((5, 4, 3))
    for k, (train, test) in enumerate(KFold(3).split(X)):
        for i, alpha in enumerate(alphas):
            squares = (naive_predictions(train, alpha, model.gammas_, options) - Y) ** 2
            errors[:, i, k] = np.average(squares[:, test], axis=1, weights=WEIGHT[test])
    assert_allclose(model.mse_path_, errors, rtol=1e-5)
    best = np.unravel_index(errors.mean(axis=2).argmin(), (5, 4))
    assert (model.gamma_, model.alpha_) == (model.gammas_[best[0]], alphas[best[1]])
    assert model.gamma_ < 1
    assert_allclose(model.predict(X), naive_predictions(slice(None), model.alpha_, [model.gamma_], options)[0], 1e-6)


def test_it_undoes_the_shrinkage_of_clear_effects():
    plain, model = (LassoCV(relax=relax).fit(X, Y) for relax in (False, True))
    assert_allclose(model.mse_path_[0], plain.mse_path_)
    assert np.isfinite(model.mse_path_).all()  # though the last supports have as many columns as rows
    assert PROBLEM.relative_risk(model.coef_) < 0.5 * PROBLEM.relative_risk(plain.coef_)


def test_too_many_columns_for_a_gram_matrix_are_not_relaxed(monkeypatch):
    whole = LassoCV(relax=True, alphas=20).fit(X, Y).mse_path_
    monkeypatch.setattr(relaxed, "gram_limit", lambda design: 10)
    limited = LassoCV(relax=True, alphas=20).fit(X, Y).mse_path_
    scored = np.isfinite(limited)
    assert scored[0].all() and scored[:, :3].all() and not scored[1:, -1].any()
    assert_allclose(limited[scored], whole[scored])
