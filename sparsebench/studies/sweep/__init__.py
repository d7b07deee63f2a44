"""A study that is declared and not programmed: solvers by problems by seeds. A TOML study file holds one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from sparsebench.estimators.parameters import COUNT, POSITIVE, Valid, check_parameters, one_of
from sparsebench.harness.cells import Cell
from sparsebench.harness.curves import ERRORS
from sparsebench.harness.isolation import SolverProcess, code_of
from sparsebench.harness.solvers import default_solvers
from sparsebench.harness.summary import MEASURES, summarise
from sparsebench.studies.study import Claim, Study
from sparsebench.studies.sweep.factors import RESERVED, TO_TARGET, Factors
from sparsebench.studies.sweep.keys import Table, as_list, tables_of
from sparsebench.studies.sweep.measuring import CURVES, cells_of
from sparsebench.studies.sweep.plots import read_plots
from sparsebench.studies.sweep.problems import Setting, read_settings
from sparsebench.studies.sweep.slopes import exponent_table, read_slopes
from sparsebench.studies.sweep.solvers import Entrant, read_entrants

_WITHOUT_TRUTH = ("seconds", "n_iter", "test_mse", "test_deviance", "test_auc", "n_nonzero")
_ONLY_FOR = {"test_deviance": ("binary", "count"), "test_auc": ("binary",)}
_NAME = Valid("a parameter's name", lambda v: isinstance(v, str) and v.isidentifier())
_FOLDS = Valid("an integer of at least 2", lambda v: type(v) is int and v >= 2)
_SEEDS = Valid("a list of integers", lambda v: as_list(v) != [v] and _all(v, lambda seed: seed >= 0))
_BUDGETS = Valid("a list of positive integers", lambda v: as_list(v) != [v] and _all(v, lambda budget: budget > 0))


def _all(values: Any, test: Callable[[int], bool]) -> bool:
    return bool(len(values)) and all(type(value) is int and test(value) for value in as_list(values))


def _kind(setting: Setting) -> tuple[bool, str]:
    """What decides the default solvers: whether it is generated, and its outcome."""
    return not setting.data, setting.outcome


def _is_measured(measure: str, settings: list[Setting]) -> bool:
    return measure not in _ONLY_FOR or any(setting.outcome in _ONLY_FOR[measure] for setting in settings)


@dataclass(kw_only=True)
class Sweep:
    """Solvers on grids of problems and on data sets. The fields are the keys of a study file, and its tables are dicts.

    Parameters
    ----------
    title : str, default=""
        Its heading in the report.
    solvers : list or mapping, default=None
        As in `compare`. None means the headline solvers, or none beside `grids`.
    seeds : int or list of int, default=3
        The seeds, or their number.
    folds : int, default=5
        The folds for each seed, on each of the `files`.
    timeout : float, default=None
        Seconds for each solver on each draw.
    problems : list of dict, default=()
        Arguments of `make_problem`; a list is an axis. `design` may also name a file.
    files : list of dict, default=()
        Arguments of `load_file`, or `X` and `y`; a `name`; and an `outcome`, `group` or `time`, as in `compare`.
    grids : list of dict, default=()
        A `solver`, and lists of its arguments: one solver for each combination.
    plots : list of dict, default=()
        `kind`, `x`, `y`, and optionally `value`, `hue`, `panel`, `pool`, `where`, `log`, `statistic` and labels.
    exponents : list of dict, default=()
        `x` and `y`; with `low` or `high`, each exponent is a claim.
    curves : dict, default=None
        The `parameter` to grow, and optionally its `budgets` and the `max_seconds` of a fit.
    target : dict, default=None
        The `error` to reach by growing `parameter`; by default `slack` times the minimax error.
    claims : callable, default=None
        From the rows, a list of `Claim`.

    Examples
    --------
    >>> from sparsebench import run_study
    >>> problems = {"n_samples": [40, 80], "n_features": 50, "n_nonzero": 3}
    >>> len(run_study(Sweep(solvers=["hadamard-cv", "lasso-cv"], problems=[problems], seeds=2)))
    8
    """

    title: str = ""
    solvers: Any = None
    seeds: int | Sequence[int] = 3
    folds: int = 5
    timeout: float | None = None
    problems: Sequence[Table] = ()
    files: Sequence[Table] = ()
    grids: Sequence[Table] = ()
    plots: Sequence[Table] = ()
    exponents: Sequence[Table] = ()
    curves: Table | None = None
    target: Table | None = None
    claims: Callable[[pd.DataFrame], list[Claim]] | None = None

    def study(self, folder: str | Path = ".") -> Study:
        """Check everything, with files and modules looked for in `folder`, and list the work."""
        folder = str(Path(folder).resolve())
        claims = Valid("a function, in a Python study", lambda v: v is None or callable(v))
        ranges = {"seeds": COUNT | _SEEDS, "folds": _FOLDS, "timeout": POSITIVE | one_of(None), "claims": claims}
        check_parameters("the study", vars(self), **ranges)
        seeds = range(self.seeds) if isinstance(self.seeds, int) else as_list(self.seeds)
        settings = read_settings(self.problems, self.files, seeds, self.folds, folder)
        has_truth = any(setting.options for setting in settings)
        measurements = self._measurements(has_truth)

        SolverProcess.stop()  # one that is running may hold older code
        entrants = {kind: self._entrants(*kind, folder) for kind in dict.fromkeys(map(_kind, settings))}
        everyone = list({one.solver.name: one for some in entrants.values() for one in some}.values())
        measures = [name for name in (MEASURES if has_truth else _WITHOUT_TRUTH) if _is_measured(name, settings)]
        factors = Factors.of(settings, everyone, measures + list(TO_TARGET if "target" in measurements else ()))
        plots = read_plots(self.plots, factors, CURVES in measurements)
        slopes = read_slopes(self.exponents, factors)
        cells = self._cells(settings, entrants, everyone, measurements, factors, folder)

        def tables(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
            summary = {"solvers": summarise(rows, list(dict.fromkeys(["design", *factors.of_problems])))}
            return summary | {"exponents": exponent_table(slopes, rows)} if slopes else summary

        def judge(rows: pd.DataFrame) -> list[Claim]:
            own = list(self.claims(rows)) if self.claims else []
            return own + [claim for slope in slopes for claim in slope.claims(rows)]

        return Study(str(self.title), lambda full: cells, judge, tables, plots)

    def _entrants(self, generated: bool, outcome: str, folder: str) -> list[Entrant]:
        solvers = default_solvers(generated, outcome) if self.solvers is None and not self.grids else self.solvers
        return read_entrants(solvers, self.grids, RESERVED, self.timeout, folder)

    def _measurements(self, has_truth: bool) -> dict[str, Table]:
        """By kind, the options of each measurement that a solver gets on a draw."""
        ranges = {"parameter": _NAME, "budgets": _BUDGETS, "measure": one_of(*ERRORS)}
        ranges |= dict.fromkeys(("max_seconds", "error", "slack"), POSITIVE)
        measurements: dict[str, Table] = {"fit": {}}
        if (target := self._target()) is not None:
            keys = ("parameter", "measure", "error", "slack", "max_seconds")
            measurements = {"target": _one_table(target, "target", keys, ranges)}
            if "error" not in target and target.get("measure", "squared_error") != "squared_error":
                raise ValueError(f"[target] needs the `error` that {target['measure']} is to reach.")
            if not has_truth and target.get("measure") not in ("test_mse", "test_deviance", "duality_gap"):
                raise ValueError("on data, [target] needs measure = 'test_mse' and the `error` to reach.")
        if self.curves is not None:
            measurements[CURVES] = _one_table(self.curves, CURVES, ("parameter", "budgets", "max_seconds"), ranges)
        return measurements

    def _target(self) -> Table | None:
        """To plot or fit a time to the target is to ask for it."""
        tables = [*tables_of(self.plots, "plots", None), *tables_of(self.exponents, "exponents", None)]
        wanted = any(table.get(key) in TO_TARGET for table in tables for key in ("x", "y", "value"))
        return {} if self.target is None and wanted else self.target

    def _cells(
        self,
        settings: list[Setting],
        entrants: Mapping[tuple[bool, str], list[Entrant]],
        everyone: list[Entrant],
        measurements: Mapping[str, Table],
        factors: Factors,
        folder: str,
    ) -> list[Cell]:
        code = code_of([entrant.solver for entrant in everyone], self.timeout, folder)
        apart, varied = {"timeout": self.timeout, "folder": folder}, factors.of_problems
        return [
            cell
            for setting in settings
            for cell in cells_of(setting, entrants[_kind(setting)], measurements, self.folds, varied, apart, code)
        ]


def _one_table(given: Any, kind: str, keys: Sequence[str], ranges: Mapping[str, Valid]) -> Table:
    if not isinstance(given, Mapping):
        raise ValueError(f"write {kind} as one [{kind}] table.")
    [table] = tables_of(given, kind, keys)
    check_parameters(f"[{kind}]", table, **ranges)
    return table | {"budgets": as_list(table["budgets"])} if "budgets" in table else table
