"""What the descent does on its way: order of fitting, the start, the noiseless limit, overfitting."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linprog

from sparsebench.estimators.penalised.paths import lasso_path
from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.hitting import first_step, literal, path_errors
from sparsebench.harness.measure import Row
from sparsebench.harness.metrics import squared_error
from sparsebench.problems.generator import make_problem
from sparsebench.studies.study import Claim, Plot, Study, every, measured_on
from sparsebench.studies.tools import curve, holdout_descent, median, off_support, seed_count, select, successive_ratios

_ONES: dict[str, Any] = {"design": "rademacher", "signs": "positive"}
_SCHEDULES = {"hadamard-constant": "constant steps", "hadamard-increasing": "increasing steps"}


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
        Claim(
            "Descent fits the coefficients one by one, from the largest to the smallest",
            "Share of runs that fit all seven in order of size",
            in_order.mean(),
            low=1,
            high=1,
        ),
        Claim(
            "With constant steps, a coefficient half as large takes twice as long to fit",
            "Mean factor in the median iterations from one coefficient to the next",
            (slow[7] / slow[1]) ** (1 / 6),
            low=1.75,
            high=2.15,
        ),
        Claim(
            "With increasing steps, a coefficient half as large takes only a fixed time more to fit",
            "Mean gap in the median iterations over the last four coefficients, which is expected to be one "
            "phase of the schedule",
            (fast[7] - fast[3]) / 4,
            low=230,
            high=330,
        ),
    )


def _start_claims(rows: pd.DataFrame) -> list[Claim]:
    few, many = select(rows, n_samples=100), select(rows, n_samples=500)
    error, steps = median(few, "squared_error", "init_scale")[::-1], median(many, "n_iter", "init_scale")
    return measured_on(
        f"Five coefficients of 1, noise 0.5, constant steps, starts from 1e-2 to 1e-12; {seed_count(rows)} seeds",
        every(
            "A smaller start gives descent a smaller error",
            "Largest ratio of the median least error on the path to that from the next larger start, at n = 100",
            successive_ratios(error),
            high=1,
        ),
        Claim(
            "With few rows, a tiny start cuts descent's error at least tenfold",
            "Median least error on the path from a start of 1e-2 over that from 1e-12, at n = 100",
            error[1e-2] / error[1e-12],
            low=10,
        ),
        Claim(
            "A start ten times smaller costs only 11 to 16 more iterations",
            "Median iterations to fit the support, added per decade of the start, at n = 500",
            (steps[1e-12] - steps[1e-2]) / 10,
            low=11,
            high=16,
        ),
        every(
            "With 500 rows, descent keeps false coefficients under the square root of its start",
            "Largest entry off the support over that root, once the support is fitted, in the worst run",
            many["leak"],
            high=1,
        ),
        Claim(
            "With only 100 rows, descent keeps false coefficients under the square root of its start",
            "Median of the largest entry off the support over that root, once the support is fitted, from a "
            "start of 1e-12",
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
        f"30 x 100 without noise, starts from 1e-1 to 1e-8; {seed_count(rows)} seeds",
        every(
            "Without noise, a smaller start takes descent closer to the least l1 norm",
            "Largest ratio of the limit's median excess l1 norm to that from the next larger start, with 15 "
            "coefficients of 1",
            successive_ratios(excess),
            high=1,
        ),
        Claim(
            "Without noise, descent from a tiny start ends within 0.6% of the least l1 norm",
            "Median relative excess of the limit's l1 norm over the least of any exact fit, from a start of "
            "1e-8, with 15 coefficients of 1",
            excess[1e-8],
            high=0.006,
        ),
        Claim(
            "Without noise, descent from a tiny start finds the exact fit of least l1 norm",
            "Median relative distance from that fit after 60,000 steps from a start of 1e-8, with 3 coefficients of 1",
            median(rows, "distance", n_nonzero=3, init_scale=1e-8),
            high=5e-3,
        ),
        every(
            "The l1 norm hardly ever falls along descent's path",
            "Largest fall of the l1 norm over its final value, in the worst run",
            rows["fall"],
            high=0.08,
        ),
    )


def _claims(rows: pd.DataFrame) -> list[Claim]:
    late = select(rows, part="late")
    return [
        *_order_claims(select(rows, part="order")),
        *_start_claims(select(rows, part="start")),
        *_limit_claims(select(rows, part="noiseless")),
        *measured_on(
            f"200 x 400, five coefficients of 2, noise 2; the median of {seed_count(late)} seeds",
            Claim(
                "With noise, descent overfits unless it is stopped early",
                "Squared error after 5000 steps over that at the holdout stop",
                median(late, "ratio"),
                low=8,
            ),
        ),
    ]


def _finding(rows: pd.DataFrame) -> str:
    slow, fast = (median(rows, "n_iter", part="order", rank=7, solver=solver) for solver in _SCHEDULES)
    return (
        f"Descent half fits the smallest of the coefficients 64, 32, ..., 1 after {slow:,.0f} constant steps or "
        f"{fast:,.0f} increasing ones; on a noisy problem, running on to 5000 steps gives "
        f"{median(rows, 'ratio', part='late'):.3g} times the squared error of stopping early."
    )


STUDY = Study(
    "The path of the descent",
    _cells,
    _claims,
    plots=[
        Plot(
            "coefficients",
            "The twelve largest coefficients of each path, on one 100 x 200 problem with four true non-zeros.",
            kind="paths",
            x="l1_norm",
            y="coefficient",
            hue="kind",
            panel="method",
            where="part == 'paths'",
            unit="coordinate",
            x_label="l1 norm of the fit",
            y_label="fitted coefficient",
            title="How the coefficients enter the fit",
            names={"kind": "", "signal": "truly non-zero", "noise": "truly zero"},
        ),
        Plot(
            "order",
            "A curve for each true coefficient, in one run. It is fitted when its curve reaches 1.",
            kind="paths",
            x="n_iter",
            y="share_fitted",
            hue="rank",
            panel="solver",
            where="part == 'growth'",
            log="x",
            unit="rank",
            x_label="iterations",
            y_label="fitted value over true value",
            title="When is each coefficient fitted?",
            names={
                "rank": "true coefficient",
                **{str(rank): str(2 ** (7 - rank)) for rank in range(1, 8)},
                **_SCHEDULES,
            },
        ),
        Plot(
            "start",
            "Five coefficients of 1, noise 0.5, constant steps.",
            kind="line",
            x="init_scale",
            y="squared_error",
            hue="n_samples",
            where="part == 'start'",
            log="xy",
            x_label="size of the start (init_scale)",
            y_label="least squared error on the path",
            title="Does a smaller start give a smaller error?",
        ),
        Plot(
            "noiseless",
            "30 x 100 with 15 non-zeros. At 0.01, the limit's l1 norm is 1% over the least of any exact fit.",
            kind="line",
            x="init_scale",
            y="l1_excess",
            hue="part",
            where="part == 'noiseless' and n_nonzero == 15",
            log="xy",
            x_label="size of the start (init_scale)",
            y_label="relative excess of l1 norm",
            title="Without noise, does descent end at the least l1 norm?",
        ),
        Plot(
            "overfit",
            "200 x 400 with noise 2, and increasing steps. Nothing but the stop regularises the fit.",
            kind="line",
            x="n_iter",
            y="squared_error",
            hue="part",
            where="part == 'overfit'",
            log="y",
            x_label="iterations",
            y_label="squared error of the coefficients",
            title="What happens if descent is not stopped?",
        ),
    ],
    method="Descent is gradient descent on w = u*u - v*v as published, with no guard on its step. Its start is the "
    "first value of every entry of u and v, init_scale.",
    finding=_finding,
)
