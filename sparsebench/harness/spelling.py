"""From the ways in which a user gives solvers to `Solver`s with distinct names."""

import ast
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from sparsebench.common import check_choice
from sparsebench.harness.formulas import read_argument
from sparsebench.harness.solvers import ORACLE, SOLVERS, Solver


def checked(solver: Solver) -> Solver:
    """The solver, once it has been constructed. A named one that is not installed is left to be skipped."""
    if str(Path.cwd()) not in sys.path:  # as `python -m` would
        sys.path.append(str(Path.cwd()))
    try:
        _from_estimator(solver.make_example())
    except Exception as error:
        if not (solver.description and isinstance(error, ModuleNotFoundError)):
            spelling = solver.name
            if isinstance(solver.source, str) and not solver.description:
                spelling = f"{solver.source.partition(':')[0]}:{solver.name}"
            raise ValueError(f"Cannot make the solver {spelling!r}: {type(error).__name__}: {error}") from error
    return solver


def resolve_solvers(solvers: Any, check: Callable[[Solver], Solver] = checked) -> list[Solver]:
    """Solvers from names, "module:Class(name=value)" strings, regressors, or a mapping of labels to these."""
    if isinstance(solvers, str):
        solvers = split_solvers(solvers)
    elif not isinstance(solvers, Iterable) or hasattr(solvers, "fit"):
        solvers = [solvers]
    labelled = solvers.items() if isinstance(solvers, Mapping) else [(None, solver) for solver in solvers]
    resolved: dict[str, Solver] = {}
    for label, given in labelled:
        solver = read_solver(given)
        if isinstance(given, str) and given not in SOLVERS:
            solver = check(solver)
        base = solver.name if label is None else str(label)
        if solver.told_truth and not solver.oracle and not re.search(ORACLE, base):
            base += " [oracle]"
        name, copies = base, 1
        while name in resolved:
            copies += 1
            name = f"{base} ({copies})"
        resolved[name] = replace(solver, name=name)
    if not resolved:
        raise ValueError("No solver was given.")
    return list(resolved.values())


def split_solvers(text: str) -> list[str]:
    """At the commas that are outside brackets."""
    parts: list[str] = []
    for piece in text.split(","):
        if parts and parts[-1].count("(") > parts[-1].count(")"):
            parts[-1] += f",{piece}"
        else:
            parts.append(piece)
    return [part.strip() for part in parts if part.strip()]


def read_solver(given: Any) -> Solver:
    """One solver, with nothing imported yet."""
    if isinstance(given, Solver):
        return given
    if not isinstance(given, str):
        return _from_estimator(given)
    source, bracket, rest = given.partition("(")
    if ":" in source:
        solver = Solver(given.partition(":")[2], source.strip())
    else:
        check_choice("solver", source.strip(), SOLVERS)
        solver = replace(SOLVERS[source.strip()], name=given)
    try:
        call: Any = ast.parse(f"f({rest if bracket else ')'}", mode="eval").body
        if call.args:
            raise ValueError("parameters must be given by name")
        return solver.with_arguments({keyword.arg: read_argument(keyword.value) for keyword in call.keywords})
    except (SyntaxError, ValueError, AttributeError) as error:
        raise ValueError(f"Cannot make the solver {given!r}: {type(error).__name__}: {error}") from error


def _from_estimator(given: Any) -> Solver:
    if isinstance(given, type) or not (hasattr(given, "fit") and hasattr(given, "predict")):
        raise ValueError(f"A solver is a name, or an instance with fit and predict. Got {given!r}.")
    return Solver(type(given).__name__, given)
