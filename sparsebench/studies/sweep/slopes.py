"""The `[[exponents]]` of a sweep: a log-log slope for each solver and setting, and claims about them."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sparsebench.common import check_choice
from sparsebench.harness.selection import check_where, select
from sparsebench.harness.summary import by_problem
from sparsebench.harness.wording import heading, show
from sparsebench.studies.exponents import exponent_row
from sparsebench.studies.study import Claim
from sparsebench.studies.sweep.factors import Factors
from sparsebench.studies.sweep.keys import tables_of


class Slope(NamedTuple):
    """The exponent of y in x, for each group of `by`. If it has a band, each one is a claim."""

    x: str
    y: str
    by: list[str]
    where: str = ""
    low: float = -np.inf
    high: float = np.inf

    def fit(self, rows: pd.DataFrame) -> list[dict[str, Any]]:
        """A row for each group in which x varies."""
        rows = select(rows, self.where) if self.where else rows
        groups = [group for group in by_problem(rows, self.by) if group[self.x].nunique() > 1]
        return [dict(group[self.by].iloc[0]) | exponent_row(group, self.x, self.y) for group in groups]

    def claims(self, rows: pd.DataFrame) -> list[Claim]:
        """That each exponent is in the band. With no group to fit, the claim fails."""
        if np.isinf(self.low) and np.isinf(self.high):
            return []
        name = f"The exponent of {heading(self.y)} in {heading(self.x)}"
        statement = "The mean over seeds of each seed's least-squares slope of the logarithms"
        claims = []
        for fit in self.fit(rows) or [{"exponent": np.nan}]:
            group = ", ".join(f"{heading(key)} {show(fit[key])}" for key in self.by if pd.notna(fit.get(key)))
            claims.append(
                Claim(f"{name} ({group})" if group else name, statement, fit["exponent"], self.low, self.high)
            )
        return claims


def read_slopes(exponents: Any, factors: Factors) -> list[Slope]:
    """The slopes that are asked for, each against a factor that varies."""
    slopes = []
    for table in tables_of(exponents, "exponents", ("x", "y", "where", "low", "high"), ("x", "y")):
        x, y = factors.axis(table.pop("x"), "x"), table.pop("y")
        check_choice("measure for y", y, factors.measures)
        values = factors.values(x)
        if not all(isinstance(value, Real) for value in values) or values[values > 0].nunique() < 2:
            raise ValueError(f"an exponent needs an axis with two or more positive values, and {x} is none.")
        if not all(isinstance(table.get(end, 0), Real) for end in ("low", "high")):
            raise ValueError("low and high in [[exponents]] must be numbers.")
        if table.get("where"):
            check_where(table["where"], factors.columns)
        solver = "family" if x in factors.solvers else "solver"
        slopes.append(Slope(x, y, [*factors.beside([x, solver]), solver], **table))
    return slopes


def exponent_table(slopes: Sequence[Slope], rows: pd.DataFrame) -> pd.DataFrame:
    """Every exponent, after the columns that say whose it is."""
    table = pd.DataFrame([fit for slope in slopes for fit in slope.fit(rows)])
    keys = [key for key in rows if key in table and key != "solver"] + ["solver"]
    return table[[key for key in dict.fromkeys([*keys, *table]) if key in table]]
