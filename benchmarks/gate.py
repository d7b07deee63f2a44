"""What `sparsebench check` runs: every one of our estimators, each on one problem."""

import sparsebench
from sparsebench import SOLVERS

from .common import _Gated, prepared, stored


class Solver(_Gated):
    param_names = ["solver"]
    params = [[name for name, solver in SOLVERS.items() if solver.ours]]

    def setup(self, solver):
        self.model, self.X, self.y, self.truth = prepared(solver, 300, 2000, 10, "toeplitz")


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
