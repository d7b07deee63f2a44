"""Mirror descent: its link to ridge regression and to Hadamard descent, and the offset stop (C17 to C20, C26)."""

import numpy as np
import pandas as pd

from sparsebench.common import Array
from sparsebench.estimators.mirror import MirrorDescent
from sparsebench.estimators.rademacher import offset_rademacher_complexity
from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.hitting import FLAGS_OFF, literal, path_errors
from sparsebench.harness.measure import Row
from sparsebench.problems.generator import Problem, make_problem
from sparsebench.studies.study import Claim, Plot, Study
from sparsebench.studies.tools import curve, median


def _path(problem: Problem, mirror: str, gamma: float, step: float, steps: int) -> MirrorDescent:
    model = MirrorDescent(mirror, gamma, step, max_iter=steps, store_path=True, record_every=1, **FLAGS_OFF)
    return model.fit(problem.X, problem.y)


def ridge(d: int, correlation: float, seed: int) -> list[Row]:
    """The exact risks of gradient flow at time 1 / penalty and of ridge, from their spectral filters."""
    X = make_problem(100, d, 0, design="equicorrelated", correlation=correlation, random_state=seed).X
    truth = np.random.default_rng(seed).normal(0, d**-0.5, d)
    _, singular, V = np.linalg.svd(X / 10, full_matrices=False)
    s, b, penalties = singular**2, V @ truth, np.geomspace(1e-3, 1e3, 49)

    def risk(kept: Array) -> Array:
        return truth @ truth - b @ b + ((1 - kept) ** 2 * b**2 + kept**2 / (100 * s)).sum(axis=1)

    flow, penalised = risk(1 - np.exp(-s / penalties[:, None])), risk(s / (s + penalties[:, None]))
    labels = {"case": f"d = {d}, correlation {correlation}", "seed": seed}
    rows = [{"part": "ridge", **labels, "ratio": (flow / penalised).max(), "minima": flow.min() / penalised.min()}]
    for method, values in {"gradient flow": flow, "ridge": penalised}.items() if seed == 0 else ():
        rows += curve(penalties, {"risk": values}, "penalty", part="risk", method=method, **labels)
    return rows


def offset(mirror: str, seed: int) -> list[Row]:
    """The authors' experiment: where the offset first reaches zero."""
    problem = make_problem(200, 100, 10, noise=5**0.5, random_state=seed)
    model = _path(problem, mirror, 1e-6, 0.1 if mirror == "hyperbolic" else 0.01, 600)
    errors, divergence = path_errors(model, problem), model.bregman_path(problem.coef)
    offsets = model.offset_path(problem.X, problem.y, problem.coef)
    stop, labels = int(np.argmax(offsets <= 0)), {"solver": f"mirror-{mirror}", "seed": seed}
    row = {"ratio": errors[stop] / errors.min(), "lag": abs(stop - divergence.argmin()), "squared_error": errors.min()}
    rows = [{"part": "offset", **labels, **row}]
    series = {"squared error": errors, "offset": offsets, "divergence over its start": divergence / divergence[0]}
    for name, values in series.items() if seed == 0 else ():
        rows += curve(range(0, 601, 5), {"value": values[::5]}, "n_iter", part="curves", quantity=name, **labels)
    return rows


def small_steps(eta: float) -> list[Row]:
    """The distance between Hadamard descent and the mirror descent that it tends to."""
    problem, steps = make_problem(100, 200, 5, design="rademacher", signs="positive", noise=0.5), round(3 / eta)
    hadamard = literal(problem, "constant", steps, init_scale=1e-3, step_size=eta, store_path=True, record_every=1)
    gap = hadamard.fit(problem.X, problem.y).coef_path_ - _path(problem, "hyperbolic", 2e-6, 4 * eta, steps).coef_path_
    return [{"part": "limit", "step_size": eta, "gap": np.abs(gap).max()}]


def slow_rate(n: int, seed: int) -> list[Row]:
    """The in-sample error at the first offset under eps, over eps."""
    problem = make_problem(n, 500, 5, design="rademacher", signs="positive", random_state=seed)
    eps = 5 * (np.log(500) / n) ** 0.5
    model = _path(problem, "hyperbolic", 1e-6, 0.05, 300)
    stop = np.argmax(model.offset_path(problem.X, problem.y, problem.coef) <= eps)
    error = np.mean((problem.X @ (model.coef_path_[stop] - problem.coef)) ** 2)
    return [{"part": "rate", "n_samples": n, "seed": seed, "ratio": error / eps}]


def complexity(radius: float | None) -> list[Row]:
    """The offset Rademacher complexity of 20 columns on 200 rows."""
    estimate = offset_rademacher_complexity(
        make_problem(200, 20, 0).X, 0.5, radius=radius, n_draws=200 if radius else 2000
    )
    return [{"part": "ball" if radius else "linear", "radius": radius, "complexity": estimate.mean}]


def _cells(full: bool) -> list[Cell]:
    seeds = range(30 if full else 10)
    return [
        *(cell(ridge, d=d, correlation=r, seed=s) for d, r in ((50, 0), (200, 0), (200, 0.5)) for s in seeds),
        *(cell(offset, mirror=mirror, seed=s) for mirror in ("hyperbolic", "euclidean") for s in range(40)),
        *(cell(small_steps, eta=eta) for eta in (1e-2, 1e-3, 1e-4)),
        *(cell(slow_rate, n=n, seed=s) for n in (100, 400, 1600) for s in seeds),
        *(cell(complexity, radius=radius) for radius in (None, 0.1, 0.3, 1, 3, 10)),
    ]


def _claims(rows: pd.DataFrame) -> list[Claim]:
    risk, minima = (median(rows, name, "case", part="ridge") for name in ("ratio", "minima"))
    ratio, lag, error = (median(rows, name, "solver", part="offset") for name in ("ratio", "lag", "squared_error"))
    gaps = median(rows, "gap", "step_size", part="limit").to_numpy()
    falls, rate = gaps[1:] / gaps[:-1], median(rows, "ratio", "n_samples", part="rate").max()
    maps = error["mirror-hyperbolic"] / error["mirror-euclidean"]
    return [
        Claim("C17 risk", "Gradient flow's risk stays near ridge's (largest ratio)", risk.max(), 1.1, 1.69),
        Claim(
            "C17 best",
            "Their least risks are close (the ratio furthest from 1)",
            max(minima, key=lambda r: abs(r - 1)),
            0.9,
            1.22,
        ),
        Claim("C18 stop", "The offset stop is near the best (error ratio)", ratio.max(), high=1.25),
        Claim("C18 divergence", "The divergence falls until that stop (steps apart)", lag.max(), high=2),
        Claim("C18 map", "The mirror map matters (hyperbolic over Euclidean error)", maps, high=0.35),
        Claim(
            "C19",
            "Hadamard descent tends to mirror descent (fall per decade of step)",
            max(falls, key=lambda f: abs(f - 10)),
            8,
            12,
        ),
        Claim("C20", "The offset stop has the slow l1 rate (error over its bound)", rate, high=1),
        Claim(
            "C26",
            "The offset complexity of a linear class is rank / (c n)",
            median(rows, "complexity", part="linear"),
            0.19,
            0.21,
        ),
    ]


STUDY = Study(
    "Mirror descent, ridge regression and the offset stop",
    _cells,
    _claims,
    plots=[
        Plot(
            "ridge",
            "Gradient flow stopped at time 1 / penalty has nearly the risk of ridge at that penalty.",
            *("line", "penalty", "risk", "method", "case", "part == 'risk'", "xy"),
        ),
        Plot(
            "offset",
            "The divergence from the truth falls until the offset crosses zero, which is also near the least error.",
            *("line", "n_iter", "value", "solver", "quantity", "part == 'curves'"),
        ),
        Plot(
            "limit",
            "The gap between Hadamard descent and hyperbolic mirror descent is in proportion to the step.",
            *("line", "step_size", "gap", "part", "", "part == 'limit'", "xy"),
        ),
        Plot(
            "complexity",
            "The offset complexity of an l1 ball rises with its radius to that of the linear class, 0.2.",
            *("line", "radius", "complexity", "part", "", "part == 'ball'", "x"),
        ),
    ],
    method="The offset stop needs the true coefficients, so it is a diagnostic and not a usable rule. The ridge "
    "risks are exact expectations over the noise.",
)
