"""Columns that `HadamardGDCV` always fits."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, ShuffleSplit

from sparsebench import HadamardGDCV, make_problem

COVARIATES = np.arange(7)


def study(n=120, d=200, effects=4, noise=0.5, seed=0):
    """Age, its copy in months, a constant and four one-hot sites; then a column that repeats age, and the rest."""
    rng, problem = np.random.default_rng(seed), make_problem(n, d, effects, noise=noise, random_state=seed)
    age = rng.integers(20, 80, n).astype(float)
    X = np.column_stack([age, 12 * age, np.ones(n), np.eye(4)[np.arange(n) % 4], age, problem.X + age[:, None] / 30])
    return X, problem.y + 0.1 * age + X[:, 4], problem.support + 8


@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, sparse.csr_array, np.float32])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_clear_signal_gives_least_squares_on_it_and_the_covariates(layout, fit_intercept):
    X, y, support = study(200, seed=1)
    weight = np.random.default_rng(1).integers(0, 4, y.size)
    model = HadamardGDCV(unpenalized=COVARIATES, fit_intercept=fit_intercept).fit(layout(X), y, weight)
    columns = [*(np.delete(COVARIATES, 2) if fit_intercept else COVARIATES), *support]
    assert_array_equal(model.support_, columns)
    expected = LinearRegression().fit(X[:, columns], y, weight).predict(X[:, columns])
    assert_allclose(model.predict(layout(X)), expected, atol=1e-4 if layout is np.float32 else 1e-9)
    for coef in model.coef_path_.toarray()[::5]:  # each iterate is least squares on the covariates too
        residual = y - X @ coef
        residual -= np.average(residual, weights=weight) if fit_intercept else 0.0
        assert_allclose((weight * residual) @ X[:, COVARIATES] / y.size, 0, atol=1e-2 if layout is np.float32 else 1e-8)


@pytest.mark.parametrize(("gram_limit", "tol"), [(2000, 1e-6), (80, 3e-3)])  # with 80, the Lasso carries on
def test_adding_covariates_to_y_changes_only_their_coefficients(gram_limit, tol, monkeypatch):
    monkeypatch.setattr("sparsebench.engines.descent.flow_cv.gram_limit", lambda design: gram_limit)
    X, y, _ = study(200, 220, 70, noise=3)
    added = X[:, COVARIATES] @ [1e4, -3, 5, 200, 0, 1, -7]
    first, second = (HadamardGDCV(unpenalized=COVARIATES).fit(X, target) for target in (y, y + added))
    assert first.support_.size > 60
    assert_allclose(second.coef_[7:], first.coef_[7:], atol=tol)
    assert_allclose(second.predict(X) - first.predict(X), added, atol=10 * tol)


@pytest.mark.parametrize("cv", [KFold(3), ShuffleSplit(2, train_size=0.5, test_size=0.3, random_state=0)])
def test_held_out_errors_are_those_of_fits_to_the_training_rows(cv):
    X, y, support = study()
    model = HadamardGDCV(unpenalized=COVARIATES, cv=cv).fit(X, y)
    for size, part in (0, X[:, COVARIATES]), (4, X[:, [*COVARIATES, *support]]):
        residuals = [y[b] - LinearRegression().fit(part[a], y[a]).predict(part[b]) for a, b in cv.split(X)]
        assert_allclose(model.refit_mse_path_[size], np.mean(np.square(residuals), axis=1))


@pytest.mark.parametrize(("n_columns", "noise"), [(7, 1), (60, 1), (60, 0)])
def test_with_no_other_signal_it_is_least_squares_on_the_covariates(n_columns, noise):
    X = study()[0][:, :n_columns]
    y = 0.3 * X[:, 0] - X[:, 5] + noise * np.random.default_rng(3).normal(size=len(X))
    model = HadamardGDCV(unpenalized=COVARIATES).fit(X, y)
    assert not model.coef_[7:].any()
    assert_allclose(model.predict(X), LinearRegression().fit(X[:, :7], y).predict(X[:, :7]))


def test_small_integers_give_the_model_of_their_floats():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 3, (80, 100)).astype(np.int8)
    y = X[:, :5] @ [0.1, 0.1, 2, 2, 2] + rng.normal(size=80)
    ours, expected = (HadamardGDCV(unpenalized=[0, 1]).fit(X.astype(kind), y).coef_ for kind in (np.int8, float))
    assert expected[:5].all()
    assert_allclose(ours, expected, atol=1e-6)


def test_names_indices_and_masks_agree():
    X, y, _ = study(40, 5)
    frame = pd.DataFrame(X).add_prefix("x")
    ways = [["x3", "x12"], frame.columns[[12, 3]], [3, -1, 3], {"x3", 12}, np.isin(np.arange(13), [3, 12])]
    for way in ways:
        assert_array_equal(
            HadamardGDCV(unpenalized=way).fit(frame, y).coef_, HadamardGDCV(unpenalized=[3, 12]).fit(frame, y).coef_
        )
    assert 3 in HadamardGDCV(unpenalized="x3").fit(frame, y).support_
    assert_array_equal(HadamardGDCV(unpenalized=[]).fit(X, y).coef_, HadamardGDCV().fit(X, y).coef_)


@pytest.mark.parametrize(
    ("unpenalized", "message"),
    [
        (["Age"], "nearest name is 'age'"),
        ([30], "index 30, but X has 30 columns"),
        ([0.5], "must hold column indices"),
        ([True, False], "mask of length 2"),
        (range(25), "20 distinct rows exactly"),
        (range(16), "16 training rows of a fold exactly"),
    ],
)
def test_bad_columns_are_refused(unpenalized, message):
    problem = make_problem(20, 30, 2)
    frame = pd.DataFrame(problem.X).add_prefix("x").rename(columns={"x0": "age"})
    with pytest.raises(ValueError, match=message):
        HadamardGDCV(unpenalized=unpenalized).fit(frame, problem.y)


def test_names_need_a_frame():
    with pytest.raises(ValueError, match="X has no column names"):
        HadamardGDCV(unpenalized="age").fit(np.eye(5), np.arange(5))


def test_verbose_reports_on_standard_error(capsys, monkeypatch):
    monkeypatch.setattr("sparsebench.engines.progress._QUIET_SECONDS", 0)
    X, y, _ = study(100, 120, 50)
    HadamardGDCV().fit(X, y)
    assert capsys.readouterr() == ("", "")
    HadamardGDCV(verbose=True).fit(X, y)
    out, err = capsys.readouterr()
    assert not out
    assert "following the flows to a support of" in err
