"""The data and the measures. They live here, not in the package, so that a commit cannot change its own test."""

import math
import os
import time
import tracemalloc
import warnings
from functools import cache
from pathlib import Path

import numpy as np

import sparsebench


def stored(name, generate):
    """`generate()` gives a dict of arrays. Under the gate, BASE saves them and both commits load them."""
    if "SPARSEBENCH_PROBLEMS" not in os.environ:
        return generate()
    path = Path(os.environ["SPARSEBENCH_PROBLEMS"], f"{name}.npz")
    if not path.exists() and os.environ["SPARSEBENCH_SIDE"] == "base":
        np.savez(path, **generate())
    return dict(np.load(path))


@cache
def problem(n_samples, n_features, n_nonzero, design):
    def generate():
        drawn = sparsebench.make_problem(n_samples, n_features, n_nonzero, design=design, random_state=0)
        return {"X": drawn.X, "y": drawn.y, "coef": drawn.coef}

    return stored(f"{design}-{n_samples}-{n_features}-{n_nonzero}", generate)


def finite(value):
    """asv would take NaN for a skipped benchmark, and refuses NumPy's own number types."""
    if not math.isfinite(value):
        raise ValueError(f"the result is {value}")
    return float(value)


@cache
def prepared(name, *shape):
    """A named solver and its data, after one fit if it has kernels to compile or load."""
    if name not in sparsebench.SOLVERS:
        raise NotImplementedError("this commit does not have it")
    solver, data = sparsebench.SOLVERS[name], problem(*shape)
    X, y = np.asarray(data["X"], order=solver.order), data["y"]
    alpha = np.abs((y - y.mean()) @ X).max() / len(y) / 10
    model = solver.make(alpha=alpha, tol=1e-6) if solver.fixed_alpha else solver.make()
    warnings.simplefilter("ignore")
    if solver.ours:
        model.fit(X, y).predict(X[:1])
    return model, X, y, data["coef"]


class _Fit:
    """Time, iterations and error of `fit`. A subclass's `setup` sets `model`, `X`, `y` and `truth`.

    Change `version` when the data or a measure changes, so that asv does not compare across the change.
    """

    version = "1"
    timeout = 180
    rounds = 1
    number = 1
    warmup_time = 0

    def fit(self):
        return self.model.fit(self.X, self.y)

    def time_fit(self, *params):
        return self.fit().coef_  # an online model works it out when asked

    def track_n_iter(self, *params):
        return finite(self.fit().n_iter_)

    def track_squared_error(self, *params):
        return finite(np.sum((self.fit().coef_ - self.truth) ** 2))

    track_n_iter.unit = "iterations"
    track_squared_error.unit = "squared error"


class _Gated(_Fit):
    """The same in processor time, which a busy machine disturbs far less, and with the fit's own memory."""

    timer = time.process_time
    repeat = (5, 30, 0.4)

    def track_peak_bytes(self, *params):
        tracemalloc.start()
        self.time_fit()
        return finite(tracemalloc.get_traced_memory()[1])

    track_peak_bytes.unit = "bytes"
