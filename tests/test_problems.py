import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse

from sparsebench import load_diabetes_quadratic, make_problem, rip_lower_bound

COVARIANCES = {
    "gaussian": np.eye(10),
    "rademacher": np.eye(10),
    "toeplitz": linalg.toeplitz(0.6 ** np.arange(10)),
    "equicorrelated": 0.5 + 0.5 * np.eye(10),
    "blocks": np.kron(np.eye(2), 0.95 + 0.05 * np.eye(5)),
}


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
    ],
)
def test_impossible_arguments(shape, options, message):
    with pytest.raises(ValueError, match=message):
        make_problem(*shape, **options)


def test_isometry_bound():
    orthogonal = linalg.hadamard(16).astype(float)
    assert rip_lower_bound(orthogonal, 4) == pytest.approx(0, abs=1e-12)
    assert rip_lower_bound(np.hstack([orthogonal, orthogonal]), 2) == pytest.approx(1)
    assert rip_lower_bound(make_problem(4000, 50, 5, design="equicorrelated").X, 5) == pytest.approx(2, rel=0.15)


def test_diabetes():
    X, y = load_diabetes_quadratic()
    assert (X.shape, y.shape, np.linalg.matrix_rank(X)) == ((442, 64), (442,), 64)
