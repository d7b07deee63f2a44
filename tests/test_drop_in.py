"""The Lasso family beside the installed scikit-learn's: signatures, attributes, shapes, types and values."""

import inspect
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.model_selection import ShuffleSplit
from sklearn.utils import get_tags

import sparsebench
from sparsebench import Lasso, lars_path, make_problem

PROBLEM = make_problem(50, 12, 3, design="toeplitz")
X, Y = PROBLEM.X + 1, PROBLEM.y + 2
DATA = {
    "plain": (X, Y),
    "float32": (X.astype(np.float32), Y.astype(np.float32)),
    "float32 X": (X.astype(np.float32), Y),
    "float32 y": (X, Y.astype(np.float32)),
    "integers": ((3 * X).astype(int), (3 * Y).astype(int)),
    "lists": (X.tolist(), Y.tolist()),
    "sparse": (sparse.csr_matrix(X), Y),
    "frame": (pd.DataFrame(X).add_prefix("x"), pd.Series(Y)),
    "column y": (X, Y[:, None]),
    "one feature": (X[:, :1], Y),
}
CLASSES = ["Lasso", "LassoCV", "ElasticNet", "ElasticNetCV"]
TIGHT = {"tol": 1e-10, "max_iter": 10_000}


def both(name):
    return getattr(sparsebench, name), getattr(linear_model, name)


def assert_alike(ours, theirs, what, values=True):
    if what == "intercept_" and getattr(theirs, "dtype", None) == np.float32:
        theirs = theirs.astype(float)  # ours can cancel a column's large mean
    assert type(ours) is type(theirs), what
    assert np.shape(ours) == np.shape(theirs), what
    assert getattr(ours, "dtype", None) == getattr(theirs, "dtype", None), what
    if sparse.issparse(ours):
        ours, theirs = ours.toarray(), theirs.toarray()
    if np.asarray(ours).dtype == object:
        assert_array_equal(ours, theirs, err_msg=what)
    elif values:
        assert_allclose(ours, theirs, rtol=1e-2, atol=1e-3, err_msg=what)  # their float32 fits are no closer


def with_warnings(call, *arguments, **options):
    """The result, and the kinds of warning about the input."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = call(*arguments, **options)
    return result, {warning.category.__name__ for warning in caught} - {"ConvergenceWarning"}


def assert_same_fit(name, X, y, **options):
    (ours, our_warnings), (theirs, their_warnings) = (with_warnings(kind(**options).fit, X, y) for kind in both(name))
    assert our_warnings == their_warnings
    for attribute in dir(theirs):
        if attribute.startswith("_"):
            continue
        assert hasattr(ours, attribute), attribute
        if attribute.endswith("_") or attribute == "l1_ratio":
            assert_alike(getattr(ours, attribute), getattr(theirs, attribute), attribute, attribute != "n_iter_")
    assert_alike(ours.predict(X), theirs.predict(X), "predict")
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=1e-4)


@pytest.mark.parametrize("name", [*CLASSES, "lasso_path", "enet_path", "lars_path"])
def test_it_takes_the_same_arguments_with_the_same_defaults(name):
    pairs = [both(name)]
    if name in CLASSES:
        pairs += [[getattr(kind, method) for kind in both(name)] for method in ("fit", "predict", "score")]
    for pair in pairs:
        ours, theirs = (inspect.signature(function).parameters for function in pair)
        for place, parameter in enumerate(theirs.values()):
            if parameter.kind is parameter.VAR_KEYWORD:
                continue
            if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
                assert list(ours)[place] == parameter.name
                assert ours[parameter.name].kind is parameter.kind
            default = ours[parameter.name].default
            by_solver = (name, parameter.name) == ("Lasso", "max_iter")  # None, which for "cd" is their 1000
            assert default == parameter.default or parameter.default in ("deprecated", "warn") or by_solver


@pytest.mark.parametrize("name", CLASSES)
def test_the_tags_are_the_same(name):
    ours, theirs = (get_tags(kind()) for kind in both(name))
    assert ours == theirs


@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"positive": True}])
def test_a_fit_has_the_same_attributes(data, options):
    assert_same_fit("Lasso", *DATA[data], alpha=0.05, **options, **TIGHT)
    assert_same_fit("LassoCV", *DATA[data], alphas=5, eps=0.05, **options, **TIGHT)
    assert_same_fit("ElasticNet", *DATA[data], alpha=0.05, **options, **TIGHT)
    assert_same_fit("ElasticNetCV", *DATA[data], alphas=3, eps=0.05, **options, **TIGHT)


@pytest.mark.parametrize("alphas", [1, (0.01, 1, 0.1), 4])
@pytest.mark.parametrize("l1_ratio", [1, 0.4, [0.4], np.array([1.0, 0.1, 0.5])])
def test_one_l1_ratio_or_several(alphas, l1_ratio):
    assert_same_fit("ElasticNetCV", X, Y, alphas=alphas, l1_ratio=l1_ratio, cv=2, **TIGHT)


def test_no_l1_penalty_is_ridge_regression_and_needs_its_alphas():
    assert_same_fit("ElasticNetCV", X, Y, alphas=[1, 0.1], l1_ratio=[0, 0.01], cv=2, **TIGHT)
    for kind in both("ElasticNetCV"):
        with pytest.raises(ValueError, match="l1_ratio=0"):
            kind(l1_ratio=0).fit(X, Y)


@pytest.mark.parametrize("alphas", [1, [0.1], (0.01, 1, 0.1), 4])
@pytest.mark.parametrize("cv", [3, ShuffleSplit(1, test_size=0.3, random_state=0)])
def test_one_split_or_one_alpha(alphas, cv):
    assert_same_fit("LassoCV", X, Y, alphas=alphas, cv=cv, **TIGHT)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_several_targets(fit_intercept):
    targets = np.column_stack([Y, X[:, 0] - Y])
    assert_same_fit("Lasso", X, targets, alpha=0.05, fit_intercept=fit_intercept, **TIGHT)
    assert_same_fit("ElasticNet", X, targets, alpha=0.05, fit_intercept=fit_intercept, **TIGHT)
    model = Lasso(0.05, warm_start=True).fit(X, targets)
    assert model.fit(X, targets).n_iter_ == [1, 1]
    with pytest.raises(ValueError, match="for 2 targets"):
        model.fit(X, Y)


@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("options", [{"alphas": 4, "eps": 0.05}, {"alphas": [0.1, 1.0], "return_n_iter": True}])
@pytest.mark.parametrize("name", ["lasso_path", "enet_path"])
def test_a_path_gives_the_same_results(name, data, options):
    (ours, our_warnings), (theirs, their_warnings) = (
        with_warnings(path, *DATA[data], **options, **TIGHT) for path in both(name)
    )
    assert our_warnings == their_warnings
    for mine, other, what in zip(ours, theirs, ["alphas", "coefs", "gaps", "n_iters"][: len(theirs)], strict=True):
        assert_alike(mine, other, what, values=what != "n_iters")


def assert_same_knots(X, y, *arguments, **options):
    ours, theirs = (path(X, y, *arguments, **options) for path in both("lars_path"))
    for mine, other, what in zip(ours, theirs, ["alphas", "active", "coefs", "n_iter"][: len(theirs)], strict=True):
        assert_alike(mine, other, what)


@pytest.mark.parametrize("data", ["plain", "float32", "float32 X", "float32 y", "one feature"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"return_path": False, "return_n_iter": True},
        {"max_iter": 0},
        {"max_iter": 3, "method": "lar", "return_n_iter": True},
        {"alpha_min": 0.1, "return_path": False},
        {"alpha_min": 100},
        {"positive": True, "max_iter": 3},
        {"Gram": "auto", "copy_X": True, "copy_Gram": False, "eps": 1e-12, "verbose": 0},
    ],
)
def test_lars_path_gives_the_same_results(data, options):
    assert_same_knots(*DATA[data], **{"method": "lasso"} | options)


def test_lars_path_lists_a_column_that_left_and_came_back_by_its_return():
    problem = make_problem(30, 60, 8, design="blocks")
    coefs = lars_path(problem.X, problem.y, method="lasso", alpha_min=0.002)[2]
    assert (np.diff(coefs[coefs[:, -1] != 0] != 0).sum(axis=1) > 1).any()
    assert_same_knots(problem.X, problem.y, method="lasso", alpha_min=0.002)


@pytest.mark.parametrize("seed", range(10))
def test_a_long_lars_path_has_no_extra_knots(seed):
    problem = make_problem(80, 200, 8, random_state=seed)
    ours, theirs = (path(problem.X, problem.y, method="lasso", alpha_min=0.0002)[0] for path in both("lars_path"))
    assert_allclose(ours, theirs, rtol=1e-6)


def test_lars_path_uses_the_products_that_it_is_given():
    problem = make_problem(150, 80, 5)
    X, y = problem.X, problem.y
    ridged, Xy = X.T @ X + 30 * np.eye(80), X.T @ (y + X[:, 0])  # not X's and y's own, so that their use shows
    assert_same_knots(X, y, Xy, Gram=ridged, method="lasso", return_n_iter=True)
    assert_same_knots(X, y, Gram=ridged, method="lasso")


@pytest.mark.parametrize(
    "options", [{"Gram": np.eye(3)}, {"Gram": "yes"}, {"Xy": np.ones(3)}, {"max_iter": -1}, {"return_path": "no"}]
)
def test_lars_path_names_a_bad_argument(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        lars_path(X, Y, **options)
