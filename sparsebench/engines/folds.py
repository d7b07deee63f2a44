"""Making folds, and the one loop over them.

The default folds and holdouts do not depend on the order of the rows, and keep copies and groups whole.
"""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array, check_consistent_length, check_random_state

from sparsebench.common import Array, Split
from sparsebench.engines.design import Design
from sparsebench.engines.progress import report

N_FOLDS = 5
Fold = TypeVar("Fold")
Result = TypeVar("Result")


def over_folds(fit: Callable[[Fold], Result], folds: Sequence[Fold], threads: int = 1) -> list[Result]:
    """`fit(fold)` for each fold. On one thread, each starts when the last has finished."""

    def collect(results: Iterable[Result]) -> list[Result]:
        finished = []
        for result in results:
            finished.append(result)
            report(f"{len(finished)} of {len(folds)} folds fitted")
        return finished

    if threads == 1:
        return collect(map(fit, folds))
    with ThreadPoolExecutor(threads) as pool:
        context = copy_context()  # so that each thread reports as this one does
        return collect(pool.map(lambda fold: context.copy().run(fit, fold), folds))


def canonical_order(design: Design) -> Array:
    """The rows of positive weight, in an order that depends on their content alone."""
    return design.rows[np.argsort(design.ranks, kind="stable")]


def dealt_folds(design: Design, n_folds: int = N_FOLDS, groups: ArrayLike | None = None) -> list[Split]:
    """Folds that are dealt like cards, in the order of y, so that each spans its whole range.

    With fewer distinct rows or groups than folds, each is a fold.
    """
    units = _units(design, groups)
    fold = units % n_folds
    return [_split(design, fold == k) for k in range(min(n_folds, units.max() + 1))]


def random_holdout(design: Design, fraction: float, random_state: Any, groups: ArrayLike | None = None) -> Split:
    """A split that holds out about `fraction` of the distinct rows or groups: one at random from each run of them
    in the order of y."""
    units = _units(design, groups)
    n_units = units.max() + 1
    n_held = min(int(np.ceil(fraction * n_units)), n_units - 1)
    edges = np.arange(n_held + 1) * n_units // max(n_held, 1)
    held = np.zeros(n_units, bool)
    held[check_random_state(random_state).randint(edges[:-1], edges[1:])] = True
    return _split(design, held[units])


def _split(design: Design, held_out: Array) -> Split:
    """A lone distinct row has nothing to be held out from, and stands on both sides."""
    if held_out.all() or not held_out.any():
        return design.rows, design.rows
    return design.rows[~held_out], design.rows[held_out]


def _units(design: Design, groups: ArrayLike | None) -> Array:
    """For each of `design.rows`, the place of its distinct row, or of its group by their mean rank."""
    if groups is None:
        return design.ranks
    labels = check_array(groups, input_name="groups", ensure_2d=False, dtype=None)
    check_consistent_length(labels, design.y)
    group = np.unique(labels.ravel()[design.rows], return_inverse=True)[1]
    if not group.any():
        raise ValueError("groups holds a single group, so none can be held out. Give at least two.")
    mean_rank = np.bincount(group, design.ranks) / np.bincount(group)
    return np.argsort(np.argsort(mean_rank, kind="stable"))[group]
