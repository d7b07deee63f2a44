"""The solvers of a sweep: those that it lists, and one for each point of its `[[grids]]`."""

import math
from collections.abc import Collection
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

from sparsebench.harness.formulas import formula_if_named
from sparsebench.harness.isolation import checked_apart, resolve_apart
from sparsebench.harness.solvers import Solver
from sparsebench.harness.spelling import read_solver, resolve_solvers
from sparsebench.studies.sweep.keys import Table, axes_of, tables_of

MAX_SOLVERS = 1000


class Entrant(NamedTuple):
    """A solver, and the columns that place it in its grid."""

    solver: Solver
    labels: Table


def read_entrants(
    solvers: Any, grids: Any, reserved: Collection[str], timeout: float | None, folder: str
) -> list[Entrant]:
    """Every solver, checked. A grid's argument whose name is `reserved` has the column solver_NAME."""
    entrants = [Entrant(solver, {}) for solver in resolve_apart(solvers, timeout, folder)] if solvers else []
    for table in tables_of(grids, "grids", None, ["solver"]):
        base, family = read_solver(table.pop("solver")), table.pop("label", None)
        axes = axes_of(table, "grids")
        if len(entrants) + math.prod(map(len, axes.values())) > MAX_SOLVERS:
            raise ValueError(f"its [[grids]] make more than {MAX_SOLVERS:,} solvers.")
        family = str(family or base.name)
        for values in product(*axes.values()):
            arguments = {key: formula_if_named(value) for key, value in zip(axes, values, strict=True)}
            solver = replace(base.with_arguments(arguments), name=_spelled(family, arguments))
            labels = {f"solver_{key}" if key in reserved else key: _label(value) for key, value in arguments.items()}
            entrants.append(Entrant(checked_apart(solver, timeout, folder), {"family": family} | labels))
    named = resolve_solvers([entrant.solver for entrant in entrants])
    in_grids = any(entrant.labels for entrant in entrants)
    return [
        Entrant(solver, {"family": solver.name} | entrant.labels if in_grids else {})
        for solver, entrant in zip(named, entrants, strict=True)
    ]


def _spelled(family: str, arguments: Table) -> str:
    listed = ", ".join(f"{key}={value!r}" for key, value in arguments.items())
    if not listed:
        return family
    return f"{family.removesuffix(')')}, {listed})" if family.endswith(")") else f"{family}({listed})"


def _label(value: Any) -> Any:
    return value if isinstance(value, int | float | str) and not isinstance(value, bool) else repr(value)
