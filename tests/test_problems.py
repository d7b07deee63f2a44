import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse

from sparsebench import load_diabetes_quadratic, make_problem, rip_lower_bound
from sparsebench.problems import population
from sparsebench.problems.arguments import check_problem

COVARIANCES = {
    "gaussian": np.eye(10),
    "rademacher": np.eye(10),
    "toeplitz": linalg.toeplitz(0.6 ** np.arange(10)),
    "equicorrelated": 0.5 + 0.5 * np.eye(10),
    "blocks": np.kron(np.eye(2), 0.95 + 0.05 * np.eye(5)),
}
DATA = np.random.default_rng(0).poisson(0.6, (40, 10)).cumsum(axis=1).astype(float)
DATA[:, [2, 6]] = 0, 3


@pytest.mark.parametrize("design", COVARIANCES)
def test_training_and_test_rows_have_the_stated_distribution(design):
    problem = make_problem(40_000, 10, 3, design=design, noise=0.5)
    for X, y in (problem.X, problem.y), problem.test_rows(40_000):
        assert_allclose(X.T @ X / len(X), COVARIANCES[design], atol=0.03)
        assert np.std(y - X @ problem.coef) == pytest.approx(0.5, rel=0.02)
    assert not np.array_equal(problem.X[:50], problem.test_rows(50)[0])


def test_sparse_design_has_unit_variance_and_its_density():
    X = make_problem(5000, 200, 3, design="sparse", density=0.05).X
    assert sparse.issparse(X)
    assert (X.nnz / 1e6, X.power(2).mean()) == pytest.approx((0.05, 1), rel=0.03)


def test_a_seed_repeats_and_the_support_does_not_depend_on_n():
    first, again, other = (make_problem(20, 50, 4, random_state=seed) for seed in (1, 1, 2))
    assert_array_equal(first.y, again.y)
    assert not np.array_equal(first.y, other.y)
    assert_array_equal(first.coef, make_problem(99, 50, 4, random_state=1).coef)


def test_signals():
    floor = np.sqrt(2 * np.log(100) / 20)
    expected = {"equal": [8] * 4, "geometric": [1, 2, 4, 8], "floor": [8 * floor] * 4, "spike": [4 * floor] * 3 + [8]}
    for signal, sizes in (expected | {"mixed": np.geomspace(floor, 8, 4)}).items():
        coef = make_problem(20, 50, 4, signal=signal, amplitude=8).coef
        assert_allclose(np.sort(np.abs(coef))[-4:], sizes)
        assert (coef > 0).sum() == (coef < 0).sum() == 2


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((10, 5, 6), {}, "cannot exceed n_features"),
        ((0, 5, 1), {}, "n_samples must be"),
        ((10**7, 10**7, 1), {}, "GB of memory"),
        ((10, 5, 1), {"design": "toplitz"}, "Did you mean 'toeplitz'"),
        ((10, 5, 1), {"correlation": 0.5}, "takes no correlation"),
        ((10, 5, 1), {"design": "blocks", "correlation": 1}, "correlation must be"),
        ((10, 5, 1), {"noise": np.nan}, "noise must be"),
        ((10, 5, 1), {"signal": "floor", "noise": 0}, "noise must be positive"),
        ((10, 5, 1), {"snr": 1, "noise": 1}, "not both"),
        ((10, 5, 1), {"snr": 0}, "snr must be"),
        ((10, 5, 1), {"snr": "high"}, "snr must be"),
        ((10, 5, 0), {"snr": 1}, "needs a signal"),
        ((10, 5, 1), {"snr": 1, "signal": "spike"}, "sized by the noise floor"),
        ((10, 5, 1), {"layout": "spacd"}, "Did you mean 'spaced'"),
        ((41, 5, 1), {"design": DATA}, "the design's 40 rows"),
        ((10, 9, 1), {"design": DATA}, "8 columns that are not constant"),
        ((10, 5, 1), {"design": DATA, "correlation": 0.5}, "takes no correlation"),
        ((10, 5, 1), {"design": DATA[0]}, "2-D array"),
        ((10, 5, 1), {"design": None}, "got NoneType"),
        ((2, 1, 1), {"design": np.array([[1, 2], [3, np.nan]])}, "missing or infinite value in column 1"),
        ((2, 1, 1), {"design": sparse.csr_array([[1, 0], [3, np.nan]])}, "missing or infinite value in column 1"),
        ((2, 1, 1), {"design": pd.DataFrame({"a": [1, None]}, dtype="Int64")}, "missing or infinite"),
        ((2, 1, 1), {"design": pd.DataFrame({"a": [1, 2], "b": ["u", "v"]})}, "column 'b' holds"),
    ],
)
def test_impossible_arguments(shape, options, message):
    for function in make_problem, check_problem:
        with pytest.raises(ValueError, match=message):
            function(*shape, **options)


@pytest.mark.parametrize("design", COVARIANCES)
def test_snr_and_relative_risk_against_the_covariance_matrix(design):
    problem, S = make_problem(20, 10, 3, design=design, signal="decaying", snr=2.5), COVARIANCES[design]
    b, models = problem.coef, np.random.default_rng(0).normal(size=(3, 10))
    assert (problem.noise**2, problem.snr) == pytest.approx((b @ S @ b / 2.5, 2.5))
    assert_allclose(problem.relative_risk(models), [(w - b) @ S @ (w - b) / (b @ S @ b) for w in models])
    assert_array_equal(problem.y, make_problem(20, 10, 3, design=design, signal="decaying", noise=problem.noise).y)


def test_no_noise_and_no_signal():
    assert make_problem(5, 4, 2, noise=0).snr == np.inf
    assert make_problem(5, 4, 2, snr=np.inf).noise == 0
    empty = make_problem(5, 4, 0, signal="decaying", layout="spaced")
    assert empty.snr == 0
    assert np.isnan(empty.relative_risk(np.ones(4)))


@pytest.mark.parametrize(
    ("options", "coef", "support"),
    [
        ({"layout": "spaced"}, [1, 0, 0, 1, 0, 0, 1], [0, 3, 6]),
        ({"layout": "first"}, [1, 1, 1, 0, 0, 0, 0], [0, 1, 2]),
        ({"layout": "first", "signal": "linear", "amplitude": 10}, [10, 5.25, 0.5, 0, 0, 0, 0], [0, 1, 2]),
        ({"layout": "first", "signal": "decaying"}, [1, 1, 1, 0.5, 0.25, 0.125, 0.0625], [0, 1, 2]),
        ({"layout": "spaced", "signal": "decaying"}, [1, 0.5, 0.25, 1, 0.125, 0.0625, 1], [0, 3, 6]),
    ],
)
def test_the_coefficients_of_hastie_tibshirani_and_tibshirani(options, coef, support):
    problem = make_problem(20, 7, 3, signs="positive", **options)
    assert_array_equal(problem.coef, coef)
    assert_array_equal(problem.support, support)
    assert (problem.n_nonzero, problem.minimax_error) == pytest.approx((3, 3 * np.log(7) / 20))
    assert_array_equal(np.abs(make_problem(20, 7, 3, **options).coef), coef)


@pytest.mark.parametrize("form", [np.asarray, np.float32, pd.DataFrame, sparse.csc_matrix, sparse.coo_array])
def test_a_design_from_data(form):
    given = form(DATA.copy())
    problem = make_problem(25, 5, 2, design=given, snr=4, random_state=3)
    X_test, y_test = problem.test_rows()
    is_sparse = sparse.issparse(given)
    assert (problem.design, X_test.shape, y_test.shape) == ("data", (15, 5), (15,))
    assert sparse.issparse(problem.X) == is_sparse
    assert_array_equal(given.toarray() if is_sparse else given, DATA)

    usable = np.delete(DATA, [2, 6], axis=1)
    usable = (usable - (0 if is_sparse else usable.mean(axis=0))) / usable.std(axis=0)
    rows = sparse.vstack([problem.X, X_test]).toarray() if is_sparse else np.vstack([problem.X, X_test])
    windows = [sorted(usable[:, start : start + 5].round(9).tolist()) for start in range(4)]
    assert sorted(rows.round(9).tolist()) in windows

    b, S, models = problem.coef, np.cov(rows.T, bias=True), np.random.default_rng(0).normal(size=(2, 5))
    assert problem.noise**2 == pytest.approx(b @ S @ b / 4)
    assert_allclose(problem.relative_risk(models), [(w - b) @ S @ (w - b) / (b @ S @ b) for w in models])
    assert_allclose(problem.excess_risk(models, 0.7), [np.mean((rows @ (w - b) + 0.7) ** 2) for w in models])
    X, y = next(problem.stream(4000, 4000))
    assert (np.var(X @ b), np.var(y - X @ b)) == pytest.approx((b @ S @ b, problem.noise**2), rel=0.1)


def test_data_with_no_rows_left_over_is_tested_with_fresh_noise():
    problem = make_problem(40, 8, 2, design=DATA)
    X, y = problem.test_rows()
    assert_array_equal(X, problem.X)
    assert not np.isin(y, problem.y).any()
    assert_array_equal(make_problem(10, 8, 2, design=DATA).X, problem.X[:10])
    with pytest.raises(ValueError, match="only for Gaussian rows"):
        problem.excess_risk(problem.coef, quantile=0.5)


def test_a_problem_carries_only_its_own_columns():
    wide = np.random.default_rng(0).normal(size=(50, 2000))
    assert len(pickle.dumps(make_problem(20, 10, 2, design=wide))) < wide.nbytes / 50


def test_checks_scan_the_data_once_and_a_draw_sees_later_changes(monkeypatch):
    X, scans, scan = DATA.copy(), [], population.usable_columns
    monkeypatch.setattr(population, "usable_columns", lambda X: scans.append(1) or scan(X))
    for n in range(1, 30):
        check_problem(n, 8, 2, design=X)
    assert len(scans) == 1
    X[:, 0] = 1
    with pytest.raises(ValueError, match="7 columns that are not constant"):
        make_problem(10, 8, 2, design=X)


def test_snr_is_refused_where_the_signal_cancels():
    with pytest.raises(ValueError, match="cancel each other"):
        make_problem(10, 2, 2, design=DATA[:, [0, 0]], snr=1)


def test_isometry_bound():
    orthogonal = linalg.hadamard(16).astype(float)
    assert rip_lower_bound(orthogonal, 4) == pytest.approx(0, abs=1e-12)
    assert rip_lower_bound(np.hstack([orthogonal, orthogonal]), 2) == pytest.approx(1)
    assert rip_lower_bound(make_problem(4000, 50, 5, design="equicorrelated").X, 5) == pytest.approx(2, rel=0.15)


def test_diabetes():
    X, y = load_diabetes_quadratic()
    assert (X.shape, y.shape, np.linalg.matrix_rank(X)) == ((442, 64), (442,), 64)
