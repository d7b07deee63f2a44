"""The questions that decide whether the flows have gone far enough."""

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.descent.flow import RESOLUTION, Candidates
from sparsebench.engines.descent.flow_folds import square_of
from sparsebench.engines.descent.fold_flows import FoldFlows
from sparsebench.engines.descent.selection import SIGNIFICANT, Choice, evidence
from sparsebench.engines.design import Design


def shrinkage_wins(mse: Candidates, design: Design) -> bool:
    """Whether the best average has a significantly lower held-out error than the best least-squares fit."""
    iterates, averages, refits = (family.mean(axis=1).min() for family in mse)
    return bool(evidence(min(iterates, refits), averages, design) > SIGNIFICANT)


def folds_agree(flows: FoldFlows, choice: Choice) -> bool:
    """Whether the choice is a least-squares fit, and most folds have the same support for it."""
    if choice.fits is None:
        return False
    supports = [set(fold.own[w != 0]) for fold, w in zip(flows.folds, choice.fits, strict=True)]
    return supports.count(supports[-1]) > len(supports) / 2


def is_sparse(flows: FoldFlows, choice: Choice, candidates: list[Candidates], most: int) -> bool:
    """Whether the choice is a least-squares fit on at most `most` columns that the rest of the flow does not help.

    Many small effects can each be lost in the noise, and yet predict together. Then a step towards the last
    iterate lowers the held-out error significantly.
    """
    if choice.fits is None or not 0 < np.count_nonzero(choice.w) <= most:
        return False
    lines = [np.array([w, own.iterates[-1]]) for w, own in zip(choice.fits, candidates, strict=True)]
    products = [fold.residual_products(line) for fold, line in zip(flows.validated, lines, strict=False)]
    (start, cross), (_, end) = np.mean(products, axis=0)
    curvature = start - 2 * cross + end + RESOLUTION * flows.design.null
    gain = max(start - cross, 0.0) ** 2 / curvature if curvature > 0 else 0.0
    return bool(evidence(max(start, 0.0), max(start - gain, 0.0), flows.design) <= SIGNIFICANT)


def leaves_only_noise(flows: FoldFlows, w: Array) -> bool:
    """Whether no column correlates with the residual more than the best of as many useless ones would."""
    if flows.has_every_column():
        return True
    design, fold, used = flows.design, flows.all_rows, np.flatnonzero(w)
    residual = design.target - flows.shared.fitted(fold.on_shared_columns(w))
    # Only the part of a column that the support does not explain can correlate. If the columns are nearly
    # collinear, that part is small, and so is the correlation of a useful one.
    overlap = fold.gram[used][:, w == 0]
    explained = np.sum(overlap * np.linalg.solve(square_of(fold.gram, used), overlap), axis=0)
    unexplained = np.max(fold.gram.diagonal()[w == 0] - explained, initial=0)
    variance = unexplained * (residual @ residual) / max(design.n_samples - 1 - fold.covariate_rank - used.size, 1)
    by_chance = (2 * np.log(np.count_nonzero(design.scale)) + SIGNIFICANT) * variance
    return bool(np.abs(design.correlate(residual[None])).max() ** 2 <= by_chance + flows.negligible**2)
