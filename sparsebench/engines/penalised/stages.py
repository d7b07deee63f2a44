"""Approaching an alpha in stages, when it is far below the one already solved for (Hale, Yin and Zhang, 2008).

On wide data a solver first interpolates with far too many columns, and then sheds them at a pace proportional to alpha.
"""

from collections.abc import Iterator

FAR = 101.0  # up to a ratio of 100, one solve is as fast as the stages
_STAGE = 4.0  # 10 takes a third more iterations


def stages(solved: float, alpha: float, least: float = 0.0) -> Iterator[float]:
    """The alphas to solve for on the way down from `solved`, all above `least`. There are none if `alpha` is near."""
    if solved > FAR * alpha:
        stage = solved
        while (stage := stage / _STAGE) > max(2 * alpha, least):
            yield stage
