"""What varies in a sweep, and so what must be kept apart when its rows are plotted or fitted."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import pandas as pd

from sparsebench.common import check_choice
from sparsebench.harness.summary import MEASURES
from sparsebench.studies.sweep.problems import DEFAULTS, Setting, column_of
from sparsebench.studies.sweep.solvers import Entrant

TO_TARGET = ("iterations_to_target", "seconds_to_target")
_IN_EVERY_ROW = (
    "solver",
    "family",
    "status",
    "oracle",
    "fold",
    "compile_seconds",
    "duality_gap",
    *map(column_of, DEFAULTS),
)
RESERVED = (*_IN_EVERY_ROW, *MEASURES, *TO_TARGET, "budget")


class Factors(NamedTuple):
    """The labels of each setting and of each solver, and the measures that the sweep will have."""

    settings: pd.DataFrame
    solvers: pd.DataFrame
    measures: Sequence[str]

    @classmethod
    def of(cls, settings: Sequence[Setting], entrants: Sequence[Entrant], measures: Sequence[str]) -> "Factors":
        """The factors of these settings and solvers."""
        labels = pd.DataFrame([setting.labels | {"generated": not setting.data} for setting in settings])
        return cls(labels, pd.DataFrame([entrant.labels for entrant in entrants]), measures)

    @property
    def has_truth(self) -> bool:
        """Whether any problem is generated."""
        return bool(self.settings["generated"].any())

    @property
    def of_problems(self) -> list[str]:
        """The columns in which the problems differ."""
        generated = self.settings[self.settings["generated"]]
        varied = [key for key in generated if key != "design" and generated[key].nunique(dropna=False) > 1]
        return ["design", *varied] if self.settings["design"].nunique() > 1 else varied

    @property
    def of_solvers(self) -> list[str]:
        """The arguments that a grid varies."""
        return [key for key in self.solvers if key != "family" and self.solvers[key].nunique() > 1]

    @property
    def columns(self) -> list[str]:
        """Those that its rows will have."""
        applies = {
            "family": "family" in self.solvers,
            "fold": not self.settings["generated"].all(),
            **{key: key in self.settings and self.settings[key].notna().any() for key in ("correlation", "density")},
        }
        labels = [key for key in _IN_EVERY_ROW if applies.get(key, True)]
        return [*dict.fromkeys([*labels, *self.solvers, *self.measures])]

    def axis(self, name: Any, role: str) -> str:
        """The column that a user means by a factor's name: as an axis, `n_nonzero` is the problem's."""
        check_choice(f"column for {role}", name, self.columns)
        return column_of(name) if self.has_truth else name

    def values(self, factor: str) -> pd.Series:
        """Those that a factor takes; none for a column that is measured."""
        labels = self.solvers if factor in self.solvers else self.settings
        return labels.get(factor, pd.Series()).dropna()

    def beside(self, shown: Collection[str]) -> list[str]:
        """The factors that would be pooled if only these columns were told apart."""
        by_argument = "solver" not in shown and bool(set(shown) & set(self.solvers))
        of_solvers = ["family", *self.of_solvers] if by_argument else ["solver"]
        several = [key for key in of_solvers if key not in self.solvers or self.solvers[key].nunique() > 1]
        rest = [key for key in [*several, *self.of_problems] if key not in shown]
        return [key for key in rest if not any(self._move_together(key, other) for other in shown)]

    def _move_together(self, first: str, second: str) -> bool:
        """Whether each value of one goes with one value of the other, as when d grows with n."""
        if not {first, second} <= set(self.settings):
            return False
        pairs = self.settings[[first, second]].drop_duplicates()
        return bool(pairs[first].is_unique and pairs[second].is_unique)
