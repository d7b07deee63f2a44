"""The random subsets of columns on which the spike-and-slab chain runs, a round each.

A subset holds every column that has an effect, and each other column j with the chance `rate[j]`. Given the subset,
the posterior is the usual one on its columns, with j's prior odds divided by `rate[j]`. So the chain is exact
whatever the rates, and they decide only how fast it mixes.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from sparsebench.common import Array
from sparsebench.engines.design import Design
from sparsebench.engines.working_set import WorkingSet, gram_limit
from sparsebench.kernels.averaging.slab import Parameters, Setting
from sparsebench.kernels.averaging.spike_slab import Subset, chances_to_join
from sparsebench.kernels.coordinates import GramView

_RIVALS = 8  # a column's rate over its inclusion probability; the noise of drawing subsets falls in proportion
_AT_RANDOM = 32  # columns in a subset, however unlikely
_ROUNDS_A_GRAM = 4  # from one in this many columns, one Gram matrix of all is cheaper than a new one in each round
_WHOLE_CORE, _PART_CORE = 1000, 256  # a subset up to the first size is all core; a larger one has a core of the second
_GROUPS = 7  # of effects, that are left out in turn; with the whole residual they fill the batches of one pass


class Gathered(NamedTuple):
    """A subset, ready for the kernel."""

    working_set: WorkingSet
    subset: Subset

    def view(self, w: Array) -> Any:
        """The cheapest for a sweep."""
        return _view(self.working_set, self.subset.gram, self.subset.z, w)


def _view(working_set: WorkingSet, gram: Array, z: Array, w: Array) -> Any:
    if len(gram) < w.size or working_set.design.is_sparse:
        return working_set.view(w)
    used = np.flatnonzero(w)
    return GramView(z - w[used] @ gram[used], gram, z, working_set.design.null)


class Subsets:
    """Draws subsets of the columns that vary, at rates that it learns."""

    def __init__(self, design: Design) -> None:
        self._design, self._usable = design, np.flatnonzero(design.scale)
        self._expected_inclusion = np.zeros(design.n_features)  # a guess at each column's probability, erring high
        self._rates = np.ones(self._usable.size)
        self._everything: Gathered | None = None

    def adapt(self, w: Array, inclusion: Array, parameters: Parameters, setting: Setting) -> None:
        """Learn from the inclusion probabilities so far, and from one pass over X at the coefficients w."""
        if self._usable.size <= _ROUNDS_A_GRAM * _AT_RANDOM:
            return
        smoothed = (self._expected_inclusion + self._chances(w, parameters, setting)) / 2
        self._expected_inclusion = np.maximum(inclusion, smoothed)
        rates = np.minimum(_RIVALS * self._expected_inclusion[self._usable] + _AT_RANDOM / self._usable.size, 1.0)
        self._rates = rates if _ROUNDS_A_GRAM * rates.sum() < rates.size else np.ones(rates.size)

    def _chances(self, w: Array, parameters: Parameters, setting: Setting) -> Array:
        """Each column's chance to join as things are, or in the place of a group of effects of like size."""
        members, held = np.flatnonzero(w), WorkingSet(self._design)
        held.add(members)
        groups = np.array_split(np.argsort(np.abs(w[members])), _GROUPS)
        models = np.tile(w[members], (_GROUPS + 1, 1))
        for model, group in zip(models[1:], groups, strict=True):
            model[group] = 0.0
        residuals = self._design.target - held.fitted(models)
        losses, products = np.sum(residuals**2, axis=1), self._design.correlate(residuals)
        chances = chances_to_join(products[0], parameters, setting)
        for group, loss, without in zip(groups, losses[1:], products[1:], strict=True):
            if group.size:
                noisier = parameters._replace(noise=parameters.noise + max(loss - losses[0], 0.0))
                rivals = chances_to_join(without, noisier, setting) * (w == 0)
                chances = np.maximum(chances, rivals * group.size / max(rivals.sum(), group.size))  # one for a place
        return chances

    def draw(self, is_member: Array, rng: Generator) -> Gathered:
        """A subset that holds the members."""
        usable, rates = self._usable, self._rates
        if rates.min() == 1:
            self._everything = self._everything or self._gather(usable, rates, self._whole_core_of_all())
            return self._everything
        self._everything = None
        taken = is_member[usable] | (rng.random(usable.size) < rates)
        return self._gather(usable[taken], rates[taken], _WHOLE_CORE)

    def _whole_core_of_all(self) -> int:
        """This Gram matrix lasts. A sweep through it is the cheaper wherever it is smaller than X."""
        design = self._design
        is_smaller = not design.is_sparse and 8 * design.n_features**2 < design.X.nbytes
        return design.n_features if is_smaller else gram_limit(design)

    def _gather(self, columns: Array, rates: Array, whole_core: int) -> Gathered:
        design = self._design
        working_set = core = WorkingSet(design)
        if columns.size > whole_core:
            expected = self._expected_inclusion[columns].astype(np.float32)  # so that rounding error breaks no tie
            first = np.argsort(-expected, kind="stable")
            columns, rates, core = columns[first], rates[first], WorkingSet(design)
            core.add(columns[:_PART_CORE])
        working_set.add(columns)
        gram, z = core.gram(), working_set.correlate(design.target)
        squares = gram**2
        swap_weight = np.einsum("ij,ij->i", squares, squares) - squares.diagonal() ** 2
        origin = _view(working_set, gram, z, np.zeros(z.size)).state
        return Gathered(working_set, Subset(z, design.null, origin, 1 / rates, gram, swap_weight))
