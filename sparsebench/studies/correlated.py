"""Designs that violate the restricted isometry property, where the talk's step size fails (C14 to C16)."""

from typing import Any

import pandas as pd

from sparsebench.estimators.hadamard import estimate_w_max
from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.hitting import literal, quiet
from sparsebench.harness.measure import Row
from sparsebench.harness.metrics import squared_error
from sparsebench.problems.generator import make_problem
from sparsebench.studies.study import Claim, Plot, Study, every, measured_on
from sparsebench.studies.tools import (
    LASSO,
    average,
    descent_against_lasso,
    error_ratio,
    holdout_descent,
    median,
    seed_count,
)

_STEPS = {"true w_max": (0.05, 3000), "estimated w_max": (None, 3000), "guarded": ("auto", 4000)}


def estimates(seed: int) -> list[Row]:
    """The estimate of w_max over the truth, on independent columns."""
    problems = {
        "halving": make_problem(250, 2000, 7, design="rademacher", signal="geometric", amplitude=64, random_state=seed),
        "25 ones": make_problem(500, 2000, 25, design="rademacher", signs="positive", random_state=seed),
    }
    return [
        {"part": "estimate", "case": case, "seed": seed, "ratio": estimate_w_max(p.X, p.y) / abs(p.coef).max()}
        for case, p in problems.items()
    ]


def step_sizes(signs: str, seed: int) -> list[Row]:
    """Three choices of step on an equicorrelated design: the error at the holdout stop, and a run with no stop."""
    problem = make_problem(500, 1000, 25, design="equicorrelated", signs=signs, random_state=seed)
    rows = [{"part": "estimate", "case": signs, "seed": seed, "ratio": estimate_w_max(problem.X, problem.y)}]
    for step, (size, budget) in _STEPS.items():
        options: dict[str, Any] = {"step_size": size} if size else {}
        with quiet():
            model = holdout_descent(problem, max_iter=budget, **options)
            diverged = literal(problem, "increasing", budget, **options).fit(problem.X, problem.y).diverged_
        error = squared_error(model.coef_, problem.coef)
        rows.append(
            {
                "part": "step",
                "case": signs,
                "step": step,
                "seed": seed,
                "diverged": int(diverged),
                "squared_error": error,
            }
        )
    return rows


def overtaking(part: str, n: int, d: int, seed: int) -> list[Row]:
    """Weak positive signals on an equicorrelated design, against the best Lasso."""
    problem = make_problem(n, d, 25, design="equicorrelated", amplitude=0.25, signs="positive", random_state=seed)
    return descent_against_lasso(problem, 2600, part=part)


def _cells(full: bool) -> list[Cell]:
    seeds = range(30 if full else 10)
    sizes = [("rows", n, 500) for n in (500, 1000, 2000, 4000)] + [
        ("rows, wide", n, 10_000) for n in (300, 1000) * full
    ]
    return [
        *(cell(estimates, seed=s) for s in range(60)),
        *(cell(step_sizes, signs=signs, seed=s) for signs in ("positive", "mixed") for s in seeds),
        *(cell(overtaking, part=part, n=n, d=d, seed=s) for part, n, d in sizes for s in seeds),
    ]


def _steps(rows: pd.DataFrame) -> pd.DataFrame:
    by = ["case", "step"]
    diverged = rows.groupby(by)["diverged"].agg(average)
    return pd.DataFrame({"diverged": diverged, "squared_error": median(rows, "squared_error", by)})


def _claims(rows: pd.DataFrame) -> list[Claim]:
    ratio, steps = median(rows, "ratio", "case", part="estimate"), _steps(rows)
    diverged, error = steps["diverged"], steps["squared_error"]
    overtakes = error_ratio(rows, LASSO, "n_samples", part="rows")[[2000, 4000]]
    correlated = f"500 x 1000, correlation 0.5, 25 coefficients of size 1, {seed_count(rows, part='step')} seeds"
    return [
        *measured_on(
            f"Independent columns, d = 2000; the median of {seed_count(rows, case='halving')} seeds",
            Claim(
                "C14 halving",
                "The estimate of w_max is 1 to 2 times the truth, for 64, 32, ..., 1",
                ratio["halving"],
                1,
                2,
            ),
            Claim("C14 ones", "For 25 ones it is 1 to 2.6 times the truth", ratio["25 ones"], 1, 2.6),
        ),
        *measured_on(
            correlated,
            Claim("C14 mixed", "The estimate is near w_max with mixed signs (median ratio)", ratio["mixed"], 1, 2.3),
            Claim(
                "C14 positive",
                "It is near w_max with positive signs (median ratio)",
                ratio["positive"],
                12,
                refutes=True,
            ),
            every(
                "C15 true",
                "The step 1 / (20 w_max) is safe (share that diverge in 3000 steps, the lesser of the two signs)",
                diverged[:, "true w_max"],
                low=0.8,
            )._replace(refutes=True),
            Claim(
                "C15 estimate",
                "It is safe with the estimate of w_max and mixed signs (share that diverge in 3000 steps)",
                diverged["mixed", "estimated w_max"],
                low=0.6,
                refutes=True,
            ),
            Claim(
                "C15 positive",
                "With the estimate and positive signs the fit is good (median squared error at the holdout stop)",
                error["positive", "estimated w_max"],
                high=0.8,
            ),
            every("C15 guard", "With the guard no run diverges in 4000 steps (share)", diverged[:, "guarded"], 0, 0),
            Claim(
                "C15 guard error",
                "With the guard and mixed signs the fit is good (median squared error at the holdout stop)",
                error["mixed", "guarded"],
                high=0.25,
            ),
        ),
        *measured_on(
            f"d = 500, correlation 0.5, up to 2600 steps with no guard, {seed_count(rows, part='rows')} seeds",
            every(
                "C16",
                "Descent overtakes the best Lasso without RIP (ratio of median errors, the worse of n = 2000 and 4000)",
                overtakes,
                high=0.92,
            ),
        ),
    ]


STUDY = Study(
    "Correlated designs",
    _cells,
    _claims,
    lambda rows: {"step sizes": _steps(rows).reset_index()},
    [
        Plot(
            "steps",
            "Error at the holdout stop, by the signs of the signal. The talk's step diverges before the fit is done.",
            *("box", "squared_error", "step", "step", "case", "part == 'step'", "x"),
        ),
        Plot(
            "rows",
            "Without RIP, descent starts level with the best Lasso and overtakes it as rows are added.",
            *("line", "n_samples", "squared_error", "solver", "part", "part.str.startswith('rows')", "xy"),
        ),
    ],
    "All pairs of columns correlate at 0.5. The talk's step size diverges here; a run that does keeps its best "
    "earlier iterate. Divergence is counted on a second run, with no stop. The guard is HadamardGD's default, "
    "step_size='auto'.",
)
