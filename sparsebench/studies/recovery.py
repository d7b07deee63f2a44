"""When early-stopped descent beats the Lasso: by dimension, signal, noise and sample size (C6 to C8, C13)."""

from typing import Any

import numpy as np
import pandas as pd

from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.measure import Row
from sparsebench.problems.generator import make_problem
from sparsebench.studies.study import Claim, Plot, Study, every, measured_on
from sparsebench.studies.tools import DESCENT, LASSO, ORACLE, descent_against_lasso, error_ratio, median, seed_count


def one(part: str, shape: tuple[int, int, int], seed: int, level: float = 0.0, **options: Any) -> list[Row]:
    """One Rademacher problem with positive coefficients. `level` is what its part varies."""
    problem = make_problem(*shape, design="rademacher", signs="positive", random_state=seed, **options)
    rows = descent_against_lasso(problem, part=part, n_nonzero=shape[2], level=level)
    rows[0]["log10_error_over_oracle"] = np.log10(rows[0]["squared_error"] / rows[2]["squared_error"])
    return rows


def _cells(full: bool) -> list[Cell]:
    cells: list[Cell] = []

    def add(part: str, seeds: int, shape: tuple[int, int, int], **options: Any) -> None:
        cells.extend(cell(one, part=part, shape=shape, seed=s, **options) for s in range(30 if full else seeds))

    d, k = (10_000, 25) if full else (2000, 10)
    add("reference", 5, (500, 10_000, 25))
    for columns in (500, 2000, 8000, 10_000)[: 3 + full]:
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
            f"500 x 10,000, 25 ones; {medians('reference')}",
            Claim("C6 lasso", "Descent beats the best Lasso (error ratio)", reference[LASSO], high=0.25),
            Claim("C6 oracle", "It is near least squares on the true support (error ratio)", reference[ORACLE], high=2),
        ),
        *measured_on(
            f"n = 500, 25 ones; {medians('dimension')}",
            Claim("C7 descent", "Its error is free of d (d = 8000 over 500)", descent[8000] / descent[500], 0.7, 1.5),
            Claim("C7 lasso", "The best Lasso's is not (d = 8000 over 500)", lasso[8000] / lasso[500], low=1.8),
        ),
        *measured_on(
            f"500 x 2000, ten coefficients of f times twice the noise floor; {medians('signal')}",
            Claim("C8 below", "At f = 0.5 descent is far from the oracle (error ratio)", to_oracle[0.5], low=4),
            every("C8 above", "At f = 1 and 2 it is near the oracle (the worse ratio)", to_oracle[[1, 2]], high=1.7),
            every(
                "C8 lasso below",
                "At f = 0.25 and 0.5 it is little or no better than the best Lasso (the lesser ratio)",
                to_lasso[[0.25, 0.5]],
                low=0.7,
            ),
            every("C8 lasso above", "At f = 1 and 2 it is much better (the worse ratio)", to_lasso[[1, 2]], high=0.4),
        ),
        *measured_on(
            f"d = 2000, k = 10 to 80 ones; {medians('linear')}",
            every("C13", "n = 3 k ln(d / k) is enough to beat the best Lasso (error ratio, worst k)", linear, high=0.5),
            Claim(
                "C13 support",
                "At that n, entries off the support stay under sqrt(alpha) (the largest at the stop, all k pooled)",
                leak,
                low=1e-6,
                refutes=True,
            ),
        ),
    ]


def _sweep(part: str, x: str, caption: str, label: str = "") -> Plot:
    where = f"part.str.startswith('{part}')"
    return Plot(part, caption, "line", x, "squared_error", panel="part", where=where, log="xy", x_label=label)


STUDY = Study(
    "Recovery: early-stopped descent against the best Lasso",
    _cells,
    _claims,
    plots=[
        _sweep(
            "dimension", "n_features", "The error of descent stays with the oracle's as d grows; the Lasso's rises."
        ),
        _sweep("signal", "level", "Descent joins the oracle at a signal of 1.", "signal over twice the noise floor"),
        _sweep("noise", "level", "The same transition, crossed by raising the noise.", "noise"),
        _sweep("rows", "n_samples", "The same transition, crossed by adding rows, for a signal of 0.25."),
        Plot(
            "complexity",
            "Dark cells are at the oracle's error. The boundary is a line: the rows needed grow in step with k.",
            *("heatmap", "n_nonzero", "n_samples", "log10_error_over_oracle"),
            where="part == 'complexity'",
        ),
    ],
    method="Rademacher design. Descent is the talk's recursion with increasing steps, stopped on n / 4 extra rows. "
    "The Lasso is given the alpha of least true error, which favours it.",
)
