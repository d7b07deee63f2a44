"""A user's own study, from a TOML file: a grid of problems and files, by solvers."""

import inspect
import math
import tomllib
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

from sparsebench.common import check_choice
from sparsebench.estimators.parameters import COUNT, POSITIVE, Valid, check_parameters, one_of
from sparsebench.harness.cells import cell
from sparsebench.harness.isolation import SolverProcess, code_of, measure_all, resolve_apart
from sparsebench.harness.measure import Row
from sparsebench.harness.solvers import default_solvers, resolve_solvers
from sparsebench.harness.sources import file_digest
from sparsebench.harness.summary import summarise
from sparsebench.harness.tasks import fold_tasks, problem_task
from sparsebench.problems.files import Dataset, load_file
from sparsebench.problems.generator import check_problem, make_problem
from sparsebench.studies.study import Plot, Study

MAX_CELLS = 100_000
_DEFAULTS: dict[str, Any] = {
    "title": "",
    "solvers": None,
    "seeds": 3,
    "folds": 5,
    "timeout": None,
    "problems": [],
    "files": [],
}
_SHAPE = ("n_samples", "n_features", "n_nonzero")
_PROBLEM_KEYS = [name for name in inspect.signature(check_problem).parameters if name != "seed"]
_SEEDS = Valid(
    "a list of integers", lambda v: isinstance(v, list) and bool(v) and all(type(s) is int and s >= 0 for s in v)
)


@lru_cache(maxsize=1)
def _dataset(digest: str, **options: Any) -> Dataset:
    data = load_file(**options)
    if file_digest(options["path"]) != digest:
        raise ValueError(f"{options['path']} changed during the run, or differs on a worker. Run the study again.")
    return data


def on_problem(options: dict[str, Any], seed: int, **how: Any) -> list[Row]:
    """All the solvers on one generated problem. `how` holds the other arguments of `measure_all`."""
    task = problem_task(make_problem(**options, random_state=seed))
    return measure_all(task=task._replace(labels=task.labels | options), **how)


def on_fold(file: dict[str, Any], name: str, split: tuple[int, int, int], **how: Any) -> list[Row]:
    """All the solvers on one fold of a file. `split` is the seed, the number of folds, and the fold."""
    data, (seed, folds, fold) = _dataset(**file), split
    return measure_all(task=next(fold_tasks(data.X, data.y, name, folds, seed, skip=fold)), **how)


def read_sweep(path: Path) -> Study:
    """The study that the file describes. Anything wrong with it is refused here, before any work."""
    try:
        return _study(tomllib.loads(path.read_text(encoding="utf-8-sig")), path)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path}: {error}") from error


def _tables(given: Any, kind: str, keys: list[str], required: tuple[str, ...]) -> list[dict[str, Any]]:
    tables = given if isinstance(given, list) else [given]
    for table in tables:
        if not isinstance(table, dict):
            raise ValueError(f"write each of the {kind} as a [[{kind}]] table.")
        for key in table:
            check_choice(f"key in [[{kind}]]", key, keys)
        if missing := [key for key in required if key not in table]:
            raise ValueError(f"[[{kind}]] needs {', '.join(missing)}.")
    return tables


def _study(given: dict[str, Any], path: Path) -> Study:
    for key in given:
        check_choice("key", key, _DEFAULTS)
    settings, folder = _DEFAULTS | given, str(path.resolve().parent)
    folds = Valid("an integer of at least 2", lambda v: type(v) is int and v >= 2)
    check_parameters("the study", settings, seeds=COUNT | _SEEDS, folds=folds, timeout=POSITIVE | one_of(None))
    seeds = range(settings["seeds"]) if isinstance(settings["seeds"], int) else settings["seeds"]
    grids = [
        {key: value if isinstance(value, list) else [value] for key, value in table.items()}
        for table in _tables(settings["problems"], "problems", _PROBLEM_KEYS, _SHAPE)
    ]
    files = _tables(settings["files"], "files", list(inspect.signature(load_file).parameters), ("path",))
    count = len(seeds) * (sum(math.prod(map(len, grid.values())) for grid in grids) + len(files) * settings["folds"])
    if not 0 < count <= MAX_CELLS:
        raise ValueError(f"its [[problems]] and [[files]] make {count:,} cells; a study has from 1 to {MAX_CELLS:,}.")

    SolverProcess.stop()  # one that is running may hold older code
    timeout, named = settings["timeout"], settings["solvers"] is not None
    solvers = resolve_apart(settings["solvers"] if named else default_solvers(generated=True), timeout, folder)
    on_problems = {"solvers": solvers, "timeout": timeout, "folder": folder, "code": code_of(solvers, timeout, folder)}
    on_files = on_problems if named else on_problems | {"solvers": resolve_solvers(default_solvers(generated=False))}
    cells = []
    for grid in grids:
        for values in product(*grid.values()):
            options = dict(zip(grid, values, strict=True))
            check_problem(**options)
            cells += [cell(on_problem, options=options, seed=seed, **on_problems) for seed in seeds]
    for table in files:
        file: dict[str, Any] = {key: tuple(value) if isinstance(value, list) else value for key, value in table.items()}
        file |= {key: (file[key],) for key in ("drop", "keep") if isinstance(file.get(key), str)}
        file["path"] = str(Path(folder, table["path"]))
        file["digest"] = file_digest(file["path"])
        if _dataset(**file).y.size < settings["folds"]:
            raise ValueError(f"{table['path']} has fewer rows than the {settings['folds']} folds.")
        name = ": ".join([Path(table["path"]).name, *filter(None, [table.get("target")])])
        name += f" ({files.index(table) + 1})" * (len(files) > 1)
        splits = product(seeds, [settings["folds"]], range(settings["folds"]))
        cells += [cell(on_fold, file=file, name=name, split=split, **on_files) for split in splits]

    varied = [key for key in _PROBLEM_KEYS if len({str(v) for grid in grids for v in grid.get(key, [None])}) > 1]
    by = ["design", *(key for key in varied if key != "design")]
    return Study(
        str(settings["title"] or path.stem),
        lambda full: cells,
        tables=lambda rows: {"solvers": summarise(rows, by)},
        plots=_plots(grids, by),
    )


def _plots(grids: list[dict[str, Any]], by: list[str]) -> list[Plot]:
    caption = "Each point is one fit, tuning included. Lower is more accurate, and further left is faster."
    plots = [Plot("frontier", caption, "scatter", "seconds", "test_mse", panel="design", log="xy")]
    for key in by[1:]:
        values = [value for grid in grids for value in grid.get(key, [])]
        log = "xy" if all(not isinstance(value, str) and value > 0 for value in values) else "y"
        for measure in ("squared_error", "seconds"):
            caption = f"Medians and quartiles by {key}, over the seeds and the rest of the grid. Lower is better."
            plots.append(Plot(f"{measure}-by-{key}", caption, "line", key, measure, panel="design", log=log))
    return plots
