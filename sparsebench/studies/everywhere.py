"""Every estimator beside its nearest peer on unfamiliar input, at ten times the size, and from a new process."""

import tracemalloc
import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from sparsebench.common import Array, Matrix
from sparsebench.estimators.sensing import MatrixSensing
from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.measure import Row
from sparsebench.harness.solvers import SOLVERS
from sparsebench.harness.timing import pass_seconds, timed
from sparsebench.problems.generator import make_problem
from sparsebench.problems.matrices import make_matrix_problem
from sparsebench.studies.processes import commands, start_up
from sparsebench.studies.study import Claim, Plot, Study, every, measured_on
from sparsebench.studies.tools import select

_MEDIUM = (300, 3000, 8)
_CASES: dict[str, tuple[tuple[int, int, int], dict[str, Any]]] = {
    "50 x 20": ((50, 20, 3), {}),
    "300 x 3000": (_MEDIUM, {}),
    "50,000 x 200": ((50_000, 200, 10), {}),
    "1000 x 100,000": ((1000, 100_000, 10), {}),
    "sparse 20,000 x 200,000": ((20_000, 200_000, 20), {"design": "sparse", "density": 0.0005}),
    "float32": (_MEDIUM, {}),
    "Fortran order": (_MEDIUM, {}),
    "DataFrame": (_MEDIUM, {}),
    "pure noise": ((300, 3000, 0), {}),
    "dense signal": ((600, 400, 400), {}),
    "dense signal, tall": ((5000, 1000, 1000), {}),
    "dense signal, narrow": ((1000, 100, 100), {}),
    "nearly collinear": ((150, 300, 5), {"design": "toeplitz", "correlation": 0.999}),
}
_LARGE = ("1000 x 100,000", "sparse 20,000 x 200,000", "dense signal, tall")
_LAYOUTS = {"float32": lambda X: X.astype(np.float32), "Fortran order": np.asfortranarray, "DataFrame": pd.DataFrame}
_OURS = [name for name, solver in SOLVERS.items() if solver.ours]
_TUNED = "sklearn-lasso-cv"
_DEFAULTS = {
    "hadamard-cv": ("fit", "predict"),
    "hadamard-increasing": ("fit", "predict"),
    "lasso-cv": ("fit", "predict"),
    "lasso": ("fit", "predict"),
    "online": ("fit", "partial_fit", "predict"),
}
_SIZES = {"base": (300, 2000), "rows": (3000, 2000), "columns": (300, 20_000)}


def _peer(name: str, call: str) -> str:
    """scikit-learn's counterpart. Its linear models all predict alike."""
    if call == "partial_fit":
        return "sklearn-sgd"
    return "sklearn-lasso" if call == "predict" or SOLVERS[name].fixed_alpha else _TUNED


def _learn(model: Any, call: str, X: Matrix, y: Array) -> Any:
    model = getattr(clone(model), call)(X, y)
    return model, model.coef_  # an online model works it out when asked, and that time counts


def on_case(case: str, full: bool) -> list[Row]:
    """Each call of each solver. At the quick size a large case has only the defaults, and no `LassoCV` if wide."""
    shape, options = _CASES[case]
    problem, small = make_problem(*shape, **options, random_state=7), full or case not in _LARGE
    X, one_pass = _LAYOUTS.get(case, lambda X: X)(problem.X), pass_seconds(problem.X)
    null = problem.excess_risk(0 * problem.coef) + problem.noise**2

    @cache
    def measure(name: str, call: str) -> tuple[float, float, Any]:
        if call == "predict":
            return timed(partial(measure(name, _calls(name)[0])[2].predict, X), 15).seconds, np.nan, None
        seconds, _, (model, coef) = timed(
            partial(_learn, SOLVERS[name].make_for(problem.X, problem.y), call, X, problem.y), 15
        )
        return seconds, problem.excess_risk(coef, np.sum(model.intercept_)) + problem.noise**2, model

    def compared(name: str, call: str) -> Row:
        try:
            seconds, mse, _ = measure(name, call)
        except ValueError as error:
            return {"status": f"skipped: {error}"}
        row, peer = {"seconds": seconds, "passes": seconds / one_pass, "mse_over_null": mse / null}, _peer(name, call)
        if not small and peer == _TUNED and shape[1] > shape[0]:  # it takes minutes there
            return row | {"status": "ok"}
        theirs = measure(peer, call)
        return row | {
            "peer": peer,
            "time_over_peer": seconds / theirs[0],
            "mse_over_peer": mse / theirs[1],
            "status": "ok",
        }

    calls = {name: _calls(name) for name in _OURS if small or name in _DEFAULTS}
    with warnings.catch_warnings(action="ignore"):
        return [{"case": case, "solver": n, "call": call} | compared(n, call) for n in calls for call in calls[n]]


def _calls(name: str) -> tuple[str, ...]:
    """For a plain online learner, `fit` is one `partial_fit`; its model is then asked to predict."""
    online = hasattr(SOLVERS[name].make(), "partial_fit")
    return _DEFAULTS.get(name, ("partial_fit" if online else "fit", "predict"))


def _cost(fit: Callable[[], Any], X: Array) -> Row:
    seconds = timed(fit).seconds
    tracemalloc.start()
    fit()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {"seconds": seconds, "passes": seconds / pass_seconds(X), "peak_bytes": peak}


def growth(size: str) -> list[Row]:
    """Time and peak memory of every solver at one size."""
    (n, d), rows = _SIZES[size], []
    problem, (matrices, values, _) = make_problem(n, d, 8, random_state=7), make_matrix_problem(n, int(d**0.5), 1)
    jobs = {name: (SOLVERS[name].make_for(problem.X, problem.y), problem.X, problem.y) for name in _OURS}
    jobs["sensing"] = MatrixSensing(max_iter=200, early_stopping=False), matrices.reshape(n, -1), values
    with warnings.catch_warnings(action="ignore"):
        for name, (model, X, y) in jobs.items():
            rows.append({"size": size, "solver": name} | _cost(partial(_learn, model, "fit", X, y), X))
    return rows


def _cells(full: bool) -> list[Cell]:
    cases = [cell(on_case, case=case, full=full and case in _LARGE) for case in _CASES]
    return [*cases, *(cell(growth, size=size) for size in _SIZES), cell(start_up), cell(commands)]


def _tenfold(rows: pd.DataFrame) -> pd.DataFrame:
    wide = rows.dropna(subset="size").pivot(index="solver", columns="size")
    ratios = {
        f"{word}_at_10x_{size}": wide[measure][size] / wide[measure]["base"]
        for word, measure in (("time", "seconds"), ("passes", "passes"), ("memory", "peak_bytes"))
        for size in ("rows", "columns")
    }
    return pd.DataFrame(ratios).astype(float)


def _tables(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    calls = rows.dropna(subset="case").sort_values(["time_over_peer", "passes"], ascending=False)
    columns = ["case", "solver", "call", "seconds", "passes", "peer", "time_over_peer", "mse_over_peer"]
    default = calls["solver"].isin(list(_DEFAULTS))
    return {
        "worst first": calls.loc[default, columns],
        "worst of the others": calls.loc[~default, columns].drop_duplicates("solver"),
        "tenfold": _tenfold(rows).reset_index(),
        "start-up": rows.dropna(subset="process")[["process", "seconds"]],
    }


def _beside_peer(rows: pd.DataFrame, name: str, call: str) -> pd.DataFrame:
    """A call's cases, less those whose peer the quick size leaves out. A call that was refused stays, unmeasured."""
    cases = select(rows, solver=name, call=call)
    return cases[cases["peer"].notna() | (cases["status"] != "ok")]


def _claims(rows: pd.DataFrame) -> list[Claim]:
    start, tenfold = rows.dropna(subset="process").set_index("process")["seconds"], _tenfold(rows).loc[list(_DEFAULTS)]
    claims = []
    for name, calls in _DEFAULTS.items():
        for call in calls:
            cases, statement = (
                _beside_peer(rows, name, call),
                f"{name}'s {call} is no slower than {_peer(name, call)}'s",
            )
            speed = every(f"{name} {call}", f"{statement} (time ratio)", cases["time_over_peer"], high=1)
            claims += measured_on(f"The worst of {len(cases)} cases, one seed", speed)
    errors = _beside_peer(rows, "hadamard-cv", "fit")["mse_over_peer"]
    warm = start["later fit"] / start["scikit-learn's fit"]
    return [
        *claims,
        *measured_on(
            f"The worst of {len(errors)} cases, one seed",
            every("error", "HadamardGDCV's test error is not far over sklearn-lasso-cv's (ratio)", errors, high=1.3),
        ),
        *measured_on(
            f"From 300 x 2000; the worst of {len(_DEFAULTS)} defaults, one seed",
            every(
                "memory", "Peak memory at 10 times the rows or columns (ratio)", tenfold.filter(like="memory"), high=12
            ),
        ),
        Claim("warm start", "A new process's fit of 50 x 100 over scikit-learn's (each the best of 3)", warm, high=2),
        Claim("cold start", "Seconds for that fit with nothing compiled (one run)", start["first fit"], high=15),
        Claim("help", "Seconds for --help (the best of 2)", start["--help"], high=0.5),
    ]


STUDY = Study(
    "Every estimator on unfamiliar input, and start-up",
    _cells,
    _claims,
    _tables,
    [
        Plot(
            "ratios",
            "Time of the default estimators over that of scikit-learn's counterpart. Left of 1 is faster.",
            *("scatter", "time_over_peer", "case"),
            panel="call",
            where=f"solver in {list(_DEFAULTS)}",
            log="x",
        )
    ],
    "Default settings on both sides; the Lasso is at alpha_max / 10. passes is the time over that of X @ w, and the "
    "test error is exact. The tenfold table starts from 300 x 2000, which fits in the cache where the others do not.",
)
