"""A run that ends before any coefficient has risen, without a pass over X at each step.

In such a run no coefficient is negligible beside the largest, so no small set of columns stands for all. But together
they are negligible beside y: the residual stays what it was, and each grows by its own correlation with y. One row,
the projection of the problem on y, has those same correlations.
"""

import numpy as np
from scipy.special import exprel

from sparsebench.engines.arrays import read_only
from sparsebench.engines.descent.loop import Outcome, Plan, run_descent, target_correlations, with_least_loss
from sparsebench.engines.design import Design
from sparsebench.kernels.gradients import DenseLoss


def dormant_error(train: Design, plan: Plan, time: float) -> float:
    """A bound on the relative error of any coefficient from `descend_dormant`, up to this time.

    By `Plan`'s bound, coefficient j is under `origin * exp(growth * |z_j| * time)`, to first order in the result.
    The integral of their sum bounds what the fit takes from any column's exponent, by the Cauchy-Schwarz inequality.
    """
    with np.errstate(over="ignore"):
        integral = plan.origin * time * exprel(plan.growth * np.abs(train.z) * time).sum()
        return float(plan.growth * train.norms.max() * integral)


def descend_dormant(train: Design, holdout: Design | None, plan: Plan) -> Outcome:
    """The descent on every coordinate, at the cost of one row."""
    losses = [_projected_loss(design) for design in (train, holdout) if design]
    return run_descent(losses[0], losses[-1], train.z, with_least_loss(plan, train), train.n_features)


def _projected_loss(design: Design) -> DenseLoss:
    """The square of the residual's part along the target. At zero it has the loss's value and gradient."""
    z = target_correlations(design)
    length = np.sqrt(design.null)
    row = z / length if length else z
    return DenseLoss(read_only(row[None]), np.array([length]), 1.0, np.empty((2, z.size)))
