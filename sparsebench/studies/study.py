"""What a study declares: its cells, its claims with their bands, its tables and its figures."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from sparsebench.harness.cells import Cell


class Claim(NamedTuple):
    """A measurement and the band, fixed beforehand, in which it is expected.

    With `refutes`, the statement is expected to be false, and the band is where that shows.
    """

    name: str
    statement: str
    measured: float
    low: float = -np.inf
    high: float = np.inf
    refutes: bool = False

    @property
    def verdict(self) -> str:
        """ "holds", "refuted", or "fails" if the measurement is missing or outside the band."""
        if not self.low <= self.measured <= self.high:
            return "fails"
        return "refuted" if self.refutes else "holds"


class Plot(NamedTuple):
    """A figure of the study's rows, or of those that the pandas expression `where` selects."""

    name: str
    caption: str  # how to read it
    kind: str  # "line" (median and quartiles), "paths" (a line for each `unit`), "scatter", "box", "heatmap"
    x: str
    y: str
    hue: str = "solver"  # for a heat map, the value shown
    panel: str = ""
    where: str = ""
    log: str = ""  # which of the axes "x" and "y" are logarithmic
    unit: str = ""
    x_label: str = ""


class Study(NamedTuple):
    """`cells(full)` lists the work at the quick or the full size; `claims` and `tables` read all its rows."""

    title: str
    cells: Callable[[bool], list[Cell]]
    claims: Callable[[pd.DataFrame], list[Claim]] = lambda rows: []
    tables: Callable[[pd.DataFrame], dict[str, pd.DataFrame]] = lambda rows: {}
    plots: Sequence[Plot] = ()
    method: str = ""
