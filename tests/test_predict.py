"""The product behind `predict`, in every layout."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import sparsebench as sb
from sparsebench.engines.predict import linear_product

LAYOUTS = [np.asarray, np.asfortranarray, lambda X: X.repeat(2, axis=1)[:, ::2], sparse.csr_array, sparse.csc_matrix]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("n_nonzero", [0, 2, 30, 60])
def test_it_is_the_product_and_shows_what_is_not_finite(layout, dtype, n_nonzero):
    rng = np.random.default_rng(n_nonzero)
    coef = (rng.normal(size=60) * (np.arange(60) < n_nonzero)).astype(dtype)
    for n in (1, 2, 7, 20):
        X = (rng.normal(size=(n, 60)) * (rng.random((n, 60)) < 0.5)).astype(dtype)
        product = linear_product(layout(X), coef)
        assert_allclose(product, X.astype(float) @ coef, atol=1e-13)
        X[-1, -1] = (np.nan, np.inf)[n % 2]
        assert not np.isfinite(linear_product(layout(X), coef)[-1])


@pytest.mark.parametrize("make", [lambda: sb.Lasso(0.1), sb.RDA])
@pytest.mark.parametrize("dtype", ["float64", "float32", "int8", "int64", "bool", "Float64"])
def test_a_frame_of_one_type_is_its_array_with_checked_labels(make, dtype):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (80, 4))
    y, frame = 2 * X[:, 1] + 0.1 * rng.normal(size=80), pd.DataFrame(X, columns=list("abcd")).astype(dtype)
    model, on_array = make().fit(frame, y), make().fit(frame.to_numpy(dtype.lower()), y)
    assert list(model.feature_names_in_) == list("abcd") and model.n_features_in_ == 4
    assert model.coef_[1] > 1
    assert_allclose(model.predict(frame), on_array.predict(X), atol=1e-5)
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[list("bacd")])
    with pytest.raises(ValueError, match="3 features"):
        on_array.predict(pd.DataFrame(X[:, :3]))
    with pytest.raises(ValueError, match="NaN"):
        model.predict(frame.astype(float).mask(X == 0))
    with pytest.raises(ValueError, match="requires y"):
        make().fit(frame, None)
