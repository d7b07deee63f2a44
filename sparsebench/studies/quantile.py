"""The online learners under the pinball loss."""

from typing import Any

import numpy as np
import pandas as pd

from sparsebench.harness.cells import Cell, cell
from sparsebench.studies.streams import LONG, follow, mean, slopes
from sparsebench.studies.study import Claim, Plot, Study, measured_on
from sparsebench.studies.tools import seed_count

_LOSS = {"loss": "pinball", "quantile": 0.8, "fit_intercept": True}
_RADIUS = 1.084  # the intercept, 0.084, is inside the ball


def _learners(**rda: dict[str, Any]) -> dict[str, dict[str, Any]]:
    balls = {"saew": {"n_nonzero": 6, "alpha": 30, "radius": _RADIUS}, "boa": {"radius": _RADIUS}}
    return {label.replace("_", " "): options | _LOSS for label, options in (balls | rda).items()}


def _cells(full: bool) -> list[Cell]:
    wide = _learners(rda={"gamma": 1, "alpha": 0.01, "rho": 1})
    narrow = _learners(rda={"gamma": 3, "rho": 0.1}, rda_tuned_for_risk={"gamma": 10, "rho": 0.1})
    return [
        *(cell(follow, part="d = 500", seed=s, marks=[2000], learners=wide) for s in range(30)),
        *(cell(follow, part="d = 100", seed=s, marks=LONG, learners=narrow, d=100) for s in range(30 if full else 10)),
    ]


def _claims(rows: pd.DataFrame) -> list[Claim]:
    early, late, rate = mean(rows, "d = 500"), mean(rows, "d = 100"), slopes(rows, "d = 100")
    risk, wide, narrow = mean(rows, "d = 100", "cumulative_risk"), [], []
    bands = {
        "saew": ((-6.6, -5.95), (-np.inf, -0.85), (55, 78)),
        "boa": ((-5.9, -5.45), (-0.75, np.inf), (135, 170)),
        "rda": ((-5.5, -4.95), (-0.75, np.inf), (125, 175)),
    }
    for solver, (error, step, total) in bands.items():
        name = solver.upper()
        wide.append(
            Claim(f"9 {name}", f"The order is the same for quantiles: {name}'s log error", early[solver], *error)
        )
        narrow += [
            Claim(
                f"10 {name} slope", f"{name}'s error falls like 1 / n (slope)", rate.loc[solver, "error"], -1.5, -0.85
            ),
            Claim(f"10 {name} error", f"{name}'s log error at the end", late[solver], -10.9, -9.9),
            Claim(
                f"11 {name} step", f"Only SAEW's plays have risk of slope -1: {name}'s", rate.loc[solver, "step"], *step
            ),
            Claim(f"11 {name} risk", f"{name}'s cumulative risk at the end", risk[solver], *total),
        ]
    statement = "RDA's cumulative risk is far above SAEW's, however it is tuned (RDA's at gamma = 10, rho = 0.1)"
    narrow.append(Claim("24", statement, risk["rda tuned for risk"], high=75, refutes=True))
    return [
        *measured_on(f"2000 x 500; means of {seed_count(rows, part='d = 500')} seeds", *wide),
        *measured_on(
            f"100,000 x 100; means of {seed_count(rows, part='d = 100')} seeds, slopes from row 10,000 on", *narrow
        ),
    ]


STUDY = Study(
    "Online quantile regression",
    _cells,
    _claims,
    plots=[
        Plot(
            "errors",
            "Log squared error after 2000 rows at d = 500. Further left is better.",
            "box",
            "log_error",
            "solver",
            where="part == 'd = 500'",
        ),
        Plot(
            "error",
            "At d = 100 all reach the same error in the end.",
            "line",
            "n_samples",
            "log_error",
            where="part == 'd = 100'",
            log="x",
        ),
        Plot(
            "risk",
            "The summed excess pinball risk of the plays.",
            "line",
            "n_samples",
            "cumulative_risk",
            where="part == 'd = 100'",
            log="xy",
        ),
    ],
    method="The 0.8 quantile, with exact excess risks. SAEW and RDA have parameters tuned in hindsight.",
)
