"""What every one of our named solvers does with awkward input."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import has_fit_parameter

from sparsebench import SOLVERS, make_problem

OURS = {
    name: solver.given({"alpha_max": 1.0}).make(**({"alpha": 0.1} if solver.fixed_alpha else {}))
    for name, solver in SOLVERS.items()
    if solver.ours and solver.outcome == "continuous"
}
# These sample, or make one pass at a rate that suits long streams: test_online.py checks their accuracy.
ROUGH = ("eg", "boa", "saew", "saew-calibrated", "rda", "seqsew", "screening")
PROBLEM = make_problem(80, 150, 3, noise=0.3, signs="positive")
X = PROBLEM.X * (np.random.default_rng(0).random((80, 150)) < 0.7)
Y = X @ PROBLEM.coef + 2 + PROBLEM.y - PROBLEM.X @ PROBLEM.coef


@pytest.fixture(params=OURS)
def model(request):
    model = clone(OURS[request.param])
    has_gap = "tol" in model.get_params() and request.param != "spike-slab"  # whose tol is a Monte Carlo error
    return model.set_params(tol=1e-10) if has_gap else model


def is_rough(model):
    return any(type(model) is type(OURS[name]) for name in ROUGH)


def coef(model, X=X, y=Y, **options):
    fitted = clone(model).fit(X, y, **options)
    return np.append(fitted.coef_, fitted.intercept_)


_USUAL = {}


def usual_coef(model):
    """That on X and Y, which is fitted once for each model."""
    key = joblib.hash(model)
    if key not in _USUAL:
        _USUAL[key] = coef(model)
    return _USUAL[key].copy()


@parametrize_with_checks([model for name, model in OURS.items() if name not in ("hadamard-positive", "hadamard-dense")])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_finds_the_signal(model):
    if is_rough(model):
        problem = make_problem(1500, 30, 3, noise=0.3)
        assert_allclose(coef(model, problem.X, problem.y + 2), np.append(problem.coef, 2), atol=0.35)
        return
    ridge_like = model.get_params().get("mirror") == "euclidean"
    assert_allclose(usual_coef(model), np.append(PROBLEM.coef, 2), atol=0.8 if ridge_like else 0.35)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_constant_columns_get_zero_and_change_nothing(model, layout):
    padded = coef(model, layout(np.column_stack([np.zeros(80), np.full(80, 0.1), X])))
    assert_array_equal(padded[:2], 0)
    assert_allclose(padded[2:], usual_coef(model), atol=1e-5)


def test_a_column_or_target_that_is_constant_inside_a_fold(model):
    rare = np.arange(80) == 3
    assert_allclose(coef(model, np.column_stack([rare, X]))[1:], usual_coef(model), atol=0.2)
    assert np.abs(clone(model).fit(X, rare * 1.0).predict(X)).max() < 1.5


@pytest.mark.parametrize("value", [0.0, 0.1])
def test_a_constant_target_gives_the_intercept(model, value):
    assert_array_equal(coef(model, y=np.full(80, value)), np.append(np.zeros(150), value))


def test_duplicate_columns(model):
    twice = coef(model, np.hstack([X, X]))
    assert_allclose(twice[:150] + twice[150:300], usual_coef(model)[:-1], atol=0.2)


def test_one_feature_and_very_few_rows(model):
    column = X[:, PROBLEM.support[:1]]
    assert coef(model, column, 3 * column[:, 0])[0] == pytest.approx(3, abs=0.6 if is_rough(model) else 0.3)
    try:
        assert np.isfinite(coef(model, X[:2], Y[:2])).all()
    except ValueError as error:
        assert "n_samples=2" in str(error)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_other_units(model, unit):
    expected = usual_coef(model)
    if type(model).__name__.startswith("ElasticNet"):  # its l2 penalty keeps its meaning if X changes units with y
        scaled = clone(model).set_params(alpha=0.1 * unit**2) if hasattr(model, "alpha") else model
        assert_allclose(coef(scaled, X * unit, Y * unit) / np.append(np.ones(150), unit), expected, atol=1e-5)
        return
    scaled = clone(model).set_params(alpha=0.1 * unit) if type(model).__name__ == "Lasso" else model
    assert_allclose(coef(scaled, y=Y * unit) / unit, expected, atol=1e-5)
    if not type(model).__name__.startswith("Lasso"):
        units = np.where(np.arange(150) % 2, unit, 1)
        assert_allclose(coef(model, X * units) * np.append(units, 1), expected, atol=1e-5)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])
def test_a_huge_mean_does_not_swamp_a_column(model, layout):
    shifted = X + 1e8 * (PROBLEM.coef != 0)
    assert_allclose(coef(model, layout(shifted))[:-1], usual_coef(model)[:-1], atol=1e-4)


def wide_indices(X):
    matrix = sparse.csc_array(X)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


def with_duplicates(X):
    half = sparse.csc_array(X / 2)
    return sparse.csc_array((half.data.repeat(2), half.indices.repeat(2), 2 * half.indptr), shape=X.shape)


@pytest.mark.parametrize(
    "layout",
    [
        np.asfortranarray,
        lambda X: X.repeat(2, axis=1)[:, ::2],
        pd.DataFrame,
        sparse.csr_matrix,
        wide_indices,
        with_duplicates,
    ],
)
def test_every_layout_gives_the_same_model_and_is_left_alone(model, layout):
    given, y = layout(X), Y.copy()
    before = joblib.hash(given.data if sparse.issparse(given) else given)
    assert_allclose(coef(model, given, y), usual_coef(model), atol=1e-5)
    assert joblib.hash(given.data if sparse.issparse(given) else given) == before
    assert_array_equal(y, Y)


def test_memory_mapped_input(model, tmp_path):
    np.save(tmp_path / "X.npy", X)
    assert_array_equal(coef(model, np.load(tmp_path / "X.npy", mmap_mode="r")), usual_coef(model))


def test_float32_is_close(model):
    fitted = clone(model).fit(X.astype(np.float32), Y)
    assert fitted.coef_.dtype == (np.float64 if hasattr(model, "partial_fit") else np.float32)
    assert_allclose(fitted.coef_, usual_coef(model)[:-1], atol=2e-3)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_whole_weights_are_repeated_rows(model, layout):
    if not has_fit_parameter(model, "sample_weight"):
        pytest.skip("it takes no weights")
    weight, fold = np.random.default_rng(1).integers(0, 4, 80), np.arange(80) % 4
    weighted, repeated = clone(model), clone(model)
    if "cv" in model.get_params():
        weighted.set_params(cv=PredefinedSplit(fold))
        repeated.set_params(cv=PredefinedSplit(fold.repeat(weight)))
    expected = coef(repeated, X.repeat(weight, axis=0), Y.repeat(weight))
    assert_allclose(coef(weighted, layout(X), sample_weight=weight), expected, atol=1e-5)


@cache
def large_data(kind):
    shape = {"tall": (30_000, 60, 3), "wide": (120, 8000, 2), "sparse": (1500, 10_000, 2)}[kind]
    problem = make_problem(*shape, design="sparse" if kind == "sparse" else "gaussian", noise=0.1)
    return problem.X.astype(np.float64 if kind == "sparse" else np.float32), problem.y


def peak_of_fit(model, X, y):
    tracemalloc.start()
    try:
        model.fit(X, y)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("kind", ["tall", "wide", "sparse"])
def test_memory_stays_within_one_dense_copy(model, kind):
    if type(model).__name__ in ("SeqSEW", "CalibratedSAEW"):
        pytest.skip("one keeps every row, and the other is 18 models")
    (X, y), parameters = large_data(kind), model.get_params()
    if "early_stopping" in parameters:
        model.set_params(max_iter=30, early_stopping=False)
    if parameters.get("solver") in ("ista", "fista"):  # every step takes the same memory
        model.set_params(max_iter=30)
    if "tol" in parameters:
        model.set_params(tol=type(model)().tol)
    if "eps" in parameters:
        model.set_params(eps=0.1)
    model.fit(X[:100, :1000], y[:100])  # most kernels compile here, where no tracing slows them
    copy = 4 * X.data.nbytes * 2 if kind == "sparse" else X.nbytes
    limit = copy + 40 * 8 * sum(X.shape)
    assert peak_of_fit(model, X, y) < limit or peak_of_fit(model, X, y) < limit  # the first may load other kernels


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_nan_and_infinity_are_refused(model, layout, bad):
    spoilt = X.copy()
    spoilt[79, 149] = bad
    with pytest.raises(ValueError, match=r"X contains (NaN|infinity)"):
        model.fit(layout(spoilt), Y)
    with pytest.raises(ValueError, match=r"y contains (NaN|infinity)"):
        model.fit(layout(X), np.append(Y[1:], bad))
    with pytest.raises(ValueError, match=r"X contains (NaN|infinity)"):
        model.fit(X, Y).predict(layout(spoilt))


def test_reordered_columns_are_refused(model):
    frame = pd.DataFrame(X).add_prefix("x")
    with pytest.raises(ValueError, match="same order"):
        model.fit(frame, Y).predict(frame.iloc[:, ::-1])


def test_a_bad_parameter_is_named(model):
    with pytest.raises(ValueError, match="'fit_intercept' parameter"):
        model.set_params(fit_intercept="yes").fit(X, Y)


def test_fits_from_threads_agree(model):
    with ThreadPoolExecutor(3) as pool:
        assert_array_equal(list(pool.map(coef, [model] * 3)), [usual_coef(model)] * 3)


def test_fits_in_worker_processes_agree():
    results = joblib.Parallel(2)(joblib.delayed(clone(model).fit)(X, Y) for model in OURS.values())
    for fitted, model in zip(results, OURS.values(), strict=True):
        assert_allclose(fitted.coef_, usual_coef(model)[:-1], atol=1e-9)
