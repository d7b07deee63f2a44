"""When early-stopped descent beats the Lasso: by dimension, signal, noise and sample size."""

from typing import Any

import numpy as np
import pandas as pd

from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.measure import Row
from sparsebench.problems.generator import make_problem
from sparsebench.studies.study import Claim, Plot, Study, every, measured_on
from sparsebench.studies.tools import DESCENT, LASSO, ORACLE, descent_against_lasso, error_ratio, median, seed_count

SOLVER_NAMES = {
    DESCENT: "early-stopped descent",
    LASSO: "Lasso at its best penalty",
    ORACLE: "least squares on true support",
}


def one(part: str, shape: tuple[int, int, int], seed: int, level: float = 0.0, **options: Any) -> list[Row]:
    """One Rademacher problem with positive coefficients. `level` is what its part varies."""
    problem = make_problem(*shape, design="rademacher", signs="positive", random_state=seed, **options)
    descent, lasso, oracle = descent_against_lasso(problem, part=part, n_nonzero=shape[2], level=level)
    descent["log10_error_over_oracle"] = np.log10(descent["squared_error"] / oracle["squared_error"])
    return [descent, lasso, oracle]


def _cells(full: bool) -> list[Cell]:
    cells: list[Cell] = []

    def add(part: str, seeds: int, shape: tuple[int, int, int], **options: Any) -> None:
        cells.extend(cell(one, part=part, shape=shape, seed=s, **options) for s in range(30 if full else seeds))

    d, k = (10_000, 25) if full else (2000, 10)
    add("reference", 5, (500, 10_000, 25))
    for columns in (500, 2000, 8000, 10_000) if full else (500, 2000, 8000):
        add("dimension", 20, (500, columns, 25))
    for share in (0.25, 0.5, 0.75, 1, 2):
        add("signal", 10, (500, 2000, 10), signal="floor", amplitude=2 * share, level=share)
        if full:
            add("signal, wide", 30, (500, d, k), signal="floor", amplitude=2 * share, level=share)
    for noise in (1, 2, 3, 4, 6, 12):
        add("noise", 3, (500, d, k), noise=noise, level=noise)
    for n in (200, 400, 800, 1600, 3200):
        add("rows", 3, (n, d, k), amplitude=0.25)
    for size in (10, 20, 40, 80):
        add("linear", 5, (round(3 * size * np.log(2000 / size)), 2000, size))
        for n in (100, 200, 400, 800):
            add("complexity", 1, (n, 5000 if full else 1000, size))
    return cells


def _claims(rows: pd.DataFrame) -> list[Claim]:
    descent, lasso = (median(rows, "squared_error", "n_features", part="dimension", solver=s) for s in (DESCENT, LASSO))
    to_oracle, to_lasso = (error_ratio(rows, over, "level", part="signal") for over in (ORACLE, LASSO))
    reference = {over: error_ratio(rows, over, part="reference") for over in (LASSO, ORACLE)}
    linear = error_ratio(rows, LASSO, "n_nonzero", part="linear")
    leak = median(rows, "off_support", part="linear", solver=DESCENT)

    def medians(part: str) -> str:
        return f"medians of {seed_count(rows, part=part)} seeds"

    return [
        *measured_on(
            f"500 x 10,000, 25 coefficients of 1; {medians('reference')}",
            Claim(
                "Early-stopped descent has at most a quarter of the best Lasso's error",
                "Squared error of descent over that of the Lasso at its best penalty",
                reference[LASSO],
                high=0.25,
            ),
            Claim(
                "Early-stopped descent is nearly as accurate as knowing the support",
                "Squared error of descent over that of least squares on the true support",
                reference[ORACLE],
                high=2,
            ),
        ),
        *measured_on(
            f"n = 500, 25 coefficients of 1; {medians('dimension')}",
            Claim(
                "Descent's error does not grow with the number of columns",
                "Squared error of descent at d = 8000 over that at d = 500",
                descent[8000] / descent[500],
                low=0.7,
                high=1.5,
            ),
            Claim(
                "The best Lasso's error grows with the number of columns",
                "Squared error of the Lasso at its best penalty, at d = 8000 over that at d = 500",
                lasso[8000] / lasso[500],
                low=1.8,
            ),
        ),
        *measured_on(
            f"500 x 2000, ten coefficients of f times twice the noise floor; {medians('signal')}",
            Claim(
                "On weak signals, descent is far less accurate than knowing the support",
                "Squared error of descent over that of least squares on the true support, at f = 0.5",
                to_oracle[0.5],
                low=4,
            ),
            every(
                "On strong signals, descent is nearly as accurate as knowing the support",
                "Squared error of descent over that of least squares on the true support, the larger of f = 1 and 2",
                to_oracle[[1, 2]],
                high=1.7,
            ),
            every(
                "On weak signals, descent is little or no better than the best Lasso",
                "Squared error of descent over that of the Lasso at its best penalty, the lesser of f = 0.25 and 0.5",
                to_lasso[[0.25, 0.5]],
                low=0.7,
            ),
            every(
                "On strong signals, descent is much more accurate than the best Lasso",
                "Squared error of descent over that of the Lasso at its best penalty, the larger of f = 1 and 2",
                to_lasso[[1, 2]],
                high=0.4,
            ),
        ),
        *measured_on(
            f"d = 2000, k = 10 to 80 coefficients of 1; {medians('linear')}",
            every(
                "For k non-zeros, 3 k ln(d / k) rows are enough for descent to beat the best Lasso",
                "Squared error of descent over that of the Lasso at its best penalty, at the worst k",
                linear,
                high=0.5,
            ),
            Claim(
                "With 3 k ln(d / k) rows, descent keeps false coefficients under the square root of its start",
                "The largest entry off the support at the stop, all k pooled, from a start of 1e-12",
                leak,
                low=1e-6,
                refutes=True,
            ),
        ),
    ]


def _finding(rows: pd.DataFrame) -> str:
    to_lasso, to_oracle = (error_ratio(rows, over, part="reference") for over in (LASSO, ORACLE))
    weak = error_ratio(rows, LASSO, part="signal", level=0.5)
    return (
        f"With 25 strong coefficients among 10,000, early-stopped descent has {to_lasso:.2f} times the squared error "
        f"of the best Lasso, and {to_oracle:.2f} times that of least squares on the true support; with coefficients "
        f"at the noise floor, it has {weak:.2f} times the Lasso's."
    )


def _sweep(part: str, x: str, title: str, x_label: str, caption: str) -> Plot:
    return Plot(
        part,
        caption,
        kind="line",
        x=x,
        y="squared_error",
        panel="n_features" if part == "signal" else "",
        where=f"part.str.startswith('{part}')",
        log="xy",
        x_label=x_label,
        y_label="squared error of the coefficients",
        title=title,
        names=SOLVER_NAMES,
    )


STUDY = Study(
    "Recovery: early-stopped descent against the best Lasso",
    _cells,
    _claims,
    plots=[
        _sweep(
            "dimension",
            "n_features",
            "Does the error grow with the number of columns?",
            "columns d",
            "500 rows and 25 coefficients of 1. In theory the Lasso's error grows like ln d, and descent's does not.",
        ),
        _sweep(
            "signal",
            "level",
            "How strong must the signal be?",
            "coefficient size over twice the noise floor",
            "500 rows. In theory descent is as accurate as knowing the support from a size of 1 on.",
        ),
        _sweep(
            "noise",
            "level",
            "How much noise can descent bear?",
            "standard deviation of the noise",
            "500 rows and coefficients of 1. More noise lifts the noise floor past the coefficients.",
        ),
        _sweep(
            "rows",
            "n_samples",
            "How many rows does a weak signal need?",
            "rows n",
            "Coefficients of 0.25. More rows bring the noise floor under the coefficients.",
        ),
        Plot(
            "complexity",
            "At 1, descent is as accurate as least squares on the true support. In theory the rows that this takes "
            "grow in step with k.",
            kind="heatmap",
            x="n_nonzero",
            y="n_samples",
            hue="log10_error_over_oracle",
            where="part == 'complexity'",
            x_label="non-zero coefficients k",
            y_label="rows n",
            title="Descent's error over that of least squares on the true support",
            names={"log10_error_over_oracle": "ratio of squared errors (1 is a match)"},
        ),
    ],
    method="Rademacher design. Descent is gradient descent on w = u*u - v*v as published, with increasing steps, "
    "stopped on n / 4 extra rows. The best Lasso is given the penalty of least true error, which favours it.",
    finding=_finding,
)
