"""What must not change the model of a batch estimator: the order, units and storage of its data."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import has_fit_parameter

from sparsebench import SOLVERS, EarlyStopped
from sparsebench.problems.mixture import COLUMNS, draw_effects

BATCH = [
    name
    for name, solver in SOLVERS.items()
    if solver.ours
    and solver.outcome == "continuous"
    and not name.startswith(("lasso", "enet"))
    and (name == "online" or not hasattr(solver.make(), "partial_fit"))
]
DRAWS_BY_COLUMN = ("product", "screening", "spike-slab")  # so the order of the columns changes their random numbers
CONTINUOUS = ("gaussian", "common factors", "heavy-tailed", "nearly collinear")  # elsewhere columns can tie


def draw(kind, seed):
    rng = np.random.default_rng(seed)
    n, d = rng.integers(30, 90), rng.integers(5, 130)
    X = COLUMNS[kind](rng, n, d)
    signal = X @ draw_effects(rng, d, 4, "equal")
    y = signal + rng.normal(0, rng.choice([0.1, 0.5, 2]) * (signal.std() or 1), n)
    return rng, X, y.round() if seed % 2 else y


def fitted(name, X, y, **options):
    model = SOLVERS[name].make()
    if isinstance(model, EarlyStopped):  # on nearly collinear columns they would take seconds
        model.set_params(max_iter=2000)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(X, y, **options)
    return model.coef_, model.intercept_


def assert_same(model, expected, X, y):
    """Each column's part in the predictions, and their mean, agree to a small share of y's spread."""
    parts = [
        np.append(coef * X.std(axis=0), intercept + X.mean(axis=0) @ coef) for coef, intercept in (model, expected)
    ]
    assert_allclose(*parts, atol=1e-4 * y.std())


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(COLUMNS)))
@pytest.mark.parametrize("name", BATCH)
def test_order_units_storage_and_copies(name, kind, seed):
    rng, X, y = draw(kind, seed)
    expected, rows, units = fitted(name, X, y), rng.permutation(y.size), 10 ** rng.uniform(-4, 4, X.shape[1])
    assert_same(fitted(name, X[rows], y[rows]), expected, X, y)
    assert_same(fitted(name, sparse.csr_array(X), y), expected, X, y)
    coef, intercept = fitted(name, X * units, 1e3 * y - 7)
    assert_same((coef * units / 1e3, (intercept + 7) / 1e3), expected, X, y)
    if kind in CONTINUOUS and name not in DRAWS_BY_COLUMN:
        coef, intercept = fitted(name, X[:, ::-1], y)
        assert_same((coef[::-1], intercept), expected, X, y)
    if kind in CONTINUOUS and name != "screening":  # screening has no folds, and takes every row at face value
        thrice = rng.permutation(3 * y.size) % y.size
        assert_same(fitted(name, X[thrice], y[thrice]), expected, X, y)


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(COLUMNS, 10))[::2])
@pytest.mark.parametrize("name", [name for name in BATCH if has_fit_parameter(SOLVERS[name].make(), "sample_weight")])
def test_a_common_factor_in_the_weights(name, kind, seed):
    rng, X, y = draw(kind, seed)
    weight = rng.lognormal(0, 1, y.size)
    expected = fitted(name, X, y, sample_weight=weight)
    for factor in 1e-4, 1e3:
        assert_same(fitted(name, X, y, sample_weight=factor * weight), expected, X, y)
