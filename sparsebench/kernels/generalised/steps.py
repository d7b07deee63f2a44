"""The checks around a proximal Newton step. On small data, NumPy's overhead for them would outweigh the step."""

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.generalised.losses import Rows, dual_excess
from sparsebench.kernels.jit import kernel
from sparsebench.kernels.penalised.objective import Objective, penalty_gap, penalty_value

# No dual point allows an unpenalised column any correlation. So the gap counts what is left of it as a slope that
# could go on for this change in eta, at one standard deviation of the column.
_FURTHEST = 100.0
_ROUNDING = 1e-13  # of the objective; a step may raise it by so much


@kernel
def gap_and_value(
    objective: Objective, w: Array, c: Array, loss: float, rows: Rows, root: Array
) -> tuple[float, float]:
    """The duality gap and the objective at w, which has this loss, these rows and the correlations c."""
    penalised, slopes = np.empty(w.size), 0.0
    for j in range(w.size):
        penalised[j] = c[j]
        if objective.alpha * (objective.l1[j] + objective.l2[j]) == 0.0:
            penalised[j] = 0.0
            slopes += abs(c[j]) / np.sqrt(objective.norms[j])
    gap, scale = penalty_gap(objective, w, penalised)
    return gap + dual_excess(rows, root, scale) + _FURTHEST * slopes, loss + penalty_value(objective, w)


@kernel
def covers_violators(objective: Objective, w: Array, c: Array, places: Array) -> bool:
    """Whether the increasing `places` include every coefficient that is not zero, or should not be."""
    passed = 0
    for j in range(w.size):
        if passed < places.size and places[passed] == j:
            passed += 1
        elif w[j] != 0.0 or abs(c[j]) > objective.alpha * objective.l1[j]:
            return False
    return True


@kernel
def descends(objective: Objective, trial: Array, trial_loss: float, w: Array, value: float) -> bool:
    """Whether the trial differs from w, and its objective is no higher than w's `value`."""
    differs = False
    for j in range(w.size):
        differs |= trial[j] != w[j]
    return differs and trial_loss + penalty_value(objective, trial) <= value * (1 + _ROUNDING)
