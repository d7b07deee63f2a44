"""What a study declares: its cells, its claims with their bands, its tables and its figures."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sparsebench.harness.cells import Cell


class Claim(NamedTuple):
    """A measurement and the band, fixed beforehand, in which it is expected.

    Parameters
    ----------
    name : str
        A short sentence that reads alone.
    statement : str
        The statistic and the setting.
    measured : float
        The statistic's value.
    low : float, default=-np.inf
        The band's lower end.
    high : float, default=np.inf
        The band's upper end.
    refutes : bool, default=False
        Whether the claim is expected to be false. The band is then where that shows.
    kind : {"paper", "accuracy", "speed"}, default="paper"
        A paper's claim, or one of this project's own targets. "speed" includes memory.
    interval : tuple of two floats, default=(np.nan, np.nan)
        A timing's 95% interval.
    comparison : {"", "faster", "level", "slower"}, default=""
        How a timing stands beside a peer's.

    Examples
    --------
    >>> Claim("The error falls like 1 / n", "The exponent of the squared error", -0.97, low=-1.2, high=-0.8).verdict
    'holds'
    """

    name: str
    statement: str
    measured: float
    low: float = -np.inf
    high: float = np.inf
    refutes: bool = False
    kind: str = "paper"
    interval: tuple[float, float] = (np.nan, np.nan)
    comparison: str = ""

    @property
    def verdict(self) -> str:
        """One of "holds", "refuted", "level" and "fails".

        A measurement that is missing, infinite or outside the band fails. But a timing that is outside the band by
        less than its own uncertainty is level with it.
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
    """A figure of a study's rows.

    Parameters
    ----------
    name : str
        It names the figure's files.
    caption : str
        How to read it.
    kind : {"line", "paths", "scatter", "box", "heatmap", "curve", "power law"}
        "line" draws the median and quartiles, and "paths" a line for each `unit`.
    x : str
        The column on the horizontal axis.
    y : str
        The column on the vertical axis.
    hue : str, default="solver"
        The column whose values each get a colour. For a heat map, the value shown.
    panel : str or sequence of str, default=""
        The column or columns whose values each get a panel.
    where : str, default=""
        A pandas expression that selects the rows to draw.
    log : str, default=""
        Which of the scales "x", "y" and "c", a heat map's colour, are logarithmic.
    unit : str, default=""
        For "paths", the column whose values each get a line.
    x_label : str, default=""
        Words in place of the name of `x`.
    y_label : str, default=""
        Words in place of the name of `y`.
    title : str, default=""
        It is drawn on the figure, so that it can be read without the caption.
    names : dict of str to str, default=None
        Words to draw in place of values in the rows, or of the column `hue`.
    guides : sequence of Guide, default=()
        For a "power law", each curve and the exponent that the theory gives it.
    statistic : {"", "median", "mean"}, default=""
        The default is the mean of a share, and the median of all else.
    table : str, default=""
        A table to draw from, in place of the study's rows.
    required : bool, default=False
        Whether to say so if there is nothing to draw.

    Examples
    --------
    >>> plot = Plot("error", "Lower is better.", "line", x="n_samples", y="squared_error", log="xy")
    >>> plot.hue
    'solver'
    """

    name: str
    caption: str
    kind: str
    x: str
    y: str
    hue: str = "solver"
    panel: str | Sequence[str] = ""
    where: str = ""
    log: str = ""
    unit: str = ""
    x_label: str = ""
    y_label: str = ""
    title: str = ""
    names: dict[str, str] | None = None
    guides: Sequence[Guide] = ()
    statistic: str = ""
    table: str = ""
    required: bool = False


class Study(NamedTuple):
    """An experiment: the work to do, and what to make of its rows. `run_study` runs it.

    `claims`, `tables`, `finding` and `takeaway` each take all the rows as a DataFrame, and give nothing by default.

    Parameters
    ----------
    title : str
        Its heading in the report.
    cells : callable
        `cells(full)` lists the work, as made by `cell`, at the quick or the full size.
    claims : callable, optional
        Gives a list of `Claim`.
    tables : callable, optional
        Gives DataFrames by name.
    plots : sequence of Plot, default=()
        Its figures.
    method : str, default=""
        How it measures, in words.
    finding : callable, optional
        Says what the rows show, in a sentence with their figures.
    takeaway : callable, optional
        Says what that means for a user, if it needs saying.

    Examples
    --------
    >>> from sparsebench import cell
    >>> def square(n):
    ...     return [{"n": n, "square": n * n}]
    >>> study = Study("Squares", lambda full: [cell(square, n=n) for n in range(100 if full else 3)])
    >>> len(study.cells(False))
    3
    """

    title: str
    cells: Callable[[bool], list[Cell]]
    claims: Callable[[pd.DataFrame], list[Claim]] = lambda rows: []
    tables: Callable[[pd.DataFrame], dict[str, pd.DataFrame]] = lambda rows: {}
    plots: Sequence[Plot] = ()
    method: str = ""
    finding: Callable[[pd.DataFrame], str] = lambda rows: ""
    takeaway: Callable[[pd.DataFrame], str] = lambda rows: ""
