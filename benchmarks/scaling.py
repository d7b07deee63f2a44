"""The scaling claim: iterations and seconds to the minimax error, for both schedules, as n grows."""

from itertools import product

import sparsebench  # asv would take an imported `time_to_target` for a benchmark

from .common import tracking


class ToTarget:
    version = "1"
    timeout = 300
    param_names = ["solver", "n_samples"]
    params = [["hadamard-constant", "hadamard-increasing", "lasso", "sklearn-lasso"], [250, 1000, 4000]]

    def setup_cache(self):
        problems = {
            n: sparsebench.make_problem(n, 200, 5, design="rademacher", signal="spike", amplitude=16)
            for n in self.params[1]
        }
        return {
            (solver, n): tuple(sparsebench.time_to_target(problems[n], solver)) for solver, n in product(*self.params)
        }

    def track_n_iter(self, hits, solver, n_samples):
        n_iter, _ = hits[solver, n_samples]
        return tracking.finite(n_iter)

    def track_seconds(self, hits, solver, n_samples):
        _, seconds = hits[solver, n_samples]
        return tracking.finite(seconds)

    track_n_iter.unit = "iterations"
    track_seconds.unit = "seconds"
