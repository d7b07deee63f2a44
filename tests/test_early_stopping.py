"""The default stop of the early-stopped estimators, on the kinds of problem where a simpler rule goes wrong."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import KFold

import sparsebench as sb
from sparsebench.engines import progress
from sparsebench.engines.descent.loop import with_least_loss
from sparsebench.estimators.descent import early_stopped
from sparsebench.estimators.inputs import check_data
from sparsebench.problems.mixture import mixed_problem

ALL = [sb.HadamardGD(), sb.ProductGD(), *map(sb.MirrorDescent, ("hyperbolic", "euclidean"))]
ALL += map(sb.Boosting, ("l2", "stagewise", "steepest"))


def error_over_lasso(model, X, signal, noise, n):
    """Both learn from the first n rows, and are tested on the rest."""
    y = signal[:n] + noise * np.random.default_rng(1).normal(size=n)
    X, lasso = X / X[:n].std(axis=0), sb.LassoCV(cv=KFold(5, shuffle=True, random_state=0), max_iter=100_000)
    ours, theirs = (np.mean((m.fit(X[:n], y).predict(X[n:]) - signal[n:]) ** 2) + noise**2 for m in (model, lasso))
    return ours / theirs


@pytest.mark.parametrize(
    ("model", "seed"), [*((model, 0) for model in ALL), *((ALL[0], s) for s in range(1, 8))], ids=repr
)
def test_a_difference_of_twin_columns_is_waited_for(model, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1150, 1)) + 0.05 * rng.normal(size=(1150, 12))
    assert error_over_lasso(model, X, 14 * (X[:, 0] - X[:, 1]), 0.1, 150) < 1.5


@pytest.mark.parametrize("model", ALL, ids=repr)
def test_a_dense_signal_is_learnt(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1400, 100))
    assert error_over_lasso(model, X, X @ rng.choice([-1, 1], 100), 1, 400) < 1.5


def test_rows_that_barely_suffice_are_all_used():
    designs = np.random.default_rng(0).normal(size=(4, 600, 250))
    ratios = [error_over_lasso(sb.HadamardGD(), X, X[:, :20].sum(axis=1), 0.2, 100) for X in designs]
    assert np.exp(np.mean(np.log(ratios))) < 1.5


@pytest.mark.parametrize("shape", [(60, 300), (100, 30), (200, 1000)])
def test_pure_noise_is_not_fitted(shape):
    for seed in range(5):
        problem = sb.make_problem(*shape, 0, random_state=seed)
        assert problem.excess_risk(sb.HadamardGD().fit(problem.X, problem.y).coef_) < 0.1


@pytest.mark.parametrize(("n", "count"), [(200, 5), (1500, 2)])
def test_a_strong_rare_column_is_kept(n, count):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 40))
    X[:, 0] = np.arange(n) < count
    y = 30 * X[:, 0] + rng.normal(size=n)
    for seed in range(4):
        assert sb.HadamardGD(random_state=seed).fit(X, y).coef_[0] == pytest.approx(30, abs=3)


@pytest.mark.parametrize("seed", [143, 183, 554])
def test_a_held_out_row_that_nothing_predicts_does_not_hide_the_signal(seed):
    problem = mixed_problem(seed)
    predictions = sb.HadamardGD().fit(problem.X, problem.y, problem.weight).predict(problem.X_test)
    assert problem.test_mse(predictions) < 0.1 * np.var(problem.signal_test)


@pytest.mark.filterwarnings("ignore:The held-out error could still fall")
def test_a_run_goes_on_while_least_squares_would_be_far_better():
    problem = mixed_problem(2432)  # 68 effects that nearly cancel, on 68 nearly collinear columns
    predictions = sb.HadamardGD(max_iter=100_000).fit(problem.X, problem.y).predict(problem.X_test)
    assert problem.test_mse(predictions) < 0.5 * np.var(problem.signal_test)


def test_the_default_is_an_iterate_on_all_rows_and_a_given_split_one_on_its_own():
    problem = sb.make_problem(120, 60, 4)
    X, y = problem.X, problem.y
    for cv, rows in (None, slice(None)), ([(np.arange(90), np.arange(90, 120))], slice(90)):
        model = sb.HadamardGD(cv=cv).fit(X, y)
        plain = sb.HadamardGD(early_stopping=False, max_iter=model.best_iter_).fit(X[rows], y[rows])
        assert_allclose(model.coef_, plain.coef_, atol=1e-9)
        assert np.abs(model.coef_).max() > 0.5


def test_a_rerun_that_never_fits_as_well_as_the_folds_gives_way_to_them(monkeypatch):
    problem, descend = sb.make_problem(150, 10, 3, noise=0.1), early_stopped.descend_watched

    def stalled(train, holdout, plan):
        return descend(train, holdout, plan if holdout else plan._replace(step_size=1e-9).ending(max_iter=100))

    monkeypatch.setattr(early_stopped, "descend_watched", stalled)
    assert_allclose(sb.HadamardGD().fit(problem.X, problem.y).coef_, problem.coef, atol=0.05)


@pytest.mark.parametrize("n", [80, 1200])
def test_the_order_of_the_rows_their_copies_and_a_factor_in_the_weights_change_nothing(n):
    problem = sb.make_problem(n, 30, 3)
    rows = np.tile(np.argsort(problem.y), 2)
    expected = sb.HadamardGD().fit(problem.X, problem.y).coef_
    assert_allclose(sb.HadamardGD().fit(problem.X[rows], problem.y[rows], 1e3).coef_, expected, atol=1e-7)


@pytest.mark.parametrize("size", [4, 30])
def test_groups_do_not_leak_into_the_default_splits(size):
    rng, groups = np.random.default_rng(0), np.arange(40).repeat(size)
    X, y = rng.normal(size=(40, 100))[groups], rng.normal(size=40)[groups] + 0.01 * rng.normal(size=groups.size)
    assert sb.HadamardGD().fit(X, y).loss_path_.min() < 0.01
    assert sb.HadamardGD().fit(X, y, groups=groups).loss_path_.min() > 0.2


def test_the_least_loss_is_that_of_least_squares_even_on_dependent_columns():
    problem = sb.make_problem(50, 8, 3)
    X = np.column_stack([problem.X, problem.X[:, :2].sum(axis=1), np.ones(50)])
    design = check_data(None, X, problem.y).design(fit_intercept=True, standardize=False)
    plan = sb.HadamardGD().fit(X, problem.y)._plan(design).ending(held_out=10.0)
    residual = problem.y - X @ np.linalg.lstsq(X, problem.y)[0]
    assert with_least_loss(plan, design).stopping.least_loss == pytest.approx(np.mean(residual**2))


def test_steepest_descent_takes_the_best_single_move_and_meets_its_bound():
    problem = sb.make_problem(80, 12, 12, design="toeplitz")
    X = (problem.X - problem.X.mean(axis=0)) / problem.X.std(axis=0)
    y = problem.y - problem.y.mean()
    model = sb.Boosting("steepest", max_iter=60, early_stopping=False, record_every=1, store_path=True).fit(X, y)
    correlations = (y - model.coef_path_ @ X.T) @ X / 80
    assert_allclose(-np.diff(model.loss_path_), np.max(correlations[:-1] ** 2, axis=1), atol=1e-12)
    excess = model.loss_path_ - np.linalg.lstsq(X, y)[1] / 80
    rate = 1 - np.linalg.eigvalsh(X.T @ X / 80)[0] / 12
    assert_array_equal(excess <= excess[0] * rate**model.path_iter_, True)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (sb.HadamardGD(), "folds fitted"),
        (sb.HadamardGD(engine="dense", early_stopping=False, max_iter=30), "step 30 on 16 columns"),
        (sb.ExponentialScreening(n_steps=50), "50 of 50 Metropolis steps"),
        (sb.SeqSEW("theory", n_sweeps=8), "8 of 8 Metropolis sweeps"),
    ],
)
def test_verbose_reports_progress_and_changes_nothing(model, words, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0.0)
    problem = sb.make_problem(40, 16, 2)
    quiet = model.fit(problem.X, problem.y).coef_
    assert capsys.readouterr() == ("", "")
    assert_array_equal(clone(model).set_params(verbose=True).fit(problem.X, problem.y).coef_, quiet)
    out, err = capsys.readouterr()
    assert not out
    assert words in err
    assert err.startswith(type(model).__name__)
