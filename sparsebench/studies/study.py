"""What a study declares: its cells, its claims with their bands, its tables and its figures."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sparsebench.harness.cells import Cell


class Claim(NamedTuple):
    """A measurement and the band, fixed beforehand, in which it is expected.

    The name is a short sentence that reads alone, and the statement names the statistic and the setting. With
    `refutes`, the claim is expected to be false, and the band is where that shows.
    """

    name: str
    statement: str
    measured: float
    low: float = -np.inf
    high: float = np.inf
    refutes: bool = False
    kind: str = "paper"  # or one of our own targets: "accuracy", or "speed", which includes memory
    interval: tuple[float, float] = (np.nan, np.nan)  # of a timing, at 95%
    comparison: str = ""  # of a timing beside a peer's: "faster", "level" or "slower"

    @property
    def verdict(self) -> str:
        """ "holds", "refuted", or "fails" if the measurement is missing, infinite or outside the band.

        A timing that is outside the band by less than its own uncertainty is "level" with it.
        """
        if not np.isfinite(self.measured):
            return "fails"
        if self.low <= self.measured <= self.high:
            return "refuted" if self.refutes else "holds"
        return "level" if self.interval[0] <= self.high and self.interval[1] >= self.low else "fails"


def speedup(name: str, statement: str, ratio: tuple[float, float, float], target: float = 1) -> Claim:
    """Our target for a peer's time over ours. `ratio` is that ratio and the ends of its interval.

    Examples
    --------
    >>> claim = speedup("As fast as a peer", "Its time over ours", (0.99, 0.95, 1.03))
    >>> claim.comparison, claim.verdict
    ('level', 'level')
    >>> claim = speedup("Twice as fast as a peer", "Its time over ours", (1.5, 1.4, 1.6), target=2)
    >>> claim.comparison, claim.verdict
    ('faster', 'fails')
    """
    measured, low, high = ratio
    comparison = "faster" if low > 1 else "slower" if high < 1 else "level" if low <= 1 <= high else ""
    return Claim(name, statement, measured, target, kind="speed", interval=(low, high), comparison=comparison)


def targets(kind: str, *claims: Claim) -> list[Claim]:
    """These claims, as our own targets for "accuracy" or "speed"."""
    return [claim._replace(kind=kind) for claim in claims]


def every(name: str, statement: str, values: ArrayLike, low: float = -np.inf, high: float = np.inf) -> Claim:
    """The claim that all these values are in the band. It fails if there are none, or one is missing.

    Its measurement is the worst of them: the one furthest outside the band, or else nearest to an end.

    Examples
    --------
    >>> every("ratio", "Each ratio is about 1", [1.15, 0.88, 1.0], 0.9, 1.2).measured
    0.88
    """
    values = np.asarray(values, float).ravel()
    if values.size == 0 or not np.isfinite(values).all():
        return Claim(name, statement, np.nan, low, high)
    margins = np.minimum(values - low, high - values)
    return Claim(name, statement, float(values[margins.argmin()]), low, high)


def measured_on(setting: str, *claims: Claim) -> list[Claim]:
    """These claims, each with the setting and the seeds that they share after its statement."""
    return [claim._replace(statement=f"{claim.statement}. {setting}") for claim in claims]


class Guide(NamedTuple):
    """A curve of a "power law" plot, and the exponent that the theory gives it."""

    level: str  # of the plot's hue
    name: str
    exponent: float
    theory: str  # in words


class Plot(NamedTuple):
    """A figure of the study's rows, or of those that the pandas expression `where` selects."""

    name: str
    caption: str  # how to read it
    kind: str  # "line" (median and quartiles), "paths" (a line a `unit`), "scatter", "box", "heatmap", "curve"...
    x: str
    y: str
    hue: str = "solver"  # for a heat map, the value shown
    panel: str | Sequence[str] = ""  # the column or columns whose values each get a panel
    where: str = ""
    log: str = ""  # which of the scales "x", "y" and "c", a heat map's colour, are logarithmic
    unit: str = ""
    x_label: str = ""
    y_label: str = ""
    title: str = ""  # drawn on it, so that it can be read without the caption
    names: dict[str, str] | None = None  # words to draw in place of values in the rows, or of the column `hue`
    guides: Sequence[Guide] = ()  # of a "power law"
    statistic: str = ""  # "median" or "mean"; by default the mean of a share, and the median of all else
    table: str = ""  # to draw from, in place of the study's rows
    required: bool = False  # whether to say so if there is nothing to draw


class Study(NamedTuple):
    """`cells(full)` lists the work at the quick or the full size; `claims` and `tables` read all its rows."""

    title: str
    cells: Callable[[bool], list[Cell]]
    claims: Callable[[pd.DataFrame], list[Claim]] = lambda rows: []
    tables: Callable[[pd.DataFrame], dict[str, pd.DataFrame]] = lambda rows: {}
    plots: Sequence[Plot] = ()
    method: str = ""
    finding: Callable[[pd.DataFrame], str] = lambda rows: ""  # what the rows show, in a sentence with their figures
    takeaway: Callable[[pd.DataFrame], str] = lambda rows: ""  # what that means for a user, if it needs saying
