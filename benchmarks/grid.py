"""The headline solvers, scikit-learn's among them, by design and number of rows."""

from .common import prepared, tracking


class Headline(tracking.Fit):
    param_names = ["solver", "design", "n_samples"]
    params = [
        # Spelt out, because asv finds parameters by position and every commit must see the same list.
        [
            "hadamard-cv",
            "hadamard-increasing",
            "hadamard-constant",
            "lasso",
            "lasso-cv",
            "sklearn-lasso",
            "sklearn-lasso-cv",
            "spike-slab",
        ],
        ["gaussian", "toeplitz", "equicorrelated"],
        [100, 200],
    ]
    repeat = (1, 10, 0.2)

    def setup(self, solver, design, n_samples):
        self.model, self.X, self.y, self.truth = prepared(solver, n_samples, 1000, 5, design)

    def peakmem_fit(self, *params):
        self.model.fit(self.X, self.y)


class Outcomes(tracking.Fit):
    param_names = ["solver", "design"]
    params = [
        [
            "logistic-cv",
            "logistic",
            "sklearn-logistic-cv",
            "sklearn-ridge-logistic",
            "poisson-cv",
            "poisson",
            "sklearn-ridge-poisson",
        ],
        ["gaussian", "toeplitz"],
    ]
    repeat = (1, 10, 0.2)

    def setup(self, solver, design):
        self.model, self.X, self.y, self.truth = prepared(solver, 200, 500, 5, design)
