"""The most accurate estimator: exponential weights over supports, under a prior that is learnt from the data."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from sparsebench.common import Array, Matrix
from sparsebench.docstrings import inherit_docs
from sparsebench.engines.arrays import row_chunks
from sparsebench.engines.averaging.spike_slab import Posterior, sample_posterior
from sparsebench.engines.covariates import independent_columns
from sparsebench.engines.descent.flow_cv import cross_validate_flow
from sparsebench.engines.progress import reporting
from sparsebench.engines.threads import own_threads
from sparsebench.estimators.base import LinearRegressor
from sparsebench.estimators.unpenalized import Adjusted, adjust_for_covariates


@inherit_docs()
class SpikeSlabRegressor(LinearRegressor):
    """The posterior mean under a spike-and-slab prior, with each feature's probability of having an effect.

    Each standardised column has no effect, or one from the slab. The share that have one, their size, how alike
    their sizes are, and the noise are all learnt. So it is near least squares on the true support where that is
    clear, and near ridge regression where the signal is dense. A Markov chain starts from the flow of
    `HadamardGDCV`, and runs until its means are precise. The rows are taken to be independent.

    Parameters
    ----------
    unpenalized : indices, names or a boolean mask, default=None
        Columns that are always fitted, under a flat prior, such as age and sex. Names need a DataFrame.
    tol : float, default=0.1
        The Monte Carlo error of `coef_` that is allowed, over its posterior standard deviation, both as root mean
        squares. It adds about `tol**2` to the relative squared error. It also bounds the Monte Carlo error of the mean
        inclusion probability. Halving it takes four times the sweeps.
    max_iter : int, default=100_000
        The sweeps after which it gives up with a warning. It always takes 480, and finishes the batch that it is in.
        The first quarter of the chain is dropped.
    random_state : int, RandomState or None, default=0
        Seeds the chain.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The posterior means. Most are small but not zero.
    coef_std_ : ndarray of shape (n_features,)
        The posterior standard deviations.
    inclusion_probability_ : ndarray of shape (n_features,)
        The probability that a feature has an effect. Features that can stand in for each other share theirs. On wide
        data one that is too unlikely for the chain to have tried it has 0 here, and in `coef_` and `coef_std_`.
    support_ : ndarray of shape (n_selected,)
        The indices of the features whose inclusion probability is over a half.
    coef_draws_ : sparse array of shape (n_draws, n_features)
        About a hundred draws from the posterior.
    noise_std_ : float
        The standard deviation of the noise, on a row of mean weight.
    n_iter_ : int
        The sweeps taken.

    References
    ----------
    T. J. Mitchell and J. J. Beauchamp, "Bayesian variable selection in linear regression", 1988.
    E. I. George and R. E. McCulloch, "Variable selection via Gibbs sampling", 1993.

    Examples
    --------
    >>> from sparsebench import make_problem
    >>> problem = make_problem(200, 2000, 5)
    >>> model = SpikeSlabRegressor().fit(problem.X, problem.y)
    >>> np.array_equal(model.support_, problem.support)
    True
    >>> mean, std = model.predict(problem.X[:3], return_std=True)
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        unpenalized: Any = None,
        tol: float = 0.1,
        max_iter: int = 100_000,
        random_state: Any = 0,
        verbose: bool | int = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.unpenalized = unpenalized
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to X of shape (n_samples, n_features) and y of shape (n_samples,)."""
        data = self._check(X, y, sample_weight)
        with reporting(type(self).__name__, self.verbose):
            adjusted = adjust_for_covariates(self, data)
            with own_threads():
                posterior = self._sample(adjusted)
        self._keep(posterior, adjusted)
        if posterior.error > self.tol:
            message = (
                f"After {self.n_iter_} sweeps the Monte Carlo error is {posterior.error:.2g}, over tol={self.tol}. "
                "The inclusion probabilities may be too sure. Raise max_iter."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def _sample(self, adjusted: Adjusted) -> Posterior:
        covariates = independent_columns(adjusted.design, adjusted.covariates, adjusted.baseline.rank)
        design = adjusted.design.without(np.setdiff1d(adjusted.covariates, covariates))
        flow = cross_validate_flow(design, adjusted.splits(None, None), True, covariates)
        start = np.zeros(design.n_features)
        start[flow.columns] = flow.choice.w
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        return sample_posterior(design, covariates, start, float(flow.choice.error), self.tol, self.max_iter, rng)

    def _keep(self, posterior: Posterior, adjusted: Adjusted) -> None:
        whole, baseline = adjusted.whole, np.zeros(adjusted.whole.n_features)
        baseline[adjusted.covariates] = adjusted.baseline.w
        self._set_model(whole, posterior.mean + baseline)
        self.coef_std_, self.inclusion_probability_ = posterior.deviation * whole.scale, posterior.inclusion
        self.inclusion_probability_[adjusted.covariates] = 1.0
        self.support_ = np.flatnonzero(self.inclusion_probability_ > 0.5)
        in_every_draw = sparse.kron(np.ones((posterior.draws.shape[0], 1)), sparse.csr_array(baseline[None]))
        self.coef_draws_ = sparse.csr_array((posterior.draws + in_every_draw) @ sparse.diags_array(whole.scale))
        self.noise_std_, self.n_iter_ = np.sqrt(posterior.noise), posterior.n_sweeps
        self._means = whole.means
        self._variance_at_means = posterior.noise * (1 + self.fit_intercept / adjusted.design.effective_rows)

    def predict(self, X: Matrix, return_std: bool = False) -> Any:
        """The predictions for X of shape (n_samples, n_features).

        With `return_std`, also the standard deviation of a new y about each, noise included. So 1.645 of them on
        either side make a 90% interval.
        """
        X = self._check_new(X)
        mean = self._predict(X)
        return (mean, np.sqrt(self._variance_at_means + self._variance_of_fit(X))) if return_std else mean

    def _variance_of_fit(self, X: Matrix) -> Array:
        used = np.unique(self.coef_draws_.indices)
        deviations = self.coef_draws_[:, used].toarray().T - self.coef_[used, None]
        at_means, variance = self._means[used] @ deviations, np.empty(X.shape[0])
        rows = X.tocsr() if sparse.issparse(X) else X
        for part in row_chunks(variance.size, max(deviations.shape)):
            variance[part] = np.mean((rows[part][:, used] @ deviations - at_means) ** 2, axis=1)
        return variance
