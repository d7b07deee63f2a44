"""What the descent does on its way: order of fitting, the start, the noiseless limit, overfitting (C9 to C12)."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linprog

from sparsebench.estimators.lasso import lasso_path
from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.hitting import first_step, literal, path_errors
from sparsebench.harness.measure import Row
from sparsebench.harness.metrics import squared_error
from sparsebench.problems.generator import make_problem
from sparsebench.studies.study import Claim, Plot, Study
from sparsebench.studies.tools import curve, holdout_descent, largest_rise, median, off_support

_ONES: dict[str, Any] = {"design": "rademacher", "signs": "positive"}


def beside_lasso() -> list[Row]:
    """The coefficients of descent and of the Lasso against their l1 norm."""
    problem = make_problem(100, 200, 4, design="rademacher", signal="geometric", amplitude=4)
    X, y = problem.X, problem.y
    descent = literal(problem, "increasing", 1300, init_scale=1e-6, store_path=True, record_every=5).fit(X, y)
    rows = []
    for method, path in {"descent": descent.coef_path_, "Lasso": lasso_path(X, y, eps=0.01, alphas=40)[1].T}.items():
        norms = np.abs(path).sum(axis=1)
        path, norms = path[norms < 11], norms[norms < 11]
        for j in np.argsort(-np.abs(path).max(axis=0))[:12]:
            labels = {
                "part": "paths",
                "method": method,
                "coordinate": j,
                "kind": "signal" if problem.coef[j] else "noise",
            }
            rows += curve(norms, {"coefficient": path[:, j]}, "l1_norm", **labels)
    return rows


def one_by_one(schedule: str, d: int, seed: int) -> list[Row]:
    """When each of seven halving coefficients is half fitted."""
    problem = make_problem(250, d, 7, signal="geometric", amplitude=64, random_state=seed, **_ONES)
    steps = {"constant": 14_000, "increasing": 2200}[schedule]
    model = literal(problem, schedule, steps, step_size=1 / (20 * 64), store_path=True).fit(problem.X, problem.y)
    labels, rows = {"solver": f"hadamard-{schedule}", "seed": seed}, []
    for rank, j in enumerate(np.argsort(-problem.coef)[:7], 1):
        share = model.coef_path_[:, j] / problem.coef[j]
        rows.append({"part": "order", **labels, "rank": rank, "n_iter": first_step(model, share >= 0.5)})
        if seed == 0:
            shown = np.unique(np.geomspace(5, share.size - 1, 90).astype(int))
            rows += curve(
                model.path_iter_[shown], {"share_fitted": share[shown]}, "n_iter", part="growth", rank=rank, **labels
            )
    return rows


def start(n: int, d: int, alpha: float, seed: int) -> list[Row]:
    """Five ones from a start of alpha."""
    problem = make_problem(n, d, 5, noise=0.5, random_state=seed, **_ONES)
    settings = {"init_scale": alpha, "step_size": 0.05, "store_path": True, "record_every": 1}
    model = literal(problem, "constant", int(150 - 45 * np.log10(alpha)), **settings).fit(problem.X, problem.y)
    reached = ((model.coef_path_[:, problem.support] - 1) ** 2).sum(axis=1) <= problem.minimax_error
    leak = off_support(model.coef_path_[reached.argmax()], problem) / np.sqrt(alpha) if reached.any() else np.nan
    row = {"squared_error": path_errors(model, problem).min(), "n_iter": first_step(model, reached), "leak": leak}
    return [{"part": "start", "n_samples": n, "n_features": d, "init_scale": alpha, "seed": seed, **row}]


def noiseless(k: int, alpha: float, seed: int) -> list[Row]:
    """The limit of the descent, beside the interpolant of least l1 norm."""
    problem = make_problem(30, 100, k, signs="positive", noise=0, random_state=seed)
    X, y = problem.X, problem.y
    parts = linprog(np.ones(200), A_eq=np.hstack([X, -X]), b_eq=y).x
    least = parts[:100] - parts[100:]
    steps, every = (60_000, 20) if k == 3 else (300_000, 1000)
    model = literal(problem, "constant", steps, init_scale=alpha, step_size=0.02, store_path=True, record_every=every)
    norms = np.abs(model.fit(X, y).coef_path_).sum(axis=1)
    row = {
        "l1_excess": norms[-1] / np.abs(least).sum() - 1,
        "distance": np.linalg.norm(model.coef_ - least) / np.linalg.norm(least),
        "fall": (np.maximum.accumulate(norms) - norms).max() / norms[-1],
    }
    return [{"part": "noiseless", "n_nonzero": k, "init_scale": alpha, "seed": seed, **row}]


def overfit(seed: int) -> list[Row]:
    """The error after 5000 steps over that at the holdout stop."""
    problem = make_problem(200, 400, 5, amplitude=2, noise=2, random_state=seed, **_ONES)
    model = literal(problem, "increasing", 5000, store_path=True, record_every=100).fit(problem.X, problem.y)
    errors = path_errors(model, problem)
    ratio = errors[-1] / squared_error(holdout_descent(problem).coef_, problem.coef)
    return curve(model.path_iter_, {"squared_error": errors}, "n_iter", part="overfit", seed=seed, ratio=ratio)


def _cells(full: bool) -> list[Cell]:
    seeds, d = range(30 if full else 10), 10_000 if full else 2000
    starts = [(100, 2000, a) for a in (1e-2, 1e-3, 1e-4, 1e-12)] + [(500, d, a) for a in (1e-2, 1e-4, 1e-8, 1e-12)]
    limits = [(15, a) for a in (1e-1, 1e-2, 1e-4, 1e-8)] + [(3, 1e-8)]
    return [
        cell(beside_lasso),
        *(cell(one_by_one, schedule=name, d=d, seed=s) for name in ("constant", "increasing") for s in seeds),
        *(cell(start, n=n, d=columns, alpha=alpha, seed=s) for n, columns, alpha in starts for s in seeds),
        *(cell(noiseless, k=k, alpha=alpha, seed=s) for k, alpha in limits for s in range(30 if full else 5)),
        *(cell(overfit, seed=s) for s in seeds),
    ]


def _claims(rows: pd.DataFrame) -> list[Claim]:
    order = rows[rows["part"] == "order"]
    slow, fast = (median(order, "n_iter", "rank", solver=f"hadamard-{s}") for s in ("constant", "increasing"))
    sorted_runs = order.groupby(["solver", "seed"])["n_iter"].agg(lambda steps: steps.is_monotonic_increasing)
    error = median(rows, "squared_error", "init_scale", part="start", n_samples=100)[::-1]
    steps = median(rows, "n_iter", "init_scale", part="start", n_samples=500)
    leak = median(rows, "leak", "init_scale", part="start", n_samples=500).max(skipna=False)
    small = rows.query("part == 'start' and n_samples == 100 and init_scale == 1e-12")["leak"].median()
    excess = median(rows, "l1_excess", "init_scale", part="noiseless", n_nonzero=15)[::-1]
    distance, fall = (median(rows, name, part="noiseless", n_nonzero=3) for name in ("distance", "fall"))
    return [
        Claim("C9 order", "Coefficients are fitted from largest to smallest (share of runs)", sorted_runs.mean(), 1, 1),
        Claim(
            "C9 constant", "With constant steps each takes twice as long", (slow[7] / slow[1]) ** (1 / 6), 1.75, 2.15
        ),
        Claim("C9 increasing", "With increasing steps each takes one phase", (fast[7] - fast[3]) / 4, 230, 330),
        Claim("C10 falls", "A smaller start gives a smaller error (largest ratio)", largest_rise(error), high=1),
        Claim("C10 gain", "The error at alpha = 1e-2 over that at 1e-12", error.iloc[0] / error.iloc[-1], low=10),
        Claim("C10 time", "Steps added per decade of alpha", (steps[1e-12] - steps[1e-2]) / 10, 11, 16),
        Claim("C10 support", "Entries off the support stay under sqrt(alpha) at n = 500 (ratio)", leak, high=1),
        Claim("C10 small n", "They also do at n = 100 (ratio)", small, low=1, refutes=True),
        Claim(
            "C11 falls", "Without noise the limit nears the least l1 norm as alpha falls", largest_rise(excess), high=1
        ),
        Claim("C11 excess", "Its excess l1 norm at alpha = 1e-8", excess.iloc[-1], high=0.006),
        Claim("C11 distance", "Its distance from that minimiser, with 3 non-zeros", distance, high=5e-3),
        Claim("C11 growth", "The l1 norm nearly grows throughout (largest fall)", fall, high=0.08),
        Claim("C12", "Noise needs early stopping (error ratio)", median(rows, "ratio", part="overfit"), low=8),
    ]


STUDY = Study(
    "The path of the descent",
    _cells,
    _claims,
    plots=[
        Plot(
            "coefficients",
            "Descent fits each signal whole before the next; the Lasso grows them together, with noise alongside.",
            *("paths", "l1_norm", "coefficient", "kind", "method", "part == 'paths'"),
            unit="coordinate",
        ),
        Plot(
            "order",
            "Coefficients 64, 32, ..., 1 are fitted one by one. Increasing steps reach the small ones far sooner.",
            *("paths", "n_iter", "share_fitted", "solver", "solver", "part == 'growth'", "x", "rank"),
        ),
        Plot(
            "start",
            "The least error on the path falls as the start shrinks, most of all with few rows.",
            *("line", "init_scale", "squared_error", "n_samples", "", "part == 'start'", "xy"),
        ),
        Plot(
            "noiseless",
            "Without noise, the l1 norm of the limit exceeds the least possible by less and less as the start shrinks.",
            *("line", "init_scale", "l1_excess", "part", "", "part == 'noiseless' and n_nonzero == 15", "xy"),
        ),
        Plot(
            "overfit",
            "With noise, the error falls and then climbs again: the stop is the regulariser.",
            *("line", "n_iter", "squared_error", "part", "", "part == 'overfit'", "y"),
        ),
    ],
    method="The talk's recursion with no guard. Claims apply to medians over seeds.",
)
