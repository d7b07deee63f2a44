"""What `sparsebench check` runs: each of our estimators on one problem, and the defaults on other shapes and kinds.

The gate needs two dozen fits to decide on a time, so the problems are sized for fits of 0.1 s or less.
"""

from importlib.util import find_spec

import numpy as np
from sklearn.base import clone

import sparsebench
from sparsebench import SOLVERS

from .common import prepared, problem, stored, tracking

_QUICK = {"hadamard-cv", "hadamard-positive", "online", "eg", "boa", "saew", "rda", "lasso", "lasso-lars", "enet"}
_QUICK |= {"spike-slab", "logistic", "poisson"}


def __getattr__(name):
    """The class `Solver_<name>`. asv finds parameters by position, which commits may change, so the solver is
    not a parameter; and a commit that lacks the solver still gets a class, which is skipped."""
    if not name.startswith("Solver_"):
        raise AttributeError(name)
    solver = name.removeprefix("Solver_").replace("_", "-")
    shape, version = ((300, 2000, 10), "1") if solver in _QUICK else ((100, 200, 4), "2")

    def setup(self):
        shorter = {"eps": 0.01} if solver in ("enet-cv", "lasso-relaxed") else {}
        shorter |= {"alphas": 20} if solver in ("logistic-cv", "poisson-cv") else {}
        self.model, self.X, self.y, self.truth = prepared(solver, *shape, "toeplitz", **shorter)

    return type(name, (tracking.Gated,), {"setup": setup, "version": version, "__module__": __name__})


_NAMES = [f"Solver_{name.replace('-', '_')}" for name, solver in SOLVERS.items() if solver.ours]
globals().update({name: __getattr__(name) for name in _NAMES})


class Shapes(tracking.Gated):
    """The defaults, where X is too large for the cache, tall, or sparse."""

    _SHAPES = {
        "large": (400, 20_000, 8, "gaussian"),
        "tall": (20_000, 200, 10, "toeplitz"),
        "sparse": (2000, 10_000, 10, "sparse"),
    }
    param_names = ["solver", "shape"]
    params = [["hadamard-cv", "hadamard-increasing", "lasso", "lasso-cv", "online", "spike-slab"], list(_SHAPES)]

    def setup(self, solver, shape):
        shorter = {"eps": 0.05} if solver == "lasso-cv" else {}
        self.model, self.X, self.y, self.truth = prepared(solver, *self._SHAPES[shape], **shorter)


class Factors(tracking.Gated):
    """Penalty factors: uneven, with some columns unpenalised and some left out."""

    version = "1"

    def setup(self):
        if not hasattr(sparsebench, "ElasticNet"):
            raise NotImplementedError("this commit does not have it")
        if not hasattr(self, "model"):
            data, factors = problem(300, 2000, 10, "toeplitz"), np.resize([0.5, 1, 2], 2000)
            self.X, self.y, self.truth = data["X"], data["y"], data["coef"]
            factors[:5], factors[np.flatnonzero(self.truth == 0)[-200:]] = 0, np.inf
            self.model = sparsebench.ElasticNet(0.1, l1_ratio=0.9, tol=1e-6, penalty_factor=factors)
            self.model.fit(self.X, self.y).predict(self.X[:1])


class MatrixSensing(tracking.Gated):
    version = "2"

    def setup(self):
        if not hasattr(sparsebench, "MatrixSensing"):
            raise NotImplementedError("this commit does not have it")
        if not hasattr(self, "model"):
            data = stored(
                "matrix", lambda: dict(zip("XyW", sparsebench.make_matrix_problem(120, 8, 1, noise=0.1), strict=True))
            )
            self.X, self.y, self.truth = data["X"], data["y"], data["W"]
            self.model = sparsebench.MatrixSensing().fit(self.X, self.y)


class Stream(tracking.Gated):
    version = "2"
    param_names = ["estimator"]
    params = [["OnlineSparseRegressor", "ExponentiatedGradient", "BOA", "SAEW", "RDA", "CalibratedSAEW"]]

    def setup(self, estimator):
        if not hasattr(sparsebench, estimator):
            raise NotImplementedError("this commit does not have it")
        if not hasattr(self, "model"):
            data = problem(500 if estimator == "CalibratedSAEW" else 5000, 500, 5, "gaussian")  # it is 18 learners
            self.X, self.y, self.truth = data["X"], data["y"], data["coef"]
            self.model = getattr(sparsebench, estimator)()
            self.time_fit()

    def fit(self):
        return clone(self.model).partial_fit(self.X, self.y)


class Robustness:
    """Problems of the study `robustness`, by their seeds. Each kind has its own figure, so none hides in a mean."""

    version = "1"
    timeout = 180
    _BATCH = {
        "square": (101, 1425),
        "one-hot": (1061, 1352),
        "rare counts": (420, 697),
        "sorted": (183, 1148),
        "weights": (8, 1210),
        "nearly collinear": (461, 856),
        "heavy-tailed": (440, 970),
        "no effect": (29, 90),
    }
    _STREAMS = {"slow columns": (189, 550), "seasons": (131, 597), "outages": (466,), "dense stream": (256,)}
    param_names = ["kind"]
    params = [[*_BATCH, *_STREAMS]]

    def setup(self, kind):
        if not find_spec("sparsebench.problems.stream_mixture"):
            raise NotImplementedError("this commit does not have it")

    def track_test_error(self, kind):
        """The geometric mean over the seeds and the defaults."""
        errors = []
        for seed in (self._BATCH | self._STREAMS)[kind]:
            data = _mixed(seed, kind in self._STREAMS)
            if kind in self._STREAMS:
                models = [sparsebench.OnlineSparseRegressor().partial_fit(data["X"], data["y"])]
            else:
                defaults = sparsebench.HadamardGDCV(), sparsebench.HadamardGD()
                models = [model.fit(data["X"], data["y"], data.get("weight")) for model in defaults]
            errors += [1 + np.mean((model.predict(data["X_test"]) - data["signal_test"]) ** 2) for model in models]
        return tracking.finite(np.exp(np.mean(np.log(errors))))

    track_test_error.unit = "test error over the noise"


def _mixed(seed, stream):
    def generate():
        from sparsebench.problems.mixture import mixed_problem
        from sparsebench.problems.stream_mixture import mixed_stream

        fields = (mixed_stream if stream else mixed_problem)(seed)._asdict()
        return {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}

    return stored(f"mixed-{stream}-{seed}", generate)
