"""The problems of a sweep: each point of its `[[problems]]` grids, and its `[[files]]`."""

import inspect
import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

from sparsebench.common import check_choice
from sparsebench.harness.data import Data
from sparsebench.harness.tasks import announce
from sparsebench.problems.arguments import check_problem
from sparsebench.problems.designs import DESIGNS
from sparsebench.problems.frames import observe
from sparsebench.problems.generator import make_problem
from sparsebench.problems.loading import load_file
from sparsebench.studies.sweep.keys import Table, axes_of, require, tables_of

MAX_DRAWS = 100_000
DEFAULTS = {name: parameter.default for name, parameter in inspect.signature(make_problem).parameters.items()}
_SHAPE = ("n_samples", "n_features", "n_nonzero")
_FILE_KEYS = list(inspect.signature(load_file).parameters)


class Setting(NamedTuple):
    """A generated problem but for its seed, or a data set."""

    labels: Table  # the columns that describe it; None where an argument does not apply, or is derived from another
    seeds: Sequence[int]
    options: Table  # of `make_problem`; empty for a data set
    data: Data | None = None
    outcome: str = "continuous"


class _Design(NamedTuple):
    name: str
    value: str | Data


def column_of(argument: str) -> str:
    """The column that holds an argument of `make_problem`. In a row, `n_nonzero` is the fitted count."""
    return {"n_nonzero": "true_nonzero", "random_state": "seed"}.get(argument, argument)


def read_settings(problems: Any, files: Any, seeds: Sequence[int], folds: int, folder: str) -> list[Setting]:
    """Every setting, checked. One that two grids share comes once."""
    grids = [_axes(table, seeds) for table in tables_of(problems, "problems", DEFAULTS)]
    data_sets = tables_of(files, "files", [*_FILE_KEYS, "name", "outcome", "group", "time", "X", "y"])
    draws = sum(math.prod(map(len, axes.values())) for axes in grids) + len(data_sets) * len(seeds) * folds
    if not 0 < draws <= MAX_DRAWS:
        raise ValueError(f"its [[problems]] and [[files]] make {draws:,} draws; a study has from 1 to {MAX_DRAWS:,}.")
    names: dict[Any, str] = {}
    settings = [setting for axes in grids for setting in _grid_points(axes, folder, names)]
    for number, table in enumerate(data_sets, 1):
        suffix = f" ({number})" if len(data_sets) > 1 and "name" not in table else ""
        settings.append(_data_set(table, suffix, seeds, folds, folder, names))
    return settings


def _axes(table: Table, seeds: Sequence[int]) -> dict[str, Sequence[Any]]:
    axes: dict[str, Any] = axes_of({"design": DEFAULTS["design"]} | table, "problems")
    if all(isinstance(size, Real) for size in axes.get("signal", [None])):  # one vector of sizes
        axes["signal"] = [axes["signal"]]
    return {"random_state": seeds} | axes


def _grid_points(axes: dict[str, Sequence[Any]], folder: str, names: dict[Any, str]) -> Iterator[Setting]:
    others = {key: values for key, values in axes.items() if key not in ("design", "random_state")}
    seeds = axes["random_state"]
    if not all(type(seed) is int and seed >= 0 for seed in seeds):
        raise ValueError(f"random_state must list integers of at least 0, got {seeds}.")
    for given in axes["design"]:
        design = _design(given, folder, names)
        X = design.value.load() if isinstance(design.value, Data) else None
        whole = {} if X is None else {"n_samples": X.shape[0], "n_features": X.shape[1]}
        require(whole | others, "problems", _SHAPE)
        for values in product(*others.values()):
            options = whole | dict(zip(others, values, strict=True))
            options = _for_design(options, design.name, axes["design"])
            check_problem(**options, design=design.value if X is None else X)
            outcome = options.get("outcome", DEFAULTS["outcome"])
            yield Setting(_labels(options, design.name), seeds, options | {"design": design.value}, None, outcome)


def _for_design(options: Table, design: str, designs: Sequence[Any]) -> Table:
    """In a grid of several designs, `correlation` and `density` go to those that take them."""
    taken = {DESIGNS[name].parameter for name in designs if isinstance(name, str) and name in DESIGNS}
    own = DESIGNS[design].parameter if design in DESIGNS else ""
    return {key: value for key, value in options.items() if key == own or key not in taken}


def _design(given: Any, folder: str, names: dict[Any, str]) -> _Design:
    if isinstance(given, str) and (given in DESIGNS or not (Path(given).suffix or Path(folder, given).is_file())):
        check_choice("design", given, DESIGNS)
        return _Design(given, given)
    if isinstance(given, str | Path | Mapping):
        table = given if isinstance(given, Mapping) else {"path": given}
        [options] = tables_of(table, "problems.design", _FILE_KEYS, ["path"])
        data, name = Data.from_file(options, folder, design_only=True), Path(options["path"]).name
    else:
        data, name = Data.in_memory(given), "data"
    return _Design(_distinct(name, data, names), data)


def _distinct(name: str, data: Data, names: dict[Any, str]) -> str:
    """A name that no other data of the study has, since results are grouped by it."""
    if data not in names:
        taken = {*names.values(), *DESIGNS}
        names[data] = f"{name} ({len(names) + 1})" if name in taken else name
    return names[data]


def _labels(options: Table, design: str) -> Table:
    values = {key: value for key, value in (DEFAULTS | options).items() if key not in ("design", "random_state")}
    if design in DESIGNS and values.get(DESIGNS[design].parameter, 0) is None:
        values[DESIGNS[design].parameter] = DESIGNS[design].default
    if values["noise"] is None and values["snr"] is None:
        values["noise"] = 1.0
    if not isinstance(values["signal"], str):
        values["signal"] = " ".join(f"{size:g}" for size in values["signal"])
    return {"design": design} | {column_of(key): value for key, value in values.items()}


def _data_set(
    table: Table, suffix: str, seeds: Sequence[int], folds: int, folder: str, names: dict[Any, str]
) -> Setting:
    options = {key: value for key, value in table.items() if key not in ("name", "outcome")}
    if "X" in table:
        [arrays] = tables_of(options, "files", ["X", "y", "group", "time"], ["y"])
        data, name = Data.in_memory(observe(*map(arrays.get, ("X", "y", "group", "time")))), "data"
    else:
        require(table, "files", ["path"])
        data = Data.from_file(options, folder)
        name = ": ".join([Path(table["path"]).name, *filter(None, [table.get("target")])])
    name = _distinct(str(table.get("name", name)) + suffix, data, names)
    rows = data.load()
    if rows.dependence:
        rows.dependence.check(folds)
    if rows.y.size < folds:
        raise ValueError(f"{name} has fewer rows than the {folds} folds.")
    return Setting({"design": name}, seeds, {}, data, announce(rows, table.get("outcome"))[0])
