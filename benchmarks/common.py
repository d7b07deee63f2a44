"""The data and the measures. Neither comes from the measured commit, so a commit cannot change its own test."""

import os
import sys
import warnings
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import numpy as np
from scipy import sparse

import sparsebench

# The classes that users get, from the source beside this folder.
_source = spec_from_file_location(f"{__package__}.tracking", Path(__file__).parents[1] / "sparsebench/tracking.py")
tracking = sys.modules[_source.name] = module_from_spec(_source)
_source.loader.exec_module(tracking)


def stored(name, generate):
    """`generate()` gives a dict of arrays. Under the gate, BASE saves them and both commits load them."""
    if "SPARSEBENCH_PROBLEMS" not in os.environ:
        return generate()
    path = Path(os.environ["SPARSEBENCH_PROBLEMS"], f"{name}.npz")
    if not path.exists():
        if os.environ["SPARSEBENCH_SIDE"] != "base":  # BASE lacks the benchmark, so there is nothing to compare
            return generate()
        np.savez(path, **generate())
    return dict(np.load(path))


@cache
def problem(n_samples, n_features, n_nonzero, design, outcome="continuous"):
    other = {} if outcome == "continuous" else {"outcome": outcome, "snr": 2}  # older commits take neither

    def generate():
        drawn = sparsebench.make_problem(n_samples, n_features, n_nonzero, design=design, random_state=0, **other)
        X = {"X": drawn.X} if design != "sparse" else {"entries": drawn.X.tocoo().data, "at": drawn.X.tocoo().coords}
        return X | {"y": drawn.y, "coef": drawn.coef}

    data = stored(f"{outcome}-{design}-{n_samples}-{n_features}-{n_nonzero}", generate)
    if design == "sparse":
        data["X"] = sparse.csr_array((data["entries"], tuple(data["at"])), (n_samples, n_features))
    return data


@cache
def prepared(name, *shape, **parameters):
    """A named solver and its data, after one fit if it has kernels to compile or load."""
    if name not in sparsebench.SOLVERS:
        raise NotImplementedError("this commit does not have it")
    solver = sparsebench.SOLVERS[name]
    data = problem(*shape, getattr(solver, "outcome", "continuous"))
    X, y = data["X"], data["y"]
    X = X.asformat("csc" if solver.order == "F" else "csr") if sparse.issparse(X) else np.asarray(X, order=solver.order)
    alpha = np.abs((y - y.mean()) @ X).max() / len(y) / 10
    if getattr(solver, "formulas", None):  # older commits have none
        solver = solver.given({"alpha_max": 10 * alpha})
    model = solver.make(alpha=alpha, tol=1e-6) if solver.fixed_alpha else solver.make(**parameters)
    warnings.simplefilter("ignore")
    if solver.ours:
        model.fit(X, y).predict(X[:1])
    return model, X, y, data["coef"]
