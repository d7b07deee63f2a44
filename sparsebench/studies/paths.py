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
from sparsebench.studies.study import Claim, Plot, Study, every, measured_on
from sparsebench.studies.tools import curve, holdout_descent, median, off_support, seed_count, select, successive_ratios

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
    steps, gap = (60_000, 1) if k == 3 else (300_000, 10)
    model = literal(problem, "constant", steps, init_scale=alpha, step_size=0.02, store_path=True, record_every=gap)
    norms = np.abs(model.fit(X, y).coef_path_).sum(axis=1)
    row = {
        "l1_excess": norms[-1] / np.abs(least).sum() - 1,
        "distance": np.linalg.norm(model.coef_ - least) / np.linalg.norm(least),
        "loss": np.mean((X @ model.coef_ - y) ** 2),
        "fall": (np.maximum.accumulate(norms) - norms).max() / norms[-1],
    }
    return [{"part": "noiseless", "n_nonzero": k, "init_scale": alpha, "seed": seed, **row}]


def overfit(seed: int) -> list[Row]:
    """The error after 5000 steps over that at the holdout stop."""
    problem = make_problem(200, 400, 5, amplitude=2, noise=2, random_state=seed, **_ONES)
    model = literal(problem, "increasing", 5000, store_path=True, record_every=100).fit(problem.X, problem.y)
    errors = path_errors(model, problem)
    ratio = errors[-1] / squared_error(holdout_descent(problem).coef_, problem.coef)
    rows = curve(model.path_iter_, {"squared_error": errors}, "n_iter", part="overfit", seed=seed)
    return [*rows, {"part": "late", "seed": seed, "ratio": np.nan if model.diverged_ else ratio}]


def _cells(full: bool) -> list[Cell]:
    seeds, d = range(30 if full else 10), 10_000 if full else 2000
    starts = [(100, 2000, a) for a in (1e-2, 1e-3, 1e-4, 1e-12)] + [(500, d, a) for a in (1e-2, 1e-4, 1e-8, 1e-12)]
    limits = [(k, a) for k in (15, 3) for a in (1e-1, 1e-2, 1e-4, 1e-8)]
    return [
        cell(beside_lasso),
        *(cell(one_by_one, schedule=name, d=d, seed=s) for name in ("constant", "increasing") for s in seeds),
        *(cell(start, n=n, d=columns, alpha=alpha, seed=s) for n, columns, alpha in starts for s in seeds),
        *(cell(noiseless, k=k, alpha=alpha, seed=s) for k, alpha in limits for s in range(30 if full else 5)),
        *(cell(overfit, seed=s) for s in seeds),
    ]


def _order_claims(rows: pd.DataFrame) -> list[Claim]:
    slow, fast = (median(rows, "n_iter", "rank", solver=f"hadamard-{s}") for s in ("constant", "increasing"))
    steps = rows.pivot(index=["solver", "seed"], columns="rank", values="n_iter")
    in_order = (np.diff(steps) > 0).all(axis=1)
    return measured_on(
        f"Coefficients 64, 32, ..., 1 at n = 250, timed to half their size; {seed_count(rows)} seeds",
        Claim("C9 order", "They are fitted from largest to smallest (share of runs)", in_order.mean(), 1, 1),
        Claim(
            "C9 constant",
            "With constant steps each takes twice as long (mean factor in the median steps)",
            (slow[7] / slow[1]) ** (1 / 6),
            1.75,
            2.15,
        ),
        Claim(
            "C9 increasing",
            "With increasing steps the last four take one phase each (mean gap in the median steps)",
            (fast[7] - fast[3]) / 4,
            230,
            330,
        ),
    )


def _start_claims(rows: pd.DataFrame) -> list[Claim]:
    few, many = select(rows, n_samples=100), select(rows, n_samples=500)
    error, steps = median(few, "squared_error", "init_scale")[::-1], median(many, "n_iter", "init_scale")
    return measured_on(
        f"Five ones, noise 0.5, constant steps, alpha from 1e-2 to 1e-12; {seed_count(rows)} seeds",
        every(
            "C10 falls",
            "A smaller start gives a smaller least error at n = 100 (largest ratio of successive medians)",
            successive_ratios(error),
            high=1,
        ),
        Claim("C10 gain", "That median error at alpha = 1e-2 over that at 1e-12", error[1e-2] / error[1e-12], low=10),
        Claim(
            "C10 time", "Median steps added per decade of alpha at n = 500", (steps[1e-12] - steps[1e-2]) / 10, 11, 16
        ),
        every(
            "C10 support",
            "Once the support is fitted, other entries are under sqrt(alpha) at n = 500 (ratio, worst run)",
            many["leak"],
            high=1,
        ),
        Claim(
            "C10 small n",
            "They also are at n = 100 and alpha = 1e-12 (median ratio)",
            median(few, "leak", init_scale=1e-12),
            low=1,
            refutes=True,
        ),
    )


def _limit_claims(rows: pd.DataFrame) -> list[Claim]:
    # A run that stops short of the interpolants can have any norm.
    interpolants = rows.assign(l1_excess=rows["l1_excess"].where(rows["loss"] < 1e-12))
    excess = median(interpolants, "l1_excess", "init_scale", n_nonzero=15)[::-1]
    return measured_on(
        f"30 x 100 without noise, alpha from 1e-1 to 1e-8; {seed_count(rows)} seeds",
        every(
            "C11 falls",
            "With 15 ones the limit nears the least l1 norm as alpha falls (worst ratio of successive medians)",
            successive_ratios(excess),
            high=1,
        ),
        Claim("C11 excess", "Its median relative excess of l1 norm at alpha = 1e-8", excess[1e-8], high=0.006),
        Claim(
            "C11 distance",
            "With 3 ones, the median relative distance from that minimiser after 60,000 steps at alpha = 1e-8",
            median(rows, "distance", n_nonzero=3, init_scale=1e-8),
            high=5e-3,
        ),
        every("C11 growth", "The l1 norm nearly grows throughout (relative fall, worst run)", rows["fall"], high=0.08),
    )


def _claims(rows: pd.DataFrame) -> list[Claim]:
    late = select(rows, part="late")
    statement = "Noise needs early stopping (error after 5000 steps over that at the holdout stop)"
    return [
        *_order_claims(select(rows, part="order")),
        *_start_claims(select(rows, part="start")),
        *_limit_claims(select(rows, part="noiseless")),
        *measured_on(
            f"200 x 400, five twos, noise 2; the median of {seed_count(late)} seeds",
            Claim("C12", statement, median(late, "ratio"), low=8),
        ),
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
    method="The talk's recursion with no guard.",
)
