"""ISTA, FISTA, Hoff's method and LARS."""

import numpy as np
import pytest
from naive import lasso_objective
from numpy.testing import assert_allclose
from scipy import linalg
from sklearn import linear_model
from test_lasso import draw

from sparsebench import Lasso, lars_path, make_problem
from sparsebench.engines.penalised import lars
from sparsebench.harness.metrics import alpha_max, relative_gap
from sparsebench.kernels.coordinates import GramView
from sparsebench.kernels.penalised.coordinate_descent import follow_line
from sparsebench.kernels.penalised.hoff import solve_by_ridges
from sparsebench.kernels.penalised.objective import Objective

SOLVERS = ["ista", "fista", "hoff", "lars"]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("solver", SOLVERS)
def test_each_reaches_the_gap_and_the_optimality_conditions(solver, seed):
    X, y = draw(seed)
    if solver in ("ista", "fista"):  # their steps grow in number and in cost with the columns, and all are alike
        X = X[:, :300]
    options = {"alpha": alpha_max(X, y) / 8, "tol": 1e-9, "positive": seed == 1 and solver != "hoff"}
    model = Lasso(solver=solver, **options).fit(X, y)
    assert_allclose(model.coef_, Lasso(**options).fit(X, y).coef_, atol=1e-4)
    correlations = (y - model.predict(X)) @ X / len(y)
    assert_allclose(correlations[model.coef_ != 0], model.alpha * np.sign(model.coef_[model.coef_ != 0]), rtol=1e-3)
    assert model.positive or relative_gap(X, y, model.coef_[:, None], np.array([model.alpha])) <= 1e-9


@pytest.mark.parametrize("solver", SOLVERS)
def test_orthogonal_columns_are_soft_thresholded(solver):
    X, z = linalg.hadamard(4).astype(float), np.array([2, -1, 0.3, 0])
    assert_allclose(Lasso(0.5, solver, 1e-12, False).fit(X, X @ z).coef_, [1.5, -0.5, 0, 0], atol=1e-7)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("solver", ["ista", "fista"])
def test_proximal_steps_are_the_textbook_ones_and_meet_their_rate(solver):
    problem = make_problem(40, 80, 5, design="rademacher")
    X, y, steps = problem.X, problem.y, np.arange(1, 40)
    models = [Lasso(0.1, solver, 0, False, max_iter=t).fit(X, y) for t in steps]
    best, top = Lasso(0.1, tol=1e-13, fit_intercept=False).fit(X, y), np.linalg.norm(X, 2) ** 2 / 40
    curvature = (np.abs(y @ X / 40).max() - 0.1) / np.abs(models[0].coef_).max()
    assert top <= curvature <= 1.021 * top

    w, point, q = np.zeros(80), np.zeros(80), 1.0
    for model in models:
        moved = point - (X @ point - y) @ X / 40 / curvature
        new, next_q = np.sign(moved) * np.maximum(np.abs(moved) - 0.1 / curvature, 0), (1 + (1 + 4 * q * q) ** 0.5) / 2
        point, w, q = new + (solver == "fista") * (q - 1) / next_q * (new - w), new, next_q
        assert_allclose(model.coef_, w, atol=1e-10)
    excess = np.array([lasso_objective(X, y, model, 0.1) for model in models]) - lasso_objective(X, y, best, 0.1)
    rate = 1 / (2 * steps) if solver == "ista" else 2 / (steps + 1) ** 2
    assert np.all(excess <= curvature * np.sum(best.coef_**2) * rate)
    assert solver == "fista" or np.all(np.diff(excess) <= 0)


def test_following_a_line_stops_at_zero_and_keeps_the_view():
    gram, z = linalg.toeplitz([1, 0.5, 0.2, 0.1]), np.arange(4.0)
    w, previous = np.array([2.0, 0.1, 0.0, -1.0]), np.array([1.0, 1.0, 1.0, 0.0])
    view = GramView(z - gram @ w, gram, z, 0.0)
    follow_line(view, w, previous, 0.5)
    assert_allclose(w, [2.5, 0, 0, -1.5])
    assert_allclose(view.state, z - gram @ w)


def test_hoffs_factors_end_balanced():
    problem = make_problem(60, 10, 3)
    gram, z, w, factors = problem.X.T @ problem.X / 60, problem.y @ problem.X / 60, np.zeros(10), np.empty((2, 10))
    view = GramView(z.copy(), gram, z, np.mean(problem.y**2))
    solve_by_ridges(
        view,
        Objective(0.2, np.ones(w.size), np.zeros(w.size), False, gram.diagonal().copy(), 1e-12),
        w,
        10_000,
        factors,
    )
    assert w.any()
    assert_allclose(np.abs(factors[0, w != 0]), np.abs(factors[1, w != 0]), rtol=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_every_knot_and_every_midpoint_solves_the_lasso(seed, monkeypatch):
    monkeypatch.setattr(lars, "_KNOTS", 7 if seed % 2 else 60)  # short stages watch few columns, and miss some
    X, y = draw(seed)
    alphas, active, coefs = lars_path(X, y, method="lasso", alpha_min=alpha_max(X, y, False) / 1000, max_iter=5000)
    assert np.all(np.diff(alphas) < 0)
    assert set(active) == set(np.flatnonzero(coefs[:, -1]))
    assert relative_gap(X, y, coefs, alphas, centre=False) < 1e-10
    assert relative_gap(X, y, (coefs[:, 1:] + coefs[:, :-1]) / 2, (alphas[1:] + alphas[:-1]) / 2, centre=False) < 1e-10


@pytest.mark.parametrize("options", [{"method": "lar"}, {"method": "lasso"}, {"method": "lasso", "positive": True}])
def test_the_knots_are_scikit_learns(options):
    problem = make_problem(120, 1500, 8)
    knots = 30 if options["method"] == "lar" else 70  # its "lar" departs from LARS once a coefficient changes sign
    ours, theirs = (
        path(problem.X, problem.y, max_iter=knots, **options) for path in (lars_path, linear_model.lars_path)
    )
    assert_allclose(ours[0], theirs[0], atol=1e-9)
    assert_allclose(ours[2], theirs[2], atol=1e-8)


def test_plain_lars_keeps_its_active_correlations_equal_to_the_end():
    problem = make_problem(30, 60, 5, design="blocks")
    alphas, active, coefs = lars_path(problem.X, problem.y)
    correlations = np.abs(problem.X.T @ (problem.y[:, None] - problem.X @ coefs)) / 30
    assert_allclose(correlations[coefs != 0], np.broadcast_to(alphas, coefs.shape)[coefs != 0], atol=1e-7)
    assert (len(active), alphas[-1]) == (30, 0)
