"""What `sparsebench check` runs: every one of our estimators, each on one problem."""

from sklearn.base import clone

import sparsebench
from sparsebench import SOLVERS

from .common import _Gated, prepared, problem, stored


def __getattr__(name):
    """The class `Solver_<name>`. asv finds parameters by position, which commits may change, so the solver is
    not a parameter; and a commit that lacks the solver still gets a class, which is skipped."""
    if not name.startswith("Solver_"):
        raise AttributeError(name)
    solver = name.removeprefix("Solver_").replace("_", "-")

    def setup(self):
        self.model, self.X, self.y, self.truth = prepared(solver, 300, 2000, 10, "toeplitz")

    return type(name, (_Gated,), {"setup": setup, "__module__": __name__})


_NAMES = [f"Solver_{name.replace('-', '_')}" for name, solver in SOLVERS.items() if solver.ours]
globals().update({name: __getattr__(name) for name in _NAMES})


class MatrixSensing(_Gated):
    def setup(self):
        if not hasattr(sparsebench, "MatrixSensing"):
            raise NotImplementedError("this commit does not have it")
        if not hasattr(self, "model"):
            data = stored(
                "matrix", lambda: dict(zip("XyW", sparsebench.make_matrix_problem(400, 24, 2, noise=0.1), strict=True))
            )
            self.X, self.y, self.truth = data["X"], data["y"], data["W"]
            self.model = sparsebench.MatrixSensing().fit(self.X, self.y)


class Stream(_Gated):
    param_names = ["estimator"]
    params = [["OnlineSparseRegressor", "ExponentiatedGradient", "BOA", "SAEW", "RDA", "CalibratedSAEW"]]

    def setup(self, estimator):
        if not hasattr(sparsebench, estimator):
            raise NotImplementedError("this commit does not have it")
        if not hasattr(self, "model"):
            data = problem(5000, 500, 5, "gaussian")
            self.model, self.X, self.y, self.truth = (
                getattr(sparsebench, estimator)(),
                data["X"],
                data["y"],
                data["coef"],
            )
            self.time_fit()

    def fit(self):
        return clone(self.model).partial_fit(self.X, self.y)
