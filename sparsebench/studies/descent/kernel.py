"""What the dense step costs, what a second thread gains, and how time and memory grow with the columns."""

import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import pandas as pd
import psutil
from sklearn.base import clone

from sparsebench.common import Matrix
from sparsebench.engines.threads import limit_threads
from sparsebench.estimators.descent.sensing import MatrixSensing
from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.hitting import literal, quiet
from sparsebench.harness.measure import Row
from sparsebench.harness.solvers import SOLVERS
from sparsebench.harness.tasks import problem_labels
from sparsebench.harness.timing import pass_seconds, timed
from sparsebench.problems.generator import make_problem
from sparsebench.studies.standings import figure
from sparsebench.studies.study import Claim, Plot, Study, every, measured_on, targets
from sparsebench.studies.tools import select

_SMALL, _LARGE = (200, 500), [(2000, 20_000), (80_000, 500), (8000, 5000)]
_OTHERS = ("product", "mirror-hyperbolic", "mirror-euclidean", "boosting-l2", "lasso-ista", "lasso-fista", "sensing")
_GROWN = ("hadamard-cv", "hadamard-increasing", "hadamard-dense", "lasso", "lasso-cv")


class _Seconds(NamedTuple):
    one_thread: float
    two_threads: float
    one_pass: float  # over X, on one thread


def _by_threads(call: Callable[[], Any], X: Matrix) -> _Seconds:
    """The best of each time. They are taken in turn, since a machine's pace drifts."""
    fits: dict[int, list[float]] = {1: [], 2: []}
    passes = []
    for threads in (1, 2) * 3:
        with limit_threads(threads):
            fits[threads].append(timed(call).seconds)
        passes.append(pass_seconds(X))
    return _Seconds(min(fits[1]), min(fits[2]), min(passes))


def step(shape: tuple[int, int], dtype: str) -> list[Row]:
    """A whole fit of the literal recursion, over its number of steps."""
    problem, steps = make_problem(*shape, 10, design="rademacher"), 2000 if shape == _SMALL else 100
    X, model = problem.X.astype(dtype), literal(problem, "constant", steps, engine="dense")
    one, two, one_pass = _by_threads(lambda: model.fit(X, problem.y), X)
    row = {"part": "step", "solver": "hadamard-dense", "dtype": dtype, "large": shape != _SMALL}
    row |= {"seconds": one / steps, "passes": one / steps / one_pass, "two_thread_speedup": one / two}
    return [problem_labels(problem) | row]


def other_step(solver: str) -> list[Row]:
    """The extra time of 60 more steps of another first-order method, with its default guard if it has one."""
    problem, named = make_problem(2500, 10_000, 10, design="toeplitz"), SOLVERS.get(solver)
    dense: dict[str, Any] = {"early_stopping": False, "engine": "dense"}
    model: Any = (
        MatrixSensing(**dense) if named is None else named.make(**{"alpha": 1e-3} if named.fixed_alpha else dense)
    )
    with quiet():
        few, many = (timed(partial(clone(model).set_params(max_iter=t).fit, problem.X, problem.y)) for t in (20, 80))
    seconds = (many.seconds - few.seconds) / (many.result.n_iter_ - few.result.n_iter_)
    row = {"part": "other", "solver": solver, "seconds": seconds, "passes": seconds / pass_seconds(problem.X)}
    return [problem_labels(problem) | row]


def growth(solver: str, n_features: int) -> list[Row]:
    """Time, the gain of a second thread, and peak memory over the size of X."""
    problem = make_problem(500, n_features, 15)
    X, y = problem.X, problem.y
    model = SOLVERS[solver].make_for(X, y)
    if solver == "hadamard-dense":
        model.set_params(max_iter=30, early_stopping=False)
    one, two, _ = _by_threads(lambda: model.fit(X, y), X)
    tracemalloc.start()
    model.fit(X, y)
    copies = tracemalloc.get_traced_memory()[1] / X.nbytes
    tracemalloc.stop()
    row = {"part": "growth", "solver": solver, "seconds": one, "two_thread_speedup": one / two, "copies": copies}
    return [problem_labels(problem) | row]


def _cells(full: bool) -> list[Cell]:
    shapes = [_SMALL, *_LARGE[: 3 if full else 2]]
    return [
        *(cell(step, shape=shape, dtype=dtype) for shape in shapes for dtype in ("float64", "float32")),
        *(cell(other_step, solver=solver) for solver in _OTHERS),
        *(cell(growth, solver=solver, n_features=d) for solver in _GROWN for d in (20_000, 200_000)),
    ]


def _tables(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    steps, grown = rows[rows["part"] == "step"], rows[rows["part"] == "growth"]
    return {
        "dense step": steps[["n_samples", "n_features", "dtype", "seconds", "passes", "two_thread_speedup"]],
        "other steps": rows.loc[rows["part"] == "other", ["solver", "seconds", "passes"]],
        "growth": grown[["solver", "n_features", "seconds", "two_thread_speedup", "copies"]],
    }


def _claims(rows: pd.DataFrame) -> list[Claim]:
    steps, grown = select(rows, part="step"), select(rows, part="growth")
    large, small = select(steps, large=True), select(steps, large=False)
    narrow, wide = (select(grown, n_features=d).set_index("solver") for d in (20_000, 200_000))
    others, gain = select(rows, part="other")["passes"], "two_thread_speedup"
    threads = "Time on one thread over time on two"
    step_claims = [
        every(
            "On large data, a dense step costs about one pass over X",
            "A step's time over that of one product X @ w, with 40 million entries",
            large["passes"],
            high=1.3,
        )
    ]
    growth_claims = [
        every("A fit holds at most one copy of X", "Peak allocation over the size of X", grown["copies"], high=1.05),
        every(
            "Ten times the columns take at most 12 times as long",
            "A fit's time at the larger d over that at the smaller",
            wide["seconds"] / narrow["seconds"],
            high=12,
        ),
    ]
    if (psutil.cpu_count() or 1) > 1:
        step_claims += [
            every(
                "Two threads speed up a large dense step", f"{threads}, with 40 million entries", large[gain], low=1.4
            ),
            every("Two threads do not slow a small dense step", f"{threads}, at 200 x 500", small[gain], low=0.9),
        ]
        growth_claims.append(
            every("Two threads speed up a very wide fit", f"{threads}, at the larger d", wide[gain], low=1)
        )
    other_claim = every(
        "A step of every other first-order method costs about one pass over X",
        "A step's time over that of one product X @ w",
        others,
        high=1.5,
    )
    return targets(
        "speed",
        *measured_on("The worst shape and precision, each at the best of three rounds; one seed", *step_claims),
        *measured_on(f"2500 x 10,000, steps 21 to 80; the worst of {len(_OTHERS)} methods, one seed", other_claim),
        *measured_on(f"n = 500, d = 20,000 and 200,000; the worst of {len(_GROWN)} solvers, one seed", *growth_claims),
    )


def _finding(rows: pd.DataFrame) -> str:
    large, copies = select(rows, part="step", large=True), select(rows, part="growth")["copies"]
    passes, gain = large["passes"], large["two_thread_speedup"]
    return (
        f"On large data a dense step costs {figure(passes.min())} to {figure(passes.max())} products X @ w, "
        f"two threads run it at {figure(gain.min())} to {figure(gain.max())} times the speed of one, "
        f"and a fit allocates at most {figure(copies.max())} times the size of X."
    )


STUDY = Study(
    "Cost of the dense step, threads and memory",
    _cells,
    _claims,
    _tables,
    plots=[
        Plot(
            "growth",
            "Time of a fit at 500 rows. A line that rises one decade has cost linear in the columns.",
            kind="line",
            x="n_features",
            y="seconds",
            where="part == 'growth'",
            log="xy",
            title="Time of a fit as the columns grow tenfold, at 500 rows",
            x_label="Columns d",
            y_label="Seconds (a tenfold rise is linear)",
        )
    ],
    method="passes is a step's time over that of one BLAS product X @ w on one thread; copies is a fit's peak "
    "allocation over the size of X. Run it with one job, on an idle machine.",
    finding=_finding,
)
