"""Turning the flow's candidates and their held-out errors into one model.

Evidence is on the scale of minus twice a log likelihood: n times the logarithm of a ratio of mean squared errors.
"""

from typing import Any, NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.descent.aggregation import aggregate
from sparsebench.engines.descent.flow import RESOLUTION, Candidates
from sparsebench.engines.descent.flow_folds import Fold
from sparsebench.engines.design import Design
from sparsebench.engines.supports import log_n_supports
from sparsebench.engines.working_set import largest

SIGNIFICANT = 3.84  # evidence that chance exceeds one time in twenty: a chi-square with one degree of freedom
_SHORTLIST = 64  # candidates that may share the weight. It bounds the cost; twice as many gain nothing
_LEAST_WEIGHT = 0.01  # of the largest; a lighter candidate would add its columns to a blend and nothing else


class Choice(NamedTuple):
    """A model on the own columns of the fold of all rows."""

    w: Array
    error: float  # the least held-out error of any candidate
    fits: list[Array] | None  # if it is least squares on its support, the same candidate in each fold


def evidence(error: Any, other: Any, design: Design) -> Any:
    """The evidence against a mean squared error, beside another."""
    floor = RESOLUTION * design.null + np.finfo(float).tiny
    return design.n_samples * np.log((error + floor) / (other + floor))


def turn_of(errors: Array, design: Design) -> int | None:
    """The time from which the held-out error stays significantly over its least, if there is one.

    Under unequal weights the error is only as precise as that of fewer rows, and may rise by chance before it falls.
    """
    rises = evidence(errors, errors.min(), design) * design.effective_rows / design.n_samples
    last_level = np.flatnonzero(rises <= SIGNIFICANT)[-1]
    return int(last_level) + 1 if last_level + 1 < errors.size else None


def description_length(loss: Array, size: Array, design: Design, n_covariates: int = 0) -> Array:
    """The evidence from all rows against least-squares fits with this training loss and this many columns.

    It is the marginal likelihood under Zellner's prior with its scale estimated (gMDL; Hansen and Yu, 2001), plus
    the cost of naming the columns. The intercept and the covariates alone have 0; `size` does not count them.
    """
    n, d = max(design.n_samples - n_covariates, 1), int(np.count_nonzero(design.scale)) - n_covariates
    unexplained = np.clip(loss / design.null, RESOLUTION, 1)
    f_ratio = np.maximum((1 / unexplained - 1) * np.maximum(n - 1 - size, 1) / np.maximum(size, 1), 1)
    likelihood = size * np.log(f_ratio) + (n - 1) * np.log(unexplained + (1 - unexplained) / f_ratio)
    return likelihood + 2 * log_n_supports(d, size)


def choose(folds: list[Fold], traces: list[Candidates], mse: Candidates, independent: bool) -> Choice:
    """The last fold and trace are those of all rows.

    Evidence from all rows takes them to be `independent`. If they may not be, it must not overrule the folds, so the
    averages are then judged by their held-out errors alone.
    """
    design = folds[0].shared.design
    error, empty = np.vstack(mse).mean(axis=1), 2 * len(mse.iterates)

    def as_it_is(candidate: int) -> Choice:
        fits = [trace.rows(np.array([candidate]))[0] for trace in traces]
        return Choice(fits[-1], error.min(), fits)

    if not any(family.any() for family in traces[-1]):
        return as_it_is(empty)
    least_squares = np.repeat([True, False, True], [len(family) for family in mse])
    prior_cost = _prior_cost(folds[-1], traces[-1])
    if not independent:
        prior_cost[~least_squares] = 0.0
    score = evidence(error, error.min(), design) + prior_cost
    if score[empty] - score.min() < SIGNIFICANT:
        return as_it_is(empty)

    score[_repeats(traces)] = np.inf
    shortlist = largest(1 / (1 + score - score.min()), _SHORTLIST)
    pairs = zip(folds[:-1], traces, strict=False)
    products = np.mean([fold.residual_products(trace.rows(shortlist)) for fold, trace in pairs], axis=0)
    variance = error[shortlist].min() + RESOLUTION * design.null
    weights = aggregate(products * design.n_samples / variance, prior_cost[shortlist])

    members, fit_weights = traces[-1].rows(shortlist), np.where(least_squares[shortlist], weights, 0.0)
    heaviest = int(largest(fit_weights, 1, above=-1)[0])
    same_support = np.all((members != 0) == (members[heaviest] != 0), axis=1)
    if fit_weights[same_support].sum() > 0.5:
        return as_it_is(shortlist[heaviest])
    weights[weights < _LEAST_WEIGHT * weights.max()] = 0.0
    return Choice(weights @ members / weights.sum(), error.min(), None)


def _prior_cost(all_rows: Fold, trace: Candidates) -> Array:
    """The evidence from all rows against each candidate, beside the least-squares fit that describes them best.

    The folds alone would miss a strong column that is rare, since its rows are either in training or held out.
    An average is shrunk, so it does not pay for naming its columns: it is judged by generalised cross-validation.
    """
    design, z, n_covariates = all_rows.shared.design, all_rows.z, all_rows.covariate_rank
    iterates, refits = (
        description_length(design.null - fits @ z, np.count_nonzero(fits, axis=1), design, n_covariates)
        for fits in (trace.iterates, trace.refits)
    )
    loss = design.null - np.einsum("ij,ij->i", trace.averages, 2 * z - trace.averages @ all_rows.gram)
    n_free = max(design.n_samples - n_covariates, 1)
    spare = np.maximum(n_free - np.count_nonzero(trace.iterates, axis=1), 1) / n_free
    averages = evidence(np.maximum(loss, 0.0) / spare**2, design.null, design)
    return np.maximum(np.concatenate([iterates, averages, refits]) - min(iterates.min(), refits.min()), 0.0)


def _repeats(traces: list[Candidates]) -> Array:
    """The candidates that would only count others again: iterates on a plateau, and the averages after the last
    jump, which lie between that time's average and iterate."""
    jumped = np.any([np.diff(np.sign(trace.iterates), axis=0, prepend=0).any(axis=1) for trace in traces], axis=0)
    last_jump = np.flatnonzero(jumped).max(initial=0)
    return np.append(np.flatnonzero(~jumped), np.arange(jumped.size + last_jump + 1, 2 * jumped.size))
