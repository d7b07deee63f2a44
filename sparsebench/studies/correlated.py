"""Designs that violate the restricted isometry property, where the talk's step size fails (C14 to C16)."""

from typing import Any

import pandas as pd

from sparsebench.estimators.hadamard import estimate_w_max
from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.hitting import literal, quiet
from sparsebench.harness.measure import Row
from sparsebench.harness.metrics import squared_error
from sparsebench.problems.generator import make_problem
from sparsebench.studies.study import Claim, Plot, Study
from sparsebench.studies.tools import LASSO, descent_against_lasso, error_ratio, holdout_descent, median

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
    """Three choices of step on an equicorrelated design."""
    problem = make_problem(500, 1000, 25, design="equicorrelated", signs=signs, random_state=seed)
    rows = [{"part": "estimate", "case": signs, "seed": seed, "ratio": estimate_w_max(problem.X, problem.y)}]
    for step, (size, budget) in _STEPS.items():
        options: dict[str, Any] = {"step_size": size} if size else {}
        with quiet():
            model = holdout_descent(problem, max_iter=budget, **options)
            # An oscillation trips the holdout stop before it blows up, so follow it for one more phase.
            steps = min(model.n_iter_ + 280, budget)
            diverged = literal(problem, "increasing", steps, **options).fit(problem.X, problem.y).diverged_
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
        *(cell(estimates, seed=s) for s in range(30)),
        *(cell(step_sizes, signs=signs, seed=s) for signs in ("positive", "mixed") for s in seeds),
        *(cell(overtaking, part=part, n=n, d=d, seed=s) for part, n, d in sizes for s in seeds),
    ]


def _steps(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.groupby(["case", "step"]).agg(diverged=("diverged", "mean"), squared_error=("squared_error", "median"))


def _claims(rows: pd.DataFrame) -> list[Claim]:
    ratio, steps = median(rows, "ratio", "case", part="estimate"), _steps(rows)
    diverged, error = steps["diverged"], steps["squared_error"]
    true, estimated = diverged[:, "true w_max"].min(), diverged["mixed", "estimated w_max"]
    overtakes = error_ratio(rows, LASSO, "n_samples", part="rows").loc[2000:].max()
    return [
        Claim("C14 halving", "The estimate of w_max is within a factor of 2 (ratio)", ratio["halving"], 1, 2),
        Claim("C14 ones", "With 25 equal coefficients it nearly is", ratio["25 ones"], 1, 2.6),
        Claim("C14 mixed", "So it is on equicorrelated columns with mixed signs", ratio["mixed"], 1, 2.3),
        Claim("C14 positive", "So it is with positive signs", ratio["positive"], low=12, refutes=True),
        Claim("C15 true", "The step 1 / (20 w_max) is safe on them (share that diverge)", true, 0.8, refutes=True),
        Claim("C15 estimate", "It is safe with the estimate and mixed signs (same)", estimated, 0.6, refutes=True),
        Claim(
            "C15 positive",
            "With positive signs the overestimate saves it (error)",
            error["positive", "estimated w_max"],
            high=0.8,
        ),
        Claim("C15 guard", "With the guard no run diverges (share)", diverged[:, "guarded"].max(), 0, 0),
        Claim("C15 guard error", "The guarded error with mixed signs", error["mixed", "guarded"], high=0.25),
        Claim("C16", "With enough rows descent overtakes the Lasso without RIP (ratio)", overtakes, high=0.92),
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
    "earlier iterate. The guard is HadamardGD's default, step_size='auto'.",
)
