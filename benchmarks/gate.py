"""What `sparsebench check` runs: every one of our named solvers, on one problem."""

from sparsebench import SOLVERS

from .common import _Gated, prepared


class Solver(_Gated):
    param_names = ["solver"]
    params = [[name for name, solver in SOLVERS.items() if solver.ours]]

    def setup(self, solver):
        self.model, self.X, self.y, self.truth = prepared(solver, 300, 2000, 10, "toeplitz")
