"""The talk's headline: constant steps cost about n^1.5 d, and increasing steps about n d."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.hitting import LASSO_SLACK
from sparsebench.harness.uncertainty import median_standard_error
from sparsebench.studies.descent.scaling_runs import (
    CONSTANT,
    FEWEST_ROWS,
    INCREASING,
    SCHEDULES,
    at_equal_error,
    clocked,
    counted,
)
from sparsebench.studies.exponents import exponent_row, fit_exponent
from sparsebench.studies.study import Claim, Guide, Plot, Study, every, measured_on
from sparsebench.studies.tools import exponent, fit_line, median, seed_count, select

BY_ROWS, BY_COLUMNS = "timed by rows", "timed by columns"
# The theory's exponent of n in the iterations; a logarithm counts as 0. An iteration costs n d.
_THEORY = {CONSTANT: 0.5, INCREASING: 0.0}


class _Sizes(NamedTuple):
    counted_rows: tuple[int, ...]
    counted_columns: int
    timed_rows: tuple[int, ...]  # the dense engine takes thousands of passes, so these problems are smaller
    timed_columns: int
    swept_columns: tuple[int, ...]


_QUICK = _Sizes((250, 500, 1000, 2000, 4000), 5000, (250, 500, 1000), 1200, (500, 1000, 2000, 4000))
_FULL = _Sizes((250, 1000, 4000, 16_000), 20_000, (250, 500, 1000, 2000), 2500, (500, 2000, 8000, 16_000))


def _cells(full: bool) -> list[Cell]:
    sizes, seeds = _FULL if full else _QUICK, range(3)
    return [
        *(cell(counted, n=n, d=sizes.counted_columns, seed=seed) for n in sizes.counted_rows for seed in range(5)),
        *(cell(clocked, setting=BY_ROWS, n=n, d=sizes.timed_columns, seed=s) for s in seeds for n in sizes.timed_rows),
        *(cell(clocked, setting=BY_COLUMNS, n=FEWEST_ROWS, d=d, seed=s) for s in seeds for d in sizes.swept_columns),
        *(cell(at_equal_error, n=1000, d=sizes.timed_columns, seed=seed) for seed in seeds),
    ]


def _exponents(rows: pd.DataFrame) -> pd.DataFrame:
    fits = []
    for solver, steps in _THEORY.items():
        fits += [
            ("headline", solver, "n_iter", "n_samples", steps),
            ("headline", solver, "operations", "n_samples", steps + 1),
            (BY_ROWS, solver, "seconds", "n_samples", steps + 1),
            (BY_ROWS, solver, "passes", "n_samples", steps),
            (BY_COLUMNS, solver, "n_iter", "n_features", 0),
            (BY_COLUMNS, solver, "seconds", "n_features", 1),
            (BY_COLUMNS, solver, "passes", "n_features", 0),
            ("frozen signal", solver, "n_iter", "n_samples", 0),
        ]
    controls = {"five ones": 0, "five ones, validation stop": np.nan, "five ones, noise enters": 0.5}
    fits += [(setting, CONSTANT, "n_iter", "n_samples", theory) for setting, theory in controls.items()]
    return pd.DataFrame(
        [
            {"setting": setting, "solver": solver}
            | exponent_row(select(rows, setting=setting, solver=solver), x, y)
            | {"theory": theory}
            for setting, solver, y, x, theory in fits
        ],
    )


def _medians(rows: pd.DataFrame, keys: list[str], measures: list[str]) -> pd.DataFrame:
    groups, columns = rows.groupby(keys), {}
    for name in measures:
        columns[name] = groups[name].agg(lambda values: values.median(skipna=False))
        columns[f"{name}_se"] = groups[name].agg(median_standard_error)
    return pd.DataFrame(columns).reset_index()


def _tables(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    keys, timed = ["solver", "n_samples", "n_features"], rows[rows["setting"].isin([BY_ROWS, BY_COLUMNS])]
    return {
        "exponents": _exponents(rows),
        "iterations to the target": _medians(select(rows, setting="headline"), keys, ["n_iter"]),
        "time to the target": _medians(timed, keys, ["n_iter", "seconds", "passes"]),
        "equal error": _medians(select(rows, setting="equal error"), keys, ["seconds"]).sort_values("seconds"),
    }


def _span(values: pd.Series) -> str:
    low, high = values.min(), values.max()
    return f"{low:,.0f}" if low == high else f"{low:,.0f} to {high:,.0f}"


def _setting(rows: pd.DataFrame, setting: str) -> str:
    part = select(rows, setting=setting)
    return f"d = {_span(part['n_features'])}, n = {_span(part['n_samples'])}; medians of {seed_count(part)} seeds"


def _by_rows(rows: pd.DataFrame, column: str, solver: str, setting: str = "headline") -> pd.Series:
    return median(rows, column, "n_samples", solver=solver, setting=setting)


def _iteration_claims(rows: pd.DataFrame) -> list[Claim]:
    constant, increasing = _by_rows(rows, "n_iter", CONSTANT), _by_rows(rows, "n_iter", INCREASING)
    line = fit_line(np.log(increasing.index) / np.log(4), increasing)
    slope = "The log-log slope of the iterations to the minimax error, against n"
    claims = [
        Claim("Constant steps need √n iterations", slope, exponent(constant), low=0.42, high=0.53),
        Claim("Increasing steps need far fewer than √n iterations", slope, exponent(increasing), high=0.17),
        Claim(
            "Increasing steps need log n iterations",
            "The R squared of the iterations to the minimax error, against ln n",
            line.r_squared,
            low=0.97,
        ),
        Claim(
            "Increasing steps add one phase of 280 iterations for each fourfold n",
            "The slope of the iterations to the minimax error, against the logarithm of n to base 4",
            line.slope,
            low=200,
            high=330,
        ),
    ]
    if 16_000 in constant:
        ratio = constant[16_000] / increasing[16_000]
        name = "At 16,000 rows, increasing steps need about a twelfth of the iterations"
        claims.append(Claim(name, "Constant steps' iterations over increasing steps'", ratio, low=9, high=15))
    return measured_on(_setting(rows, "headline"), *claims)


def _cost_claims(rows: pd.DataFrame) -> list[Claim]:
    def by_columns(column: str) -> list[float]:
        return [exponent(median(rows, column, "n_features", solver=s, setting=BY_COLUMNS)) for s in SCHEDULES]

    saving = _by_rows(rows, "seconds", CONSTANT, BY_ROWS) / _by_rows(rows, "seconds", INCREASING, BY_ROWS)
    slope = "The log-log slope against d, for the schedule that is further from 0, of"
    return [
        *measured_on(
            _setting(rows, BY_ROWS),
            Claim(
                "The saving from increasing steps grows with n on the clock too",
                "The log-log slope against n of constant steps' seconds over increasing steps', on the dense engine",
                exponent(saving),
                low=0.25,
            ),
        ),
        *measured_on(
            _setting(rows, BY_COLUMNS),
            every(
                "More columns need no more iterations",
                f"{slope} the iterations",
                by_columns("n_iter"),
                low=-0.15,
                high=0.15,
            ),
            every(
                "The cost is linear in d, as that of one pass over X is",
                f"{slope} the dense engine's seconds over those of one pass",
                by_columns("passes"),
                low=-0.25,
                high=0.25,
            ),
        ),
    ]


def _control_claims(rows: pd.DataFrame) -> list[Claim]:
    frozen = [
        Claim(
            f"Control: if the signal does not shrink with n, {schedule} steps need no more iterations",
            f"The log-log slope of the iterations against n, with the signal of n = {FEWEST_ROWS} throughout",
            exponent(_by_rows(rows, "n_iter", solver, "frozen signal")),
            low=-0.08,
            high=0.08,
        )
        for solver, schedule in SCHEDULES.items()
    ]
    noise = Claim(
        "Control: constant steps start to fit the noise after √n iterations",
        "With five coefficients of size 1, the log-log slope against n of the first iteration at which a true zero "
        "passes a hundredth of the noise floor",
        exponent(_by_rows(rows, "n_iter", CONSTANT, "five ones, noise enters")),
        low=0.42,
        high=0.58,
    )
    minimax = every(
        "Stopped on held-out rows, increasing steps reach the minimax error",
        "The squared error over k ln(d) / n, at the worst n",
        _by_rows(rows, "error_over_target", INCREASING, "holdout"),
        high=1,
    )
    return measured_on(_setting(rows, "headline"), minimax, *frozen, noise)


def _finding(rows: pd.DataFrame) -> str:
    part = select(rows, setting="headline")
    constant, increasing = (fit_exponent(select(part, solver=s), "n_samples", "operations") for s in SCHEDULES)
    holds = all(claim.verdict == "holds" for claim in _iteration_claims(rows))
    return (
        "The claim that gradient descent reaches the minimax error at a cost of Õ(n^1.5 d) with constant steps, and "
        f"Õ(nd) with increasing steps, {'holds' if holds else 'does not hold'}: with d = {_span(part['n_features'])} "
        f"columns and n = {_span(part['n_samples'])} rows, the costs grow like n^{constant.exponent:.2f} and "
        f"n^{increasing.exponent:.2f}{', which is n times a logarithm' if holds else ''}."
    )


def _takeaway(rows: pd.DataFrame) -> str:
    part = select(rows, setting="equal error")
    seconds = median(part, "seconds", "solver").map(lambda value: f"{float(f'{value:.2g}'):g} s")
    return (
        f"To the same error on {_span(part['n_samples'])} x {_span(part['n_features'])}, our Lasso takes "
        f"{seconds['lasso']} and scikit-learn's {seconds['sklearn-lasso']}. Increasing steps take "
        f"{seconds[f'{INCREASING}, dense engine']} as published, and {seconds[INCREASING]} on our default engine; "
        f"constant steps take {seconds[f'{CONSTANT}, dense engine']} and {seconds[CONSTANT]}. That error is "
        f"{LASSO_SLACK} times the minimax error, since the Lasso is biased. No tuning is counted."
    )


_CONTROLS = {
    "frozen signal": "The signal of n = 250: minimax error reached",
    "five ones": "Five ones: minimax error reached",
    "five ones, validation stop": "Five ones: least held-out error",
    "five ones, noise enters": "Five ones: noise enters the fit",
}
_ROW_GUIDES = (
    Guide(CONSTANT, "Constant steps", 1.5, "theory: $n^{1.5}$"),
    Guide(INCREASING, "Increasing steps", 1, "theory: $n$, logarithms aside"),
)
STUDY = Study(
    "How the cost grows: constant against increasing steps",
    _cells,
    lambda rows: [*_iteration_claims(rows), *_cost_claims(rows), *_control_claims(rows)],
    _tables,
    plots=[
        Plot(
            "headline",
            "Each point is a seed. An iteration costs 2 n d multiply-adds. Brackets hold 95% intervals.",
            kind="power law",
            x="n_samples",
            y="operations",
            where="setting == 'headline'",
            y_label="multiply-adds",
            title="Cost of reaching the minimax error",
            guides=_ROW_GUIDES,
        ),
        Plot(
            "seconds",
            "Seconds grow faster than operations where X outgrows the processor's caches.",
            kind="power law",
            x="n_samples",
            y="seconds",
            where=f"setting == '{BY_ROWS}'",
            title="The same cost on the clock, on the dense engine",
            guides=_ROW_GUIDES,
        ),
        Plot(
            "columns",
            f"With {FEWEST_ROWS} rows. The iterations barely change with d, and each costs a pass over X.",
            kind="power law",
            x="n_features",
            y="seconds",
            where=f"setting == '{BY_COLUMNS}'",
            title="Time to the minimax error as columns are added",
            guides=[guide._replace(exponent=1, theory="theory: $d$") for guide in _ROW_GUIDES],
        ),
        Plot(
            "equal-error",
            "The published recursion is the dense engine. The default engine takes the same steps on a few columns.",
            kind="box",
            x="seconds",
            y="solver",
            where="setting == 'equal error'",
            log="x",
            title="Seconds to the same error, beside the Lasso",
            names={
                "lasso": "Our Lasso",
                "sklearn-lasso": "scikit-learn's Lasso",
                **{solver: f"{steps.title()} steps, default engine" for solver, steps in SCHEDULES.items()},
                **{f"{s}, dense engine": f"{steps.title()} steps, as published" for s, steps in SCHEDULES.items()},
            },
        ),
        Plot(
            "controls",
            "A fixed signal is fitted in constant time. A held-out stop may lie anywhere before the noise enters.",
            kind="line",
            x="n_samples",
            y="n_iter",
            hue="setting",
            where=f"solver == '{CONSTANT}' and setting in {list(_CONTROLS)}",
            log="xy",
            title="Controls: constant steps on signals that do not shrink with n",
            names=_CONTROLS,
        ),
    ],
    method="Rademacher design, noise 1, one coefficient of 16 and four at 4 times the noise floor. The target is the "
    "minimax error k ln(d) / n. Iterations are counted on the watched engine, which takes the dense engine's steps. "
    "Seconds are the dense engine's, on smaller problems; d exceeds n throughout. An exponent is the mean of the "
    "seeds' log-log slopes, with its 95% interval.",
    finding=_finding,
    takeaway=_takeaway,
)
