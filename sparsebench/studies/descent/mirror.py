"""Mirror descent: its link to ridge regression and to Hadamard descent, and the offset stop."""

import numpy as np
import pandas as pd
from scipy import linalg
from sklearn.linear_model import Ridge

from sparsebench.common import Array
from sparsebench.estimators.descent.mirror import MirrorDescent
from sparsebench.estimators.descent.rademacher import offset_rademacher_complexity
from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.hitting import FLAGS_OFF, literal, path_errors
from sparsebench.harness.measure import Row
from sparsebench.harness.metrics import squared_error
from sparsebench.problems.generator import Problem, make_problem
from sparsebench.studies.study import Claim, Plot, Study, every, measured_on
from sparsebench.studies.tools import curve, median, seed_count, select, successive_ratios

_FLOW_STEPS = 100  # the fewest; at these, descent's spectral filter is within 0.003 of gradient flow's


def _path(problem: Problem, mirror: str, gamma: float, step: float, steps: int) -> MirrorDescent:
    model = MirrorDescent(mirror, gamma, step, max_iter=steps, store_path=True, record_every=1, **FLAGS_OFF)
    return model.fit(problem.X, problem.y)


def _flow(X: Array, y: Array, time: float, top_eigenvalue: float) -> Array:
    """Gradient descent to the time `2 * step_size * steps`, in steps too short to overshoot."""
    steps = max(_FLOW_STEPS, int(np.ceil(time * top_eigenvalue)))
    model = MirrorDescent("euclidean", step_size=time / (2 * steps), max_iter=steps, record_every=steps, **FLAGS_OFF)
    return model.fit(X, y).coef_


def ridge(d: int, correlation: float, seed: int) -> list[Row]:
    """The risks of `MirrorDescent("euclidean")` at time 1 / penalty and of scikit-learn's `Ridge`, with noise 1.

    Both are linear in y and act on each left singular vector of X apart, so two fits give the exact risk: the
    bias is that of a fit to the noiseless response, and the variance is the squared norm of a fit to the vectors' sum.
    """
    n, penalties = 100, np.geomspace(1e-3, 1e3, 25)
    X = make_problem(n, d, 0, design="equicorrelated", correlation=correlation, random_state=seed).X
    truth = np.random.default_rng(seed).normal(0, d**-0.5, d)
    vectors, singular_values, _ = linalg.svd(X, full_matrices=False)
    responses, top_eigenvalue = (X @ truth, vectors.sum(axis=1)), singular_values[0] ** 2 / n

    def risk(signal_fit: Array, noise_fit: Array) -> float:
        return squared_error(signal_fit, truth) + noise_fit @ noise_fit

    flow = np.array([risk(*(_flow(X, y, 1 / penalty, top_eigenvalue) for y in responses)) for penalty in penalties])
    ridges = [Ridge(n * penalty, fit_intercept=False) for penalty in penalties]
    penalised = np.array([risk(*model.fit(X, np.column_stack(responses)).coef_) for model in ridges])
    labels = {"case": f"d = {d}, correlation {correlation}", "seed": seed}
    rows = [{"part": "ridge", **labels, "ratio": (flow / penalised).max(), "minima": flow.min() / penalised.min()}]
    if seed == 0:
        for method, values in {"gradient descent": flow, "ridge": penalised}.items():
            rows += curve(penalties, {"risk": values}, "penalty", part="risk", method=method, **labels)
    return rows


def offset(mirror: str, seed: int) -> list[Row]:
    """The authors' experiment: where the offset first reaches zero."""
    problem = make_problem(200, 100, 10, noise=5**0.5, random_state=seed)
    model = _path(problem, mirror, 1e-6, 0.1 if mirror == "hyperbolic" else 0.01, 600)
    errors, divergence = path_errors(model, problem), model.bregman_path(problem.coef)
    offsets = model.offset_path(problem.X, problem.y, problem.coef)
    labels, row = {"solver": f"mirror-{mirror}", "seed": seed}, {"squared_error": errors.min()}
    if (offsets <= 0).any():
        stop = np.argmax(offsets <= 0)
        row |= {"ratio": errors[stop] / errors.min(), "lag": abs(stop - divergence.argmin())}
    rows = [{"part": "offset", **labels, "ratio": np.nan, "lag": np.nan, **row}]
    series = {"squared error": errors, "offset": offsets, "divergence over its start": divergence / divergence[0]}
    if seed == 0:
        for name, values in series.items():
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
    reached = model.offset_path(problem.X, problem.y, problem.coef) <= eps
    error = np.mean((problem.X @ (model.coef_path_[reached.argmax()] - problem.coef)) ** 2) if reached.any() else np.nan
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
    ridges, stops = select(rows, part="ridge"), select(rows, part="offset")
    ratio, error = (median(stops, name, "solver") for name in ("ratio", "squared_error"))
    maps = error["mirror-hyperbolic"] / error["mirror-euclidean"]
    falls = successive_ratios(median(rows, "gap", "step_size", part="limit"))
    return [
        *measured_on(
            f"n = 100, exact risks at 25 penalties, 1e-3 to 1e3; the worst of 3 designs x {seed_count(ridges)} seeds",
            every(
                "Gradient descent stopped at time t has nearly the risk of ridge at penalty 1 / t",
                "Largest ratio of gradient descent's risk to ridge's along the path",
                ridges["ratio"],
                low=1.1,
                high=1.69,
            ),
            every(
                "Gradient descent at its best stop is about as accurate as ridge at its best penalty",
                "Least risk of gradient descent over the least risk of ridge",
                ridges["minima"],
                low=0.9,
                high=1.22,
            ),
        ),
        *measured_on(
            f"200 x 100, 600 steps, both mirror maps, {seed_count(stops)} seeds",
            every(
                "Stopping mirror descent when its offset reaches zero gives nearly the least error",
                "Squared error at that stop over the least on the path, the worse median of the two maps",
                ratio,
                high=1.25,
            ),
            every(
                "Mirror descent approaches the truth until its offset reaches zero",
                "Steps between that point and the least Bregman divergence from the truth, in the worst run",
                stops["lag"],
                high=2,
            ),
            Claim(
                "On a sparse signal, the hyperbolic mirror map is far more accurate than the Euclidean",
                "Median least squared error on the path, hyperbolic over Euclidean",
                maps,
                high=0.35,
            ),
        ),
        *measured_on(
            "100 x 200, steps 1e-2 to 1e-4, one seed",
            every(
                "Descent on u*u - v*v becomes hyperbolic mirror descent as its step shrinks",
                "Factor by which the largest gap between their paths falls for a tenth of the step, at worst",
                falls,
                low=8,
                high=12,
            ),
        ),
        *measured_on(
            f"d = 500, n = 100, 400 and 1600; the worst median of {seed_count(rows, part='rate')} seeds. A weak test: "
            "an offset under eps nearly forces it, so it mainly shows that the stop is reached in 300 steps",
            every(
                "Mirror descent stopped by its offset attains the slow rate, sqrt(ln d / n)",
                "In-sample error at the first offset under eps = 5 sqrt(ln d / n), over eps",
                median(rows, "ratio", "n_samples", part="rate"),
                high=1,
            ),
        ),
        *measured_on(
            "200 x 20, c = 0.5; the mean of 2000 draws",
            Claim(
                "The offset Rademacher complexity of linear models is their rank over c n",
                "The simulated complexity with offset weight c, for which the formula gives 0.2",
                median(rows, "complexity", part="linear"),
                low=0.19,
                high=0.21,
            ),
        ),
    ]


def _finding(rows: pd.DataFrame) -> str:
    worst = select(rows, part="ridge")["ratio"].max(skipna=False)
    error = median(rows, "squared_error", "solver", part="offset")
    return (
        f"Early-stopped gradient descent has at most {worst:.2f} times the risk of ridge at the matching penalty; on a "
        f"sparse signal, the hyperbolic mirror map gives {error['mirror-hyperbolic'] / error['mirror-euclidean']:.2f} "
        "times the least squared error of the Euclidean map."
    )


STUDY = Study(
    "Mirror descent, ridge regression and the offset stop",
    _cells,
    _claims,
    plots=[
        Plot(
            "ridge",
            "100 rows, one seed. The risk is the exact expected squared error of the coefficients.",
            kind="line",
            x="penalty",
            y="risk",
            hue="method",
            panel="case",
            where="part == 'risk'",
            log="xy",
            x_label="ridge's penalty, or 1 / descent's stopping time",
            y_label="expected squared error",
            title="Does stopping early act like a ridge penalty?",
            names={"method": ""},
        ),
        Plot(
            "offset",
            "One run. In theory the divergence from the truth falls until the offset crosses zero. Offsets over 0.5 "
            "are left out.",
            kind="line",
            x="n_iter",
            y="value",
            panel="quantity",
            where="part == 'curves' and quantity != 'offset' or quantity == 'offset' and value < 0.5",
            x_label="iterations",
            y_label="value of each panel's quantity",
            title="Is the error least where the offset crosses zero?",
            names={
                "mirror-hyperbolic": "hyperbolic mirror map",
                "mirror-euclidean": "Euclidean mirror map",
                "squared error": "squared error of the coefficients",
                "offset": "offset, near zero",
                "divergence over its start": "divergence from the truth, over its first value",
            },
        ),
        Plot(
            "limit",
            "100 x 200, one seed. In theory the gap is in proportion to the step.",
            kind="line",
            x="step_size",
            y="gap",
            hue="part",
            where="part == 'limit'",
            log="xy",
            x_label="step size",
            y_label="largest gap between the two paths",
            title="Does descent on u*u - v*v become mirror descent as its step shrinks?",
        ),
        Plot(
            "complexity",
            "200 x 20 and c = 0.5. With no bound on the l1 norm, theory gives rank / (c n) = 0.2.",
            kind="line",
            x="radius",
            y="complexity",
            hue="part",
            where="part == 'ball'",
            log="x",
            x_label="bound on the l1 norm of the coefficients",
            y_label="offset Rademacher complexity",
            title="The complexity of linear models in an l1 ball",
        ),
    ],
    method="The offset is an iterate's training loss less the truth's, plus the mean squared gap between their "
    "predictions. It needs the true coefficients, so it is a diagnostic and not a usable rule. The risks "
    "of gradient descent and ridge come from their fits, and are exact expectations over the noise.",
    finding=_finding,
)
