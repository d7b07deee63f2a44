"""Every estimator beside its nearest peer on unfamiliar input, at ten times the size, and from a new process."""

import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from sparsebench.common import Array, Matrix
from sparsebench.estimators.descent.sensing import MatrixSensing
from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.measure import Row
from sparsebench.harness.solvers import SOLVERS
from sparsebench.harness.timing import pass_seconds, timed
from sparsebench.problems.generator import Problem, make_problem
from sparsebench.problems.matrices import make_matrix_problem
from sparsebench.studies.processes import commands, start_up
from sparsebench.studies.rounds import in_rounds
from sparsebench.studies.standings import Ratio, figure, least, timing_ratio
from sparsebench.studies.study import Claim, Plot, Study, every, speedup, targets
from sparsebench.studies.tools import select

_Call = tuple[str, str]  # a solver and one of its methods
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
_OURS = [name for name, solver in SOLVERS.items() if solver.ours and solver.outcome == "continuous"]
_TUNED = "sklearn-lasso-cv"
_DEFAULTS = {
    "hadamard-cv": ("fit", "predict"),
    "spike-slab": ("fit", "predict"),
    "hadamard-increasing": ("fit", "predict"),
    "lasso-cv": ("fit", "predict"),
    "lasso": ("fit", "predict"),
    "online": ("fit", "partial_fit", "predict"),
}
_TIMES = ("seconds", "seconds_se", "repeats")
_SIZES = {"base": (300, 2000), "rows": (3000, 2000), "columns": (300, 20_000)}


def _peer(name: str, call: str) -> str:
    """scikit-learn's counterpart. Its linear models all predict alike."""
    if call == "partial_fit":
        return "sklearn-sgd"
    if call == "fit" and name == "enet":
        return "sklearn-enet"
    return "sklearn-lasso" if call == "predict" or SOLVERS[name].fixed_alpha else _TUNED


def _learn(model: Any, call: str, X: Matrix, y: Array) -> Any:
    model = getattr(clone(model), call)(X, y)
    return model, model.coef_  # an online model works it out when asked, and that time counts


def _measure(problem: Problem, X: Matrix, calls: list[_Call], rivals: list[_Call]) -> dict[_Call, Row]:
    """The status, time and test error of each call. A solver learns before it predicts; rivals are timed in rounds."""
    models: dict[str, Any] = {}
    measured: dict[_Call, Row] = {}
    to_repeat: dict[_Call, Callable[[], Any]] = {}
    learning = [(name, _calls(name)[0]) for name, call in calls if call == "predict"]
    for name, call in dict.fromkeys(learning + calls):
        if call != "predict":
            work = partial(_learn, SOLVERS[name].make_for(problem.X, problem.y), call, X, problem.y)
        elif name in models:
            work = partial(models[name].predict, X)
        else:  # it refused to learn
            measured[name, call] = measured[name, _calls(name)[0]]
            continue
        try:
            timing = timed(work, 1 if (name, call) in rivals else 15)
        except ValueError as error:
            measured[name, call] = {"status": f"skipped: {error}"}
            continue
        mse = np.nan
        if call != "predict":
            model, coef = timing.result
            models.setdefault(name, model)
            mse = problem.excess_risk(coef, np.sum(model.intercept_)) + problem.noise**2
        measured[name, call] = {"status": "ok", "seconds": timing.seconds, "mse": mse}
        if (name, call) in rivals:
            to_repeat[name, call] = work
    return measured | {key: measured[key] | times for key, times in in_rounds(to_repeat, repeats=5).items()}


def on_case(case: str, full: bool) -> list[Row]:
    """Each call of each solver. At the quick size a large case has only the defaults, and no `LassoCV` if wide."""
    shape, options = _CASES[case]
    problem, small = make_problem(*shape, **options, random_state=7), full or case not in _LARGE
    X, one_pass = _LAYOUTS.get(case, lambda X: X)(problem.X), pass_seconds(problem.X)
    null = problem.excess_risk(0 * problem.coef) + problem.noise**2

    def peer_of(name: str, call: str) -> str:
        too_slow = not small and _peer(name, call) == _TUNED and shape[1] > shape[0]  # it takes minutes there
        return "" if too_slow else _peer(name, call)

    ours = [(name, call) for name in _OURS if small or name in _DEFAULTS for call in _calls(name)]
    peers = [(peer, call) for name, call in ours if (peer := peer_of(name, call))]
    rivals = [(name, call) for name, call in ours if name in _DEFAULTS] + peers
    with warnings.catch_warnings(action="ignore"):
        measured = _measure(problem, X, ours + peers, rivals)

    def compared(name: str, call: str) -> Row:
        row, peer = dict(measured[name, call]), peer_of(name, call)
        if row["status"] != "ok":
            return row
        mse = row.pop("mse")
        row |= {"passes": row["seconds"] / one_pass, "mse_over_null": mse / null}
        if not peer:
            return row
        theirs = measured[peer, call]
        row |= {
            "peer": peer,
            "time_over_peer": row["seconds"] / theirs["seconds"],
            "mse_over_peer": mse / theirs["mse"],
        }
        return row | {f"peer_{column}": theirs[column] for column in _TIMES}

    return [{"case": case, "solver": name, "call": call} | compared(name, call) for name, call in ours]


def _calls(name: str) -> tuple[str, ...]:
    """For a plain online learner, `fit` is one `partial_fit`; its model is then asked to predict."""
    online = hasattr(SOLVERS[name].make_example(), "partial_fit")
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


def _speeds(cases: pd.DataFrame) -> list[Ratio]:
    """The peer's time over ours in each case."""
    return [
        timing_ratio(1 / row["time_over_peer"], row, {column: row.get(f"peer_{column}") for column in _TIMES})
        for _, row in cases.iterrows()
    ]


def _call_claim(rows: pd.DataFrame, name: str, call: str) -> Claim:
    cases = _beside_peer(rows, name, call)
    return speedup(
        f"{name}'s {call} is on no input slower than scikit-learn's",
        f"The time of {_peer(name, call)}'s {call} over {name}'s. The least of {len(cases)} kinds of input, one seed",
        least(_speeds(cases)),
    )


def _start_claims(rows: pd.DataFrame) -> list[Claim]:
    start = rows.dropna(subset="process").set_index("process")
    seconds, ours, theirs = start["seconds"], start.loc["later fit"], start.loc["scikit-learn's fit"]
    return [
        speedup(
            "A new process fits a small problem in at most twice scikit-learn's time",
            "The time to start Python, import and fit 50 x 100: scikit-learn's LassoCV over compiled HadamardGDCV",
            timing_ratio(theirs["seconds"] / ours["seconds"], theirs, ours),
            target=0.5,
        ),
        Claim(
            "The very first fit, which compiles, takes at most 15 seconds",
            "Seconds for a new process to fit HadamardGDCV at 50 x 100 with nothing compiled, in one run",
            seconds["first fit"],
            high=15,
        ),
        Claim(
            "The command line shows its help within half a second",
            "Seconds for sparsebench --help, the better of two runs",
            seconds["--help"],
            high=0.5,
        ),
    ]


def _claims(rows: pd.DataFrame) -> list[Claim]:
    errors = _beside_peer(rows, "hadamard-cv", "fit")["mse_over_peer"]
    error = every(
        "On no input does HadamardGDCV predict much worse than scikit-learn's tuned Lasso",
        f"HadamardGDCV's test error over {_TUNED}'s. The worst of {len(errors)} kinds of input, one seed",
        errors,
        high=1.3,
    )
    memory = every(
        "Ten times the rows or columns take at most 12 times the memory",
        f"A fit's peak allocation over that at 300 x 2000. The worst of {len(_DEFAULTS)} default estimators, one seed",
        _tenfold(rows).loc[list(_DEFAULTS)].filter(like="memory"),
        high=12,
    )
    calls = [_call_claim(rows, name, call) for name in _DEFAULTS for call in _DEFAULTS[name]]
    return [*targets("accuracy", error), *targets("speed", *calls, memory, *_start_claims(rows))]


def _finding(rows: pd.DataFrame) -> str:
    calls = rows[rows["solver"].isin(list(_DEFAULTS))].dropna(subset="time_over_peer")
    ratios = calls["time_over_peer"]
    worst = calls.loc[ratios.idxmax()]
    return (
        f"Over {len(calls)} calls on {calls['case'].nunique()} kinds of input, our default estimators take a median of "
        f"{figure(ratios.median())} times scikit-learn's time, and {figure(ratios.max())} times at worst "
        f"({worst['solver']}'s {worst['call']}; {worst['case']})."
    )


STUDY = Study(
    "Every estimator on unfamiliar input, and start-up",
    _cells,
    _claims,
    _tables,
    plots=[
        Plot(
            call.replace("_", "-"),
            f"The counterpart is {peer}.",
            kind="scatter",
            x="time_over_peer",
            y="case",
            where=f"solver in {list(_DEFAULTS)} and call == '{call}'",
            log="x",
            title=f"Time of {whose} {call} beside scikit-learn's, on each kind of input",
            x_label="Our time ÷ scikit-learn's (under 1 is faster)",
            y_label="Input",
        )
        for call, whose, peer in (
            ("fit", "each default's", "Lasso for our Lasso, and LassoCV for the others"),
            ("predict", "each default's", "Lasso"),
            ("partial_fit", "the online default's", "SGDRegressor"),
        )
    ],
    method="Default settings on both sides; the Lasso is at alpha_max / 10. passes is the time over that of X @ w, and "
    "the test error is exact. The tenfold table starts from 300 x 2000, which fits in the cache where the others do "
    "not.",
    finding=_finding,
)
