"""The talk's headline: constant steps cost about n^1.5 d, and increasing steps about n d.

The smallest coefficients must shrink with the noise floor, or nothing scales; the controls show that.
"""

import numpy as np
import pandas as pd

from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.hitting import first_step, literal, steps_to_target, time_to_target
from sparsebench.harness.measure import Row
from sparsebench.harness.metrics import squared_error
from sparsebench.harness.tasks import problem_labels
from sparsebench.harness.timing import pass_seconds
from sparsebench.problems.generator import Problem, make_problem
from sparsebench.studies.study import Claim, Plot, Study, every, measured_on
from sparsebench.studies.tools import exponent, fit_line, holdout_descent, median, seed_count

CONSTANT, INCREASING = "hadamard-constant", "hadamard-increasing"
# The theory's exponents of the iterations; a logarithm counts as 0. A step costs n d, which adds 1.
THEORY = {CONSTANT: 0.5, INCREASING: 0.0, "lasso": 0.0, "sklearn-lasso": 0.0}
SMALLEST = 250


def _spike(n: int, d: int, seed: int) -> Problem:
    return make_problem(n, d, 5, design="rademacher", signal="spike", amplitude=16, random_state=seed)


def headline(n: int, d: int, seed: int) -> list[Row]:
    """One coefficient of 16 and four at 4 times the noise floor."""
    problem = _spike(n, d, seed)
    labels, one_pass = problem_labels(problem), pass_seconds(problem.X)
    rows = []
    for solver in THEORY:
        hit = time_to_target(problem, solver)
        rows.append({"setting": "headline", "solver": solver, **hit._asdict(), "passes": hit.seconds / one_pass})
    error = squared_error(holdout_descent(problem).coef_, problem.coef)
    rows.append({"setting": "holdout", "solver": INCREASING, "error_over_target": error / problem.minimax_error})
    return [labels | row for row in rows]


def controls(n: int, d: int, seed: int) -> list[Row]:
    """Signals that do not shrink as n grows."""
    coef = _spike(SMALLEST, d, seed).coef
    sizes = np.abs(coef[coef != 0])
    frozen = make_problem(n, d, 5, design="rademacher", signal=sizes, random_state=seed)
    rows = [
        {"setting": "frozen signal", "solver": f"hadamard-{schedule}", "n_iter": steps_to_target(frozen, schedule)}
        for schedule in ("constant", "increasing")
    ]
    ones = make_problem(n, d, 5, design="rademacher", random_state=seed)
    path = literal(ones, "constant", int(120 * np.sqrt(n)), store_path=True).fit(ones.X, ones.y)
    leaked = np.abs(path.coef_path_[:, ones.coef == 0]).max(axis=1) > ones.noise_floor / 100
    validated = holdout_descent(ones, "constant")
    steps = {
        "five ones": steps_to_target(ones, "constant"),
        "five ones, validation stop": validated.path_iter_[validated.loss_path_.argmin()],
        "five ones, noise enters": first_step(path, leaked),
    }
    rows += [{"setting": setting, "solver": CONSTANT, "n_iter": value} for setting, value in steps.items()]
    return [problem_labels(ones) | row for row in rows]


def _cells(full: bool) -> list[Cell]:
    d, sizes = (1000, (250, 1000, 4000, 16000)) if full else (200, (250, 500, 1000, 2000, 4000))
    seeds = {headline: 5, controls: 10 if full else 5}
    return [cell(run, n=n, d=d, seed=seed) for n in sizes for run, count in seeds.items() for seed in range(count)]


def _tables(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    fits = []
    for (setting, solver), part in rows[rows["setting"] != "holdout"].groupby(["setting", "solver"], sort=False):
        for measure in ("n_iter", "seconds", "passes") if setting == "headline" else ("n_iter",):
            line = fit_line(np.log(part["n_samples"]), np.log(part[measure].clip(lower=1e-9)))
            expected = THEORY[solver] + (measure == "seconds") if setting == "headline" else 0.0
            theory = 0.5 if setting == "five ones, noise enters" else expected
            fits.append((setting, solver, measure, line.slope, line.low, line.high, theory))
    columns = ["setting", "solver", "measure", "exponent", "low_95", "high_95", "theory"]
    main = rows[rows["setting"] == "headline"].groupby(["solver", "n_samples"], sort=False)
    medians = main[["n_iter", "seconds", "passes"]].median().sort_index().reset_index()
    return {"exponents": pd.DataFrame(fits, columns=columns), "time to the target": medians}


def _claims(rows: pd.DataFrame) -> list[Claim]:
    def by_n(column: str, solver: str, setting: str = "headline") -> pd.Series:
        return median(rows, column, "n_samples", solver=solver, setting=setting)

    def medians(setting: str) -> str:
        sizes = f"d = {rows['n_features'].max():.0f}, n = {SMALLEST} to {rows['n_samples'].max():,.0f}"
        return f"{sizes}; medians of {seed_count(rows, setting=setting)} seeds at each n"

    constant, increasing = by_n("n_iter", CONSTANT), by_n("n_iter", INCREASING)
    line = fit_line(np.log(increasing.index) / np.log(4), increasing)
    seconds = exponent(by_n("seconds", CONSTANT) / by_n("seconds", INCREASING))
    claims = [
        Claim("C1", "Constant steps need sqrt(n) iterations (log-log slope)", exponent(constant), 0.42, 0.53),
        Claim("C2 steps", "Increasing steps add one phase per fourfold n (iterations added)", line.slope, 200, 330),
        Claim("C2 fit", "Their iterations are linear in ln n (R squared)", line.r_squared, low=0.97),
        Claim("C2 slope", "Their log-log slope is small", exponent(increasing), high=0.17),
        Claim("C2 seconds", "The saving shows on the clock (slope of constant over increasing)", seconds, low=0.25),
    ]
    if 16000 in constant:
        ratio = constant[16000] / increasing[16000]
        claims.append(Claim("C2 ratio", "Constant over increasing iterations at n = 16,000", ratio, 9, 15))
    checks = []
    for solver in (CONSTANT, INCREASING):
        slope = exponent(by_n("n_iter", solver, "frozen signal"))
        statement = f"Control: with a frozen signal, {solver} does not scale (slope)"
        checks.append(Claim(f"C3 {solver.removeprefix('hadamard-')}", statement, slope, -0.08, 0.08))
    noise = exponent(by_n("n_iter", CONSTANT, "five ones, noise enters"))
    checks.append(
        Claim("C3 window", "Control: noise enters the fit of five ones at sqrt(n) (slope)", noise, 0.42, 0.58)
    )
    minimax = every(
        "C4",
        "With a holdout stop, increasing steps are minimax (error over target, at the worst n)",
        by_n("error_over_target", INCREASING, "holdout"),
        high=1,
    )
    return [
        *measured_on(medians("headline"), *claims),
        *measured_on(medians("frozen signal"), *checks),
        *measured_on(medians("holdout"), minimax),
    ]


_HEADLINE = "setting == 'headline'"
STUDY = Study(
    "Scaling with n: constant against increasing steps",
    _cells,
    _claims,
    _tables,
    [
        Plot(
            "iterations",
            "Iterations to the minimax error. Constant steps climb with slope 1/2; increasing steps flatten.",
            *("line", "n_samples", "n_iter"),
            where=_HEADLINE,
            log="xy",
        ),
        Plot(
            "seconds",
            "Wall time to the same error, on the dense engine. The gap between the schedules widens with n.",
            *("line", "n_samples", "seconds"),
            where=_HEADLINE,
            log="xy",
        ),
        Plot(
            "passes",
            "The same time over that of one product X @ w, which removes the bend where X leaves the cache.",
            *("line", "n_samples", "passes"),
            where=_HEADLINE,
            log="xy",
        ),
        Plot(
            "controls",
            "With fixed signals the problem is solved in constant time, yet a validation stop drifts up with n.",
            *("line", "n_samples", "n_iter", "setting"),
            where=f"solver == '{CONSTANT}' and setting != 'headline'",
            log="xy",
        ),
    ],
    "Rademacher design, noise 1, one coefficient of 16 and four at 4 times the noise floor. The "
    "target is the minimax error k ln(d) / n. The Lasso has the theory's alpha and, being biased, a target 4 "
    "times looser. Intervals are 95% least-squares intervals over all runs.",
)
