"""Q-aggregation (Dai, Rigollet and Zhang, 2012): weights for blending models, from their held-out residuals."""

import numpy as np

from sparsebench.common import Array

_MAX_STEPS = 100  # Newton's method takes under ten, unless rounding has spoilt the products


def aggregate(products: Array, prior_cost: Array) -> Array:
    """The weights that minimise the mean of the blend's loss and the weighted loss of its members, plus their
    divergence from a prior.

    `products` holds the inner products of the members' residuals over the noise variance, and `prior_cost` is
    minus twice the logarithm of the prior. Losses are then on the scale of minus twice a log likelihood. Members that
    predict alike get exponential weights; unlike ones share the weight if their errors cancel.
    """
    products = (products - products.diagonal().min()) / 2  # the weights sum to 1, so the shift changes nothing
    cost = (products.diagonal() + prior_cost) / 2

    def at(logits: Array) -> tuple[Array, Array, float]:
        logits = logits - logits.max()
        logits -= np.log(np.exp(logits).sum())
        weights = np.exp(logits)
        return logits, weights, weights @ (cost + products @ weights / 2 + logits)

    logits, weights, objective = at(-cost - products.diagonal() / 2)
    for _ in range(_MAX_STEPS):  # at the optimum, the logits are minus the gradient of the losses
        slope = products @ weights
        jacobian = np.eye(cost.size) + (products - slope[:, None]) * weights
        step = np.linalg.solve(jacobian, logits + cost + slope)
        while (trial := at(logits - step))[2] > objective + 1e-12 * (1 + abs(objective)):
            step /= 2
        moved = np.abs(trial[1] - weights).max()
        logits, weights, objective = trial
        if moved < 1e-8:
            break
    return weights
