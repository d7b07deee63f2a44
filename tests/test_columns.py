"""Small integers and memory-mapped files are read as they are, and give what the same values in float64 give."""

import tracemalloc

import naive
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from sparsebench import HadamardGD, HadamardGDCV, Lasso, LassoCV, OnlineSparseRegressor, lasso_path
from sparsebench.engines import slabs
from sparsebench.engines.columns.integers import integer_products
from sparsebench.engines.predict import linear_product
from sparsebench.engines.progress import reporting
from sparsebench.engines.working_set import WorkingSet, whole_gram
from sparsebench.estimators.inputs import check_data
from sparsebench.harness.tasks import fold_tasks
from sparsebench.kernels.coordinates import correlation, move
from sparsebench.problems.frames import observe

IN_MEMORY = {"C": np.ascontiguousarray, "F": np.asfortranarray, "sparse": sparse.csr_array, "frame": pd.DataFrame}
MAPPED = ["mapped C", "mapped F", "strided C", "strided F"]
# Each type compiles its own kernels, so only int8 meets every layout.
STORAGES = [("int8", layout) for layout in [*IN_MEMORY, *MAPPED]]
STORAGES += [("bool", "C"), ("bool", "frame"), ("uint8", "C"), ("int16", "C"), ("float64", "mapped F")]


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(slabs, "SLAB_BYTES", 1)

    def stored(X, layout):
        if layout in IN_MEMORY:
            return IN_MEMORY[layout](X)
        is_strided = layout.startswith("strided")
        np.save(tmp_path / "X.npy", np.asarray(np.pad(X, (0, 1)) if is_strided else X, order=layout[-1]))
        mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
        return mapped[:-1, :-1] if is_strided else mapped

    return stored


def whole_range(dtype, shape, rng):
    low, high = {"bool": (0, 1), "uint8": (0, 255), "int16": (-32768, 32767)}.get(dtype, (-128, 127))
    X = rng.integers(low, high + 1, shape)
    X[:, 0], X[1:, 1] = high, high  # a constant column, and one whose mean swamps its variance
    X[0, 1] = high - 1
    return X.astype(dtype)


def genotypes(n, d):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 3, (n, d), dtype=np.int8)
    return X, X[:, :5].sum(axis=1) + rng.normal(size=n)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("dtype", "layout"), STORAGES)
def test_passes_and_blocks_match_numpy(dtype, layout, weighted, store):
    rng = np.random.default_rng(0)
    X, y = whole_range(dtype, (70, 75), rng), rng.normal(size=70)
    weight = np.append(1, rng.integers(0, 3, 69)) if weighted else np.ones(70)
    data = check_data(None, store(X, layout), y, weight)
    assert data.X.dtype == dtype
    assert slabs.is_mapped(data.X) == (layout in MAPPED)
    design = data.design(True, True)
    A, target = naive.design_matrix(X[:, 1:].astype(float), y, weight, True, True)
    A, residuals = np.pad(A, ((0, 0), (1, 0))), rng.normal(size=(4, len(A)))
    assert design.dtype == np.float64
    assert_allclose(design.z, target @ A, atol=1e-10)
    assert_allclose(design.correlate(residuals), residuals @ A, atol=1e-10)
    assert_allclose(design.sum_squares(residuals.round()), residuals.round() @ A**2, atol=1e-10)
    assert_allclose(whole_gram(design), A.T @ A, atol=1e-10)

    working = WorkingSet(design)
    for columns in np.array_split(rng.permutation(75), 3):
        working.add(columns)
        block, w = A[:, working.columns], rng.normal(size=working.size)
        assert_allclose(working.gram(), block.T @ block, atol=1e-10)
        assert_allclose(working.fitted(w), block @ w, atol=1e-10)
        assert_allclose(working.correlate(residuals), residuals @ block, atol=1e-10)
    places, rows, taken = np.array([7, 2]), np.array([5, 0, 5]), np.empty((2, 3))
    working.take(places, rows, taken)
    assert_allclose(taken - np.outer(working.shift[places], design.root[rows]), block[rows][:, places].T, atol=1e-10)
    view = working.view(w)
    move(view, 3, 0.5)
    assert correlation(view, 4) == pytest.approx(block[:, 4] @ (target - block @ w - 0.5 * block[:, 3]))

    for coef in rng.normal(size=75), np.eye(75)[9], np.zeros(75):
        assert_allclose(linear_product(data.X, coef), X.astype(float) @ coef, atol=1e-8)


@pytest.mark.parametrize("size", [3, 127, 30000])
def test_products_of_integers_are_exact(size):
    values, out = np.random.default_rng(0).integers(-size, size, (5, 9000)), np.empty((3, 5))
    integer_products(np.array_split(values.astype(np.int16), 2, axis=1), np.zeros(5), np.ones(5), 2, out)
    assert_array_equal(out, values[2:] @ values.T)


@pytest.mark.parametrize("layout", ["C", "F", "sparse", "mapped C"])
@pytest.mark.parametrize(
    "model", [Lasso(0.1, tol=1e-10), LassoCV(alphas=5, eps=0.1, tol=1e-10), HadamardGDCV()], ids=str
)
def test_a_fit_equals_that_in_float64(model, layout, store):
    X, y = genotypes(80, 300)
    expected, predicted = model.fit(X.astype(float), y).coef_, model.predict(X.astype(float))
    stored = store(X, layout)
    assert expected.any()
    assert model.fit(stored, y).coef_.dtype == np.float64
    assert_allclose(model.coef_, expected, atol=1e-7)
    assert_allclose(model.predict(stored), predicted, atol=1e-6)


def test_paths_and_the_dense_descent_equal_those_in_float64():
    X, y = genotypes(60, 200)
    assert_allclose(*(lasso_path(Z, y, alphas=5, eps=0.01, tol=1e-10)[1] for Z in (X, X.astype(float))), atol=1e-7)
    model = HadamardGD(engine="dense", fit_intercept=False, standardize=False, early_stopping=False, max_iter=50)
    assert_allclose(model.fit(X, y).coef_, model.fit(X.astype(float), y).coef_)


@pytest.mark.parametrize("layout", ["C", "F", "sparse"])
def test_a_stream_equals_that_in_float64_even_if_its_type_changes(layout):
    X, y = genotypes(1200, 600)
    expected, model = OnlineSparseRegressor().partial_fit(X.astype(float), y), OnlineSparseRegressor()
    model.partial_fit(IN_MEMORY[layout](X[:900]), y[:900]).partial_fit(X[900:].astype(float), y[900:])
    assert expected.coef_[:5].all()
    assert_allclose(model.coef_, expected.coef_, atol=1e-8)


def test_entries_given_twice_do_not_overflow():
    X = sparse.csc_array((np.array([100, 100, 1], np.int8), [0, 0, 1], [0, 3]), shape=(2, 1))
    assert check_data(None, X, [0, 1]).X.toarray().ravel().tolist() == [200, 1]


@pytest.mark.parametrize("model", [Lasso(0.2), HadamardGDCV(), OnlineSparseRegressor()], ids=str)
def test_integers_are_not_converted_whole(model):
    X, y = genotypes(2000, 8000)

    def fit_and_predict():
        fresh = clone(model)
        getattr(fresh, "partial_fit", fresh.fit)(X, y).predict(X)

    fit_and_predict()  # compiling takes memory too
    tracemalloc.start()
    fit_and_predict()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * X.nbytes


def test_a_reweighted_design_keeps_its_scales():
    X, y = genotypes(30, 4)
    design, weight = check_data(None, X, y).design(True, True), np.arange(1.0, 31)
    other = design.reweighted(-y, weight)
    A, target = naive.design_matrix(X * design.scale, -y, weight, True, False)
    assert other.source is design.source
    assert_allclose(other.z, target @ A)
    assert_allclose(whole_gram(other), A.T @ A)


def test_passes_are_counted(store, capsys):
    X, y = genotypes(70, 5)
    with reporting("fit", verbose=True):
        design = check_data(None, store(X, "mapped C"), y).design(True, True)
        design.correlate(design.target[None])
    assert "2 passes over X: done" in capsys.readouterr().err


def test_folds_of_integers_are_standardised_as_floats_are():
    X, y = genotypes(40, 6)
    X[:, 5] = 2
    for task, expected in zip(
        fold_tasks(observe(X, y), "a"), fold_tasks(observe(X.astype(float), y), "a"), strict=True
    ):
        assert_allclose(task.X, expected.X, atol=1e-12)
        assert_allclose(task.test[0], expected.test[0], atol=1e-12)
