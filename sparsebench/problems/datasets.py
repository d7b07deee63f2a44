"""Real data that needs no download."""

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import PolynomialFeatures, scale

from sparsebench.common import Array


def load_diabetes_quadratic() -> tuple[Array, Array]:
    """X (442 x 64) and y of the diabetes data of Efron, Hastie, Johnstone and Tibshirani (2004).

    The columns are scikit-learn's ten measurements, their 45 products and 9 squares, all standardised.
    Sex is binary, so its square is left out.
    """
    data = load_diabetes()
    terms = PolynomialFeatures(2, include_bias=False)
    X = terms.fit_transform(scale(data.data))
    keep = terms.get_feature_names_out(data.feature_names) != "sex^2"
    return np.ascontiguousarray(scale(X[:, keep])), data.target
