"""Designs that violate the restricted isometry property, where the talk's step size fails."""

from typing import Any

import pandas as pd

from sparsebench.estimators.descent.hadamard import estimate_w_max
from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.hitting import literal, quiet
from sparsebench.harness.measure import Row
from sparsebench.harness.metrics import squared_error
from sparsebench.problems.generator import make_problem
from sparsebench.studies.descent.recovery import SOLVER_NAMES
from sparsebench.studies.study import Claim, Plot, Study, every, measured_on, targets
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
    sizes = [("rows", n, 500) for n in (500, 1000, 2000, 4000)]
    if full:
        sizes += [("rows, wide", n, 10_000) for n in (300, 1000)]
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
                "On independent columns, the largest of unequal coefficients is estimated within a factor of 2",
                "The estimate that sets the step size over the true largest coefficient, for 64, 32, ..., 1",
                ratio["halving"],
                low=1,
                high=2,
            ),
            Claim(
                "On independent columns, the largest of equal coefficients is estimated within a factor of 2.6",
                "The estimate that sets the step size over the true largest coefficient, for 25 coefficients of 1",
                ratio["25 ones"],
                low=1,
                high=2.6,
            ),
        ),
        *measured_on(
            correlated,
            Claim(
                "On correlated columns with mixed signs, the largest coefficient is estimated well",
                "Median of the estimate that sets the step size over the true largest coefficient",
                ratio["mixed"],
                low=1,
                high=2.3,
            ),
            Claim(
                "On correlated columns with positive signs, the largest coefficient is estimated well",
                "Median of the estimate that sets the step size over the true largest coefficient",
                ratio["positive"],
                low=12,
                refutes=True,
            ),
            every(
                "The published step size is safe on correlated columns, given the true largest coefficient",
                "Share of runs that diverge in 3000 steps of 1 / (20 times that coefficient), the lesser of positive "
                "and mixed signs",
                diverged[:, "true w_max"],
                low=0.8,
            )._replace(refutes=True),
            Claim(
                "The published step size is safe on correlated columns, given the estimated largest coefficient",
                "Share of runs that diverge in 3000 steps, with mixed signs",
                diverged["mixed", "estimated w_max"],
                low=0.6,
                refutes=True,
            ),
            Claim(
                "With positive signs, the estimated step size gives a good fit on correlated columns",
                "Median squared error at the holdout stop, with the published step from the estimated largest "
                "coefficient",
                error["positive", "estimated w_max"],
                high=0.8,
            ),
        ),
        *targets(
            "accuracy",
            *measured_on(
                correlated,
                every(
                    "Our guarded step size never diverges on correlated columns",
                    "Share of runs that diverge in 4000 steps, the larger of positive and mixed signs",
                    diverged[:, "guarded"],
                    low=0,
                    high=0,
                ),
                Claim(
                    "Our guarded step size gives a good fit on correlated columns",
                    "Median squared error at the holdout stop, with mixed signs",
                    error["mixed", "guarded"],
                    high=0.25,
                ),
            ),
        ),
        *measured_on(
            f"d = 500, correlation 0.5, up to 2600 steps with no guard, {seed_count(rows, part='rows')} seeds",
            every(
                "With enough rows, descent beats the best Lasso even on correlated columns",
                "Median squared error of descent over that of the Lasso at its best penalty, the worse of n = 2000 "
                "and 4000",
                overtakes,
                high=0.92,
            ),
        ),
    ]


def _finding(rows: pd.DataFrame) -> str:
    diverged = _steps(rows)["diverged"].unstack("step").agg(average)
    published = average(diverged[["true w_max", "estimated w_max"]])
    return (
        f"On columns that correlate at 0.5, descent diverges in {published:.0%} of runs with the published step size "
        f"and in {diverged['guarded']:.0%} with our guarded one; stopped early on 4000 rows, it has "
        f"{error_ratio(rows, LASSO, part='rows', n_samples=4000):.2f} times the squared error of the best Lasso."
    )


STUDY = Study(
    "Correlated designs",
    _cells,
    _claims,
    lambda rows: {"step sizes": _steps(rows).reset_index()},
    plots=[
        Plot(
            "steps",
            "The published step is 1 / (20 max |w|). A run that diverges keeps its best earlier iterate; a fit of all "
            "zeros has an error of 25.",
            kind="box",
            x="squared_error",
            y="step",
            hue="step",
            panel="case",
            where="part == 'step'",
            log="x",
            x_label="squared error at the holdout stop",
            title="Which step size works on correlated columns?",
            names={
                "true w_max": "published, true max |w|",
                "estimated w_max": "published, estimated max |w|",
                "guarded": "guarded (our default)",
                "positive": "positive coefficients",
                "mixed": "coefficients of mixed signs",
            },
        ),
        Plot(
            "rows",
            "25 coefficients of 0.25. These designs lack the restricted isometry property that the theory assumes.",
            kind="line",
            x="n_samples",
            y="squared_error",
            panel="n_features",
            where="part.str.startswith('rows')",
            log="xy",
            x_label="rows n",
            y_label="squared error of the coefficients",
            title="Descent against the Lasso on correlated columns",
            names=SOLVER_NAMES,
        ),
    ],
    method="All pairs of columns correlate at 0.5. The published step size is 1 / (20 w_max), where w_max is the "
    "largest coefficient; a run that diverges keeps its best earlier iterate. Divergence is counted on a second run, "
    "with no stop. The guard is HadamardGD's default, step_size='auto'.",
    finding=_finding,
)
