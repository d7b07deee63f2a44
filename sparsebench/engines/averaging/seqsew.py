"""The mean under SeqSEW's posterior: by quadrature in one or two dimensions, and otherwise by sampling."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from sparsebench.common import Array
from sparsebench.engines.progress import report
from sparsebench.kernels.averaging.seqsew import add_losses, metropolis_sweeps

_COARSE = np.linspace(0, 1, 60)  # of the way, on a log scale, from the prior's scale to the far end
_FINE = np.linspace(-5, 5, 41)  # widths of the likelihood, whose log is -25 at the ends
_FAR = 20  # times the slope at which a typical entry is clipped; beyond it the loss hardly changes
_ROWS_AT_ONCE = 2000  # scored on the grid, so that they stay in cache and Ctrl-C gets a chance
_KEPT_NUMBERS = 2e5  # in the points of a walk, which bounds their memory and the cost of a prediction


class Target(NamedTuple):
    """A density in proportion to `prod((1 + |u| / scale)^-4) * exp(-eta * |y - clip(u @ XT)|^2)`."""

    XT: Array
    y: Array
    clips: Array  # one for each row, and one for the next
    eta: float
    scale: float

    def clipped_slopes(self) -> Array:
        """For each column, the slope at which a typical entry is clipped, or the prior's scale if that is more."""
        return np.maximum(self.clips[-1] / np.sqrt(np.mean(self.XT**2, axis=1)), self.scale)


class Draws(NamedTuple):
    """Weighted points that stand for a target."""

    points: Array
    weights: Array


class Grid(NamedTuple):
    """Points, the log prior mass of each one's cell, and their losses on the first `rows` rows."""

    points: Array
    log_prior: Array
    losses: Array
    rows: int

    def draws(self, eta: float) -> Draws:
        """The points whose weight is more than rounding error."""
        weights = softmax(self.log_prior - eta * self.losses)
        kept = weights > 1e-14
        return Draws(self.points[kept], weights[kept])


def score_grid(target: Target, known: Grid | None) -> Grid:
    """The grid for all the rows. If it has the points of the `known` one, only the later rows are scored."""
    points, masses = _cells(target)
    if known is not None and np.array_equal(known.points, points):
        done, losses = known.rows, known.losses.copy()
    else:
        done, losses = 0, np.zeros(len(points))
    for start in range(done, target.y.size, _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        add_losses(points, np.ascontiguousarray(target.XT[:, part]), target.y[part], target.clips[part], losses)
        report(f"{min(part.stop, target.y.size)} of {target.y.size} rows scored on the grid")
    return Grid(points, np.log(np.maximum(masses, 1e-300)), losses, target.y.size)


def _cells(target: Target) -> tuple[Array, Array]:
    """Points and their prior masses. They are coarse everywhere, and fine wherever the likelihood peaks.

    Their places are rounded, so that one more row seldom moves them.
    """
    scale, gram, z = target.scale, target.XT @ target.XT.T, target.XT @ target.y

    def rounded_up(length: Array) -> Array:
        return scale * 2.0 ** np.ceil(np.log2(length / scale) - 0.1)  # -0.1 keeps exact powers off the edge

    half = scale * np.expm1(np.outer(np.log1p(_FAR * rounded_up(target.clipped_slopes()) / scale), _COARSE))
    coarse = np.hstack([-half[:, 1:], half])
    widths = rounded_up(1 / np.sqrt(target.eta * gram.diagonal()))  # with the other coordinate held still
    first = np.append(coarse[0], _nearest(z[0] / gram[0, 0], widths[0]) + widths[0] * _FINE)
    if z.size == 1:
        first.sort()
        return first[:, None], _masses(first, scale)

    # Correlated columns make a ridge. The first axis spans its length, and each second axis crosses it.
    norms = np.sqrt(np.outer(gram.diagonal(), gram.diagonal()))
    inverse = np.linalg.pinv(gram / norms, 1e-12) / norms
    length = rounded_up(np.sqrt(inverse[0, 0] / target.eta))
    middle = _nearest(inverse[0] @ z, length)
    first = np.unique(np.append(first, middle + length * _FINE))
    tilt = _nearest(gram[0, 1] / gram[1, 1], widths[1] / length / 4)
    ridge = _nearest((z[1] - gram[0, 1] * middle) / gram[1, 1], widths[1]) - tilt * (first - middle)
    second = np.sort(np.hstack([np.tile(coarse[1], (first.size, 1)), ridge[:, None] + widths[1] * _FINE]))
    points = np.column_stack([first.repeat(second.shape[1]), second.ravel()])
    return points, (_masses(first, scale)[:, None] * _masses(second, scale)).ravel()


def _nearest(value: Array, step: Array) -> Array:
    return np.round(value / step) * step


def _masses(axes: Array, scale: float) -> Array:
    """The prior mass that is nearest to each point of a sorted axis, or of each row of several."""
    ends = np.full((*axes.shape[:-1], 1), np.inf)
    edges = np.concatenate([-ends, (axes[..., 1:] + axes[..., :-1]) / 2, ends], axis=-1)
    tails = 0.5 * (1 + np.abs(edges) / scale) ** -3.0
    has_zero = (edges[..., :-1] < 0) & (edges[..., 1:] > 0)
    return np.where(has_zero, 1 - tails[..., :-1] - tails[..., 1:], np.abs(np.diff(tails)))


def sample(target: Target, u: Array, n_sweeps: int, rng: Generator) -> Draws:
    """Points of a Metropolis walk from u, less its first quarter."""
    XT, y, clips, eta, scale = target
    fitted, points = u @ XT, []
    kept = min(n_sweeps, int(np.clip(_KEPT_NUMBERS // u.size, 20, 1000)))
    shape = (n_sweeps // kept, u.size)
    shortest, longest = np.minimum(scale, 1 / np.sqrt(eta * np.sum(XT**2, axis=1))), target.clipped_slopes()
    for _ in range(kept):
        steps = shortest * (longest / shortest) ** rng.random(shape) * rng.standard_normal(shape)
        metropolis_sweeps(u, fitted, XT, y, clips, eta, scale, steps, -rng.standard_exponential(shape))
        points.append(u.copy())
        report(f"{len(points) * shape[0]} of {kept * shape[0]} Metropolis sweeps")
    settled = np.array(points[kept // 4 :])
    return Draws(settled, np.full(len(settled), 1 / len(settled)))
