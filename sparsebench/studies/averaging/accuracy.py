"""Every default of ours beside glmnet, on the simulations of Hastie, Tibshirani and Tibshirani (2020)."""

from collections.abc import Callable
from itertools import product
from typing import Any

import pandas as pd

from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.measure import Row, in_order
from sparsebench.harness.solvers import SOLVERS
from sparsebench.problems.standard import CORRELATIONS, SETTINGS, SIGNALS, SNRS, standard_problem
from sparsebench.studies.robustness import BOUNDS
from sparsebench.studies.rounds import race
from sparsebench.studies.standings import figure, left_out, mean_of_cases, speed_over_fastest, unless_missing
from sparsebench.studies.study import Claim, Plot, Study, every, measured_on, speedup, targets
from sparsebench.studies.tools import geometric_mean, select

OURS, PEER = "spike-slab", "glmnet-relaxed"
_LASSO, _RELAXED, _STEPWISE = "lasso-cv", "lasso-relaxed", "sklearn-omp-cv"
_MAIN = [OURS, "hadamard-cv", _LASSO, _RELAXED, _STEPWISE, "glmnet-cv", PEER]
_EVERY = list(dict.fromkeys([*_MAIN, *BOUNDS]))
_CELL = ["case", "signal", "correlation", "snr"]
_LOW_SNR, _HIGH_SNR = 0.3, 2.0
_FIRST_SEED = 210_000


def one_draw(case: str, signal: str, correlation: float, snr: float, seed: int, solvers: list[str]) -> list[Row]:
    """These solvers, each tuned inside the training rows."""
    problem = standard_problem(case, signal, correlation, snr, seed)

    def fit(name: str) -> Callable[[], Any]:
        X = in_order(problem.X, SOLVERS[name].order)
        return lambda: SOLVERS[name].make().fit(X, problem.y)

    calls = {name: fit(name) for name in solvers}
    rows = race(calls, lambda model: {"relative_risk": problem.relative_risk(model.coef_)}, repeat=False)
    labels = {"case": case, "signal": signal, "correlation": correlation, "snr": snr, "seed": seed}
    return [labels | row for row in rows]


def _cells(full: bool) -> list[Cell]:
    """The quick size has two noise levels, five apart, for each signal and correlation."""
    cells: list[Cell] = []
    for case, (i, (signal, correlation)) in product(SETTINGS, enumerate(product(SIGNALS, CORRELATIONS))):
        for snr, draw in product(SNRS if full else SNRS[i % 5 :: 5], range(4 if full else 3)):
            solvers = _EVERY if draw == 0 and (full or i % 4 == i // 3) else _MAIN
            labels = {"case": case, "signal": signal, "correlation": correlation, "snr": snr}
            cells.append(cell(one_draw, **labels, seed=_FIRST_SEED + len(cells), solvers=solvers))
    return cells


def _ratios(rows: pd.DataFrame, solver: str, other: str) -> pd.Series:
    """For each cell, one solver's mean risk over another's, on the draws where the first ran."""
    risks = rows.reindex(columns=[*_CELL, "seed", "solver", "relative_risk"]).set_index([*_CELL, "seed"])
    ours = risks.loc[risks["solver"] == solver, "relative_risk"]
    theirs = risks.loc[risks["solver"] == other, "relative_risk"].reindex(ours.index)
    return ours.groupby(_CELL).agg(pd.Series.mean, skipna=False) / theirs.groupby(_CELL).mean()


def _risk(rows: pd.DataFrame, solver: str, other: str = PEER) -> float:
    return geometric_mean(_ratios(rows, solver, other))


def _tables(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    risks = [
        {"solver": solver, "draws": len(runs), "all": _risk(rows, str(solver))}
        | {case: _risk(select(rows, case=case), str(solver)) for case in SETTINGS}
        | {"seconds": runs["seconds"].mean()}
        for solver, runs in rows.groupby("solver", sort=False)
    ]
    speeds = speed_over_fastest(rows, OURS, [PEER]).rename(columns={"ratio": "speedup"}).reset_index()
    return {"risk": pd.DataFrame(risks).sort_values("all"), "speedups": speeds} | left_out(rows)


def _findings_of_the_paper(rows: pd.DataFrame) -> list[Claim]:
    noisy, clear = rows[rows["snr"] < _LOW_SNR], rows[rows["snr"] > _HIGH_SNR]
    clear_and_tall = clear[clear["case"].isin(["low", "medium"])]
    return [
        Claim(
            "The Lasso beats subset selection where the signal is weak",
            f"The risk of our LassoCV over that of tuned matching pursuit, at an SNR under {_LOW_SNR}",
            _risk(noisy, _LASSO, _STEPWISE),
            high=1,
        ),
        Claim(
            "Subset selection beats the Lasso where the signal is clear",
            f"The same ratio at an SNR over {_HIGH_SNR:g}, in the settings with more rows than columns",
            _risk(clear_and_tall, _LASSO, _STEPWISE),
            low=1,
        ),
        every(
            "The relaxed Lasso is about as good as the better of the two",
            "The risk of our relaxed Lasso over each of theirs, at low SNR and at high: the greatest of the four",
            [_risk(part, _RELAXED, other) for part in (noisy, clear) for other in (_LASSO, _STEPWISE)],
            high=1.2,
        ),
    ]


def _claims(rows: pd.DataFrame) -> list[Claim]:
    overall = Claim(
        "SpikeSlabRegressor has at most 0.9 of the risk of glmnet's relaxed Lasso",
        "Its risk over that of cv.glmnet(relax = TRUE), in all four settings",
        _risk(rows, OURS),
        high=0.9,
    )
    in_each = every(
        "SpikeSlabRegressor is within 5% of glmnet's relaxed Lasso in every setting",
        "The same ratio, in the worst setting",
        [_risk(select(rows, case=case), OURS) for case in SETTINGS],
        high=1.05,
    )
    speed = speedup(
        "SpikeSlabRegressor is ten times as fast as glmnet's relaxed Lasso",
        "glmnet's total time over ours: the geometric mean of the four settings, on every seed",
        mean_of_cases(speed_over_fastest(rows, OURS, [PEER])),
        10,
    )
    cells = rows.groupby(_CELL)["seed"].nunique()
    setting = f"A geometric mean over cells of the ratio of mean risks; {cells.size} cells, {cells.max()} seeds each"
    risks = measured_on(setting, *_findings_of_the_paper(rows), *targets("accuracy", overall, in_each))
    return [*risks, unless_missing(speed, rows, [PEER])]


def _finding(rows: pd.DataFrame) -> str:
    return (
        f"On the standard simulations, SpikeSlabRegressor has {figure(_risk(rows, OURS))} times the risk of glmnet's "
        f"relaxed Lasso, and HadamardGDCV has {figure(_risk(rows, 'hadamard-cv'))} times."
    )


STUDY = Study(
    "Accuracy on the standard simulations",
    _cells,
    _claims,
    _tables,
    plots=[
        Plot(
            "risk",
            "Each point pools the signals and correlations. Predicting zero has a relative risk of 1.",
            kind="line",
            x="snr",
            y="relative_risk",
            panel="case",
            where=f"solver in {[OURS, 'hadamard-cv', 'glmnet-cv', PEER, _STEPWISE]}",
            log="xy",
            title="Risk against the signal-to-noise ratio, in the four standard settings",
            x_label="Signal-to-noise ratio",
            y_label="Relative risk (less is better)",
        )
    ],
    method="A cell is a setting, a signal, a correlation and a signal-to-noise ratio. The paper tunes on a second "
    "sample; here every solver tunes inside its training rows. Matching pursuit stands for subset selection, as the "
    "paper finds forward stepwise and best subset alike. The table risk is over glmnet's relaxed Lasso, on the same "
    "draws; solvers outside the main seven have fewer draws.",
    finding=_finding,
)
