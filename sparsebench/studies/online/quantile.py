"""The online learners under the pinball loss."""

from typing import Any

import numpy as np
import pandas as pd

from sparsebench.harness.cells import Cell, cell
from sparsebench.studies.online.streams import LONG, follow, mean, slopes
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
        pace = "like 1 / n" if solver == "saew" else "more slowly than 1 / n"
        wide.append(
            Claim(
                f"For a quantile, {name}'s squared error after 2000 rows is about {np.exp(np.mean(error)):.1g}",
                f"Natural log of {name}'s squared error for the 0.8 quantile",
                early[solver],
                *error,
            )
        )
        narrow += [
            Claim(
                f"For a quantile, {name}'s squared error falls at the fast rate, 1 / n",
                f"Log-log slope of {name}'s squared error against the rows",
                rate.loc[solver, "error"],
                low=-1.5,
                high=-0.85,
            ),
            Claim(
                f"For a quantile, {name}'s squared error after 100,000 rows is about 0.00003",
                f"Natural log of {name}'s final squared error",
                late[solver],
                low=-10.9,
                high=-9.9,
            ),
            Claim(
                f"For a quantile, the risk of {name}'s online predictions falls {pace}",
                f"Log-log slope of {name}'s excess pinball risk on one row against the rows",
                rate.loc[solver, "step"],
                *step,
            ),
            Claim(
                f"For a quantile, {name}'s cumulative risk after 100,000 rows is {total[0]} to {total[1]}",
                f"Excess pinball risk of {name}'s online predictions, summed over the rows",
                risk[solver],
                *total,
            ),
        ]
    narrow.append(
        Claim(
            "For a quantile, RDA's cumulative risk is far above SAEW's, however RDA is tuned",
            "RDA's cumulative excess pinball risk at gamma = 10 and rho = 0.1; SAEW's is expected to be 55 to 78",
            risk["rda tuned for risk"],
            high=75,
            refutes=True,
        )
    )
    return [
        *measured_on(f"2000 x 500; means of {seed_count(rows, part='d = 500')} seeds", *wide),
        *measured_on(
            f"100,000 x 100; means of {seed_count(rows, part='d = 100')} seeds, slopes from row 10,000 on", *narrow
        ),
    ]


def _finding(rows: pd.DataFrame) -> str:
    error, risk = np.exp(mean(rows, "d = 500")), mean(rows, "d = 100", "cumulative_risk")
    return (
        f"For the 0.8 quantile, SAEW has {error['saew'] / error['boa']:.2f} times the squared error of BOA after 2000 "
        f"rows; after 100,000 its cumulative risk is {risk['saew']:.0f}, against {risk['boa']:.0f} for BOA and "
        f"{risk['rda tuned for risk']:.0f} for RDA tuned to that measure."
    )


_NAMES = {"saew": "SAEW", "boa": "BOA", "rda": "RDA, tuned for error", "rda tuned for risk": "RDA, tuned for risk"}
STUDY = Study(
    "Online quantile regression",
    _cells,
    _claims,
    plots=[
        Plot(
            "errors",
            "The 0.8 quantile, with 500 columns and 30 runs.",
            kind="box",
            x="log_error",
            y="solver",
            where="part == 'd = 500'",
            log="x",
            x_label="squared error (further left is better)",
            title="Which learner best estimates a quantile from 2000 rows?",
            names=_NAMES,
        ),
        Plot(
            "error",
            "The 0.8 quantile, with 100 columns. At the fast rate, ten times the rows give a tenth of the error.",
            kind="line",
            x="n_samples",
            y="log_error",
            where="part == 'd = 100'",
            log="xy",
            x_label="rows seen",
            y_label="squared error of the coefficients",
            title="How fast does the error of a quantile fit fall?",
            names=_NAMES,
        ),
        Plot(
            "risk",
            "The 0.8 quantile, with 100 columns. Each row is predicted before it is learned.",
            kind="line",
            x="n_samples",
            y="cumulative_risk",
            where="part == 'd = 100'",
            log="xy",
            x_label="rows seen",
            y_label="excess pinball risk, summed",
            title="What do the quantile predictions cost along the way?",
            names=_NAMES,
        ),
    ],
    method="The 0.8 quantile, with exact excess risks. SAEW (sparse acceleration of exponential weights) and RDA "
    "(regularised dual averaging) have parameters tuned in hindsight. BOA is Bernstein online aggregation.",
    finding=_finding,
)
