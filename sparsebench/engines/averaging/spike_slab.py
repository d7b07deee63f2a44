"""The spike-and-slab chain: rounds of sweeps on random subsets of the columns, until its means are precise."""

from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse

from sparsebench.common import Array, Matrix
from sparsebench.engines.averaging.subsets import Subsets
from sparsebench.engines.design import Design
from sparsebench.engines.progress import report
from sparsebench.engines.working_set import WorkingSet
from sparsebench.kernels.averaging.slab import COVARIATE, NEGATIVE, POSITIVE, SPIKE, Parameters, Setting
from sparsebench.kernels.averaging.spike_slab import Sums, run_sweeps

_SWEEPS_A_ROUND, _DRAWS_A_ROUND = 20, 4
_FIRST_ROUNDS, _LEAST_BATCHES = 3, 8  # at twice as many batches they are joined in pairs, so memory stays bounded
_LEAST_LOSS = 1e-13  # of y's variance: the rounding of a loss that comes from a Gram matrix


class Posterior(NamedTuple):
    """In the design's units."""

    mean: Array
    deviation: Array
    inclusion: Array
    draws: Matrix  # a sparse row each
    noise: float  # its variance
    n_sweeps: int
    error: float  # of Monte Carlo, as `tol` bounds it


class Batch(NamedTuple):
    """A stretch of the chain."""

    means: Array  # the fields of `Sums`, a row each
    draws: list[tuple[Array, Array]]  # the columns that have an effect, and their coefficients
    noise: float

    def joined(self, later: "Batch") -> "Batch":
        """With one of the same length."""
        return Batch((self.means + later.means) / 2, (self.draws + later.draws)[::2], (self.noise + later.noise) / 2)


def informative_rows(design: Design, w: Array) -> float:
    """The equally weighted rows that would give as precise a coefficient, by the sandwich formula at w's residuals.

    That is every row if the weights are precisions, and Kish's number if they are unrelated to the noise. Copies of a
    row count as one.
    """
    support = WorkingSet(design)
    support.add(np.flatnonzero(w))
    residual = design.target - support.fitted(w[support.columns])
    squares = np.bincount(design.ranks, residual**2) + (_LEAST_LOSS * design.null or 1.0)
    sandwich = squares.sum() / (squares @ np.bincount(design.ranks, design.root**2))
    return float(min(max(sandwich, design.effective_rows), design.n_samples))


def _setting(design: Design, n_covariates: int, w: Array) -> Setting:
    n_rows, n_candidates = informative_rows(design, w), int(np.count_nonzero(design.scale)) - n_covariates
    freedom = max(n_rows - design.fit_intercept, n_covariates + 1.0)
    return Setting(n_rows, freedom, max(n_candidates, 1), _LEAST_LOSS * design.null)


class Chain:
    """It starts from w, and from this variance of the noise. The columns `covariates` must be independent."""

    def __init__(self, design: Design, covariates: Array, w: Array, noise: float, rng: Generator) -> None:
        self.setting = setting = _setting(design, covariates.size, w)
        self.w, self.labels = w.copy(), np.select([w < 0, w > 0], [NEGATIVE, POSITIVE], SPIKE)
        self.labels[covariates] = COVARIATE
        effects, noise = w[self.labels < SPIKE], max(noise, setting.least_loss)
        size = np.sqrt((effects @ effects + noise / setting.n_rows) / max(effects.size, 1))
        self.parameters = Parameters((effects.size + 1) / (setting.n_candidates + 2), size, 0.0, noise)
        self.subsets, self.n_sweeps, self._rng = Subsets(design), 0, rng

    def adapt(self, inclusion: Array) -> None:
        """Fit the subsets to these inclusion probabilities, and to where the chain is."""
        self.subsets.adapt(self.w, inclusion, self.parameters, self.setting)

    def run(self, n_rounds: int) -> Batch:
        """Batches of any length keep the same number of draws."""
        total, kept, noise = np.zeros((len(Sums._fields), self.w.size)), [], 0.0
        for number in range(n_rounds):
            columns, sums, draws, mean_noise = self._round()
            total[:, columns] += sums
            noise += mean_noise / n_rounds
            if number * _FIRST_ROUNDS % n_rounds < _FIRST_ROUNDS:
                kept += [(columns[draw != 0], draw[draw != 0]) for draw in draws]
            report(f"{self.n_sweeps} sweeps, with {np.count_nonzero(draws[-1])} effects in the last")
        return Batch(total / (n_rounds * _SWEEPS_A_ROUND), kept, noise)

    def _round(self) -> tuple[Array, Array, Array, float]:
        gathered = self.subsets.draw(self.labels != SPIKE, self._rng)
        columns = gathered.working_set.columns
        labels, w = self.labels[columns], self.w[columns]
        sums, draws = np.zeros((len(Sums._fields), w.size)), np.empty((_DRAWS_A_ROUND, w.size))
        self.parameters, noise = run_sweeps(
            *(gathered.view(w), gathered.subset, self.setting, self.parameters, labels, w),
            *(Sums(*sums), draws, self.n_sweeps + 1, _SWEEPS_A_ROUND, self._rng),
        )
        self.labels[columns], self.w[columns] = labels, w
        self.n_sweeps += _SWEEPS_A_ROUND
        return columns, sums, draws, noise


def sample_posterior(
    design: Design, covariates: Array, start: Array, noise: float, tol: float, max_sweeps: int, rng: Generator
) -> Posterior:
    """Run a `Chain` until the Monte Carlo error is at most `tol`, or to the end of the batch that has `max_sweeps`.

    The first quarter is dropped. A chain that still drifts has batches that disagree, and so runs on.
    """
    if not (design.null and design.scale.any()):
        return _without_effects(design, covariates)
    chain, n_rounds = Chain(design, covariates, start, noise, rng), _FIRST_ROUNDS
    chain.adapt(np.where(start != 0, 1.0, 0.0))
    batches: list[Batch] = []
    while True:
        batches.append(chain.run(n_rounds))
        if len(batches) == 2 * _LEAST_BATCHES:
            batches, n_rounds = list(map(Batch.joined, batches[::2], batches[1::2])), 2 * n_rounds
        kept = batches[len(batches) // 4 :]
        if len(batches) >= _LEAST_BATCHES:
            error = _error(kept, chain.setting.n_candidates)
            if error <= tol or chain.n_sweeps >= max_sweeps:
                return _summary(kept, chain.n_sweeps, error)
        if len(batches).bit_count() == 1:  # each time the chain has doubled in length
            chain.adapt(_mean(kept).inclusion)


def _without_effects(design: Design, covariates: Array) -> Posterior:
    zeros = np.zeros(design.n_features)
    setting = _setting(design, covariates.size, zeros)
    inclusion = np.isin(np.arange(zeros.size), covariates).astype(float)
    noise = design.null * setting.n_rows / setting.freedom
    return Posterior(zeros, zeros, inclusion, sparse.csr_array((1, zeros.size)), noise, 0, 0.0)


def _mean(batches: list[Batch]) -> Sums:
    return Sums(*reduce(np.add, (batch.means for batch in batches)) / len(batches))


def _variance(means: Sums) -> Array:
    return np.maximum(means.square - means.mean**2, 0.0)


def _error(batches: list[Batch], n_candidates: int) -> float:
    """The greater of two standard errors, by the method of batch means.

    One is the coefficients', over their posterior standard deviation. The other is that of the share of columns
    that have an effect. Many weak effects make it drift slowly, which moves every probability and hardly any mean.
    """
    whole, each = _mean(batches), [Sums(*batch.means) for batch in batches]
    scatter = sum(np.sum((means.mean - whole.mean) ** 2) for means in each) / (len(each) - 1)
    of_coefficients = np.sqrt(scatter / _variance(whole).sum()) if scatter else 0.0
    of_share = np.std([means.inclusion.sum() / n_candidates for means in each], ddof=1)
    return float(max(of_coefficients, of_share) / np.sqrt(len(each)))


def _summary(batches: list[Batch], n_sweeps: int, error: float) -> Posterior:
    whole, noise = _mean(batches), float(np.mean([batch.noise for batch in batches]))
    columns, values = zip(*(draw for batch in batches for draw in batch.draws), strict=True)
    starts = np.cumsum([0, *map(len, columns)])
    draws = sparse.csr_array((np.concatenate(values), np.concatenate(columns), starts), (len(columns), whole.mean.size))
    inclusion = np.minimum(whole.inclusion, 1.0)  # but for rounding, it is already
    return Posterior(whole.mean, np.sqrt(_variance(whole)), inclusion, draws, noise, n_sweeps, error)
