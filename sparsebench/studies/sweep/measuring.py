"""The cells of a sweep. Each is one solver on one draw, so that a new solver, seed or axis costs only what is new."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from sparsebench.harness.cells import Cell
from sparsebench.harness.curves import measure_curve, measure_to_target
from sparsebench.harness.data import Data
from sparsebench.harness.isolation import measure_all
from sparsebench.harness.measure import Row, measure
from sparsebench.harness.solvers import Solver
from sparsebench.harness.tasks import Task, fold_tasks, problem_task
from sparsebench.problems.generator import make_problem
from sparsebench.studies.sweep.keys import Table
from sparsebench.studies.sweep.problems import Setting
from sparsebench.studies.sweep.solvers import Entrant

CURVES = "curves"
_MEASUREMENTS: dict[str, Callable[..., Row]] = {"fit": measure, "target": measure_to_target, CURVES: measure_curve}
_last_task: dict[str, Task] = {}  # the cells of one draw follow each other


class Draw(NamedTuple):
    """A generated problem, or one fold of a data set."""

    seed: int
    options: Table
    data: Data | None = None
    fold: int = 0
    folds: int = 0
    outcome: str = "continuous"  # of the data set

    def describe(self) -> str:
        """Text that no other draw has."""
        return json.dumps(self, sort_keys=True, default=lambda value: getattr(value, "identity", None) or list(value))

    def task(self) -> Task:
        """The rows to fit, and those to score on."""
        if self.data:
            return next(fold_tasks(self.data.load(), "data", self.folds, self.seed, self.fold, self.outcome))
        design = self.options["design"]
        options = self.options | {"design": design.load() if isinstance(design, Data) else design}
        problem = make_problem(**options, random_state=self.seed)
        task = problem_task(problem)
        values = {"noise": problem.noise, "snr": problem.snr, "amplitude": options.get("amplitude", 1.0)}
        values |= {key: options[key] for key in ("correlation", "density") if key in options}
        return task._replace(labels=task.labels | values)


def on_draw(draw: Draw, solver: Solver, kind: str, how: Table, **apart: Any) -> list[Row]:
    """A solver's row, or the points of its curve. `apart` holds the other arguments of `measure_all`."""
    name = draw.describe()
    if name not in _last_task:
        _last_task.clear()
        _last_task[name] = draw.task()
    [row] = measure_all([solver], _last_task[name], how=partial(_MEASUREMENTS[kind], **how), **apart)
    points = row.pop("curve", None) or [{}]
    return [row | point for point in points]


def cells_of(
    setting: Setting,
    entrants: Sequence[Entrant],
    measurements: Mapping[str, Table],
    folds: int,
    factors: Sequence[str],
    apart: Table,
    user_code: Mapping[str, str],
) -> Iterator[Cell]:
    """The setting's cells. `measurements` has the options of each kind that is wanted."""
    # A value that was derived, such as the noise from `snr`, would split the groups of a factor, and is then left out.
    labels = {key: value for key, value in setting.labels.items() if value is not None or key in factors}
    for seed, fold in product(setting.seeds, range(folds if setting.data else 1)):
        draw = (
            Draw(seed, {}, setting.data, fold, folds, setting.outcome) if setting.data else Draw(seed, setting.options)
        )
        batch = draw.describe()
        for (kind, how), entrant in product(measurements.items(), entrants):
            arguments = {"draw": draw, "solver": entrant.solver, "kind": kind, "how": how, **apart}
            table = CURVES if kind == CURVES else ""
            yield Cell(on_draw, arguments, labels | entrant.labels, table, batch, user_code)
