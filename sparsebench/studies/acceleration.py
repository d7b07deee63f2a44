"""SAEW against BOA and RDA under the square loss, with the findings that the talk does not stress."""

from typing import Any

import numpy as np
import pandas as pd

from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.measure import Row
from sparsebench.studies.streams import LONG, follow, learner, mean, paper_problem, scores, slopes
from sparsebench.studies.study import Claim, Plot, Study


def _saew(alpha: float = 30, bound: float = 1, k: int = 5, **options: Any) -> dict[str, Any]:
    return {"n_nonzero": k, "alpha": alpha, "radius": 1, "gradient_bound": bound, **options}


_THREE = {"saew": _saew(), "boa": {"radius": 1}, "rda": {"gamma": 30, "rho": 0.1}}
_MAIN = _THREE | {
    "saew tuned on powers of ten": _saew(100, 10),
    "rda tuned on powers of ten": {"gamma": 10, "alpha": 1e-5, "rho": 1},
    "saew with the true alpha": _saew(1, 8),
    "saew with alpha 300": _saew(300),
    "eg": {"radius": 1},
    **{
        f"eg {rate}": {"radius": 1, "rate": rate, "gradient_bound": 8, "horizon": 2000}
        for rate in ("fixed", "doubling")
    },
    "eg with kappa 1": {"radius": 1, "kappa": 1, "gradient_bound": 8},
}
_SMALL = {"saew": _saew(k=2), "boa": {"radius": 1}, "saew with the true alpha": _saew(1, 8, k=2)}


def passes(seed: int) -> list[Row]:
    """The gain in log error from five passes over the same rows."""
    problem, rows = paper_problem(seed, 2000), []
    for label in ("saew", "boa"):
        model = learner(label, **_THREE[label], store_plays=False)
        errors = [scores(model.partial_fit(problem.X, problem.y), problem)["log_error"] for _ in range(5)]
        rows.append(
            {"part": "passes", "solver": label, "seed": seed, "n_samples": 2000, "gain": errors[0] - errors[-1]}
        )
    return rows


def _cells(full: bool) -> list[Cell]:
    long = _THREE | {"saew untruncated": _saew(truncate=False)}
    return [
        *(cell(follow, part="main", seed=s, marks=[2000], learners=_MAIN) for s in range(30)),
        *(cell(follow, part="long", seed=s, marks=LONG, learners=long) for s in range(30 if full else 6)),
        *(cell(follow, part="small", seed=s, marks=LONG, learners=_SMALL, d=2, k=2, noise=0.3) for s in range(30)),
        *(
            cell(
                follow,
                part="dimension",
                seed=s,
                marks=[4000],
                learners={"saew": _saew(), "rda": {"gamma": d / 5, "rho": 0}},
                d=d,
            )
            for d in (50, 500, 2000)
            for s in range(8)
        ),
        *(cell(passes, seed=s) for s in range(10)),
    ]


def _reproduced(rows: pd.DataFrame) -> list[Claim]:
    error, main = mean(rows, "main"), rows[rows["part"] == "main"]
    by_seed, saew = main.pivot(index="seed", columns="solver", values="log_error"), main[main["solver"] == "saew"]
    early, late = (mean(rows, "long", "cumulative_risk", at=n) for n in (20_000, 100_000))
    long, small, two = slopes(rows, "long"), slopes(rows, "small"), mean(rows, "small", "cumulative_risk", at=20_000)
    # At d = 50 an occasional RDA run overshoots by ten times in its first rows, and would swamp a mean of eight.
    by_d = rows[rows["part"] == "dimension"].groupby(["solver", "n_features"])["cumulative_risk"].median()
    first, end = mean(rows, "long", "first_restart"), mean(rows, "long")
    return [
        Claim("1 SAEW", "SAEW beats BOA, which beats RDA: SAEW's log error", error["saew"], -7.6, -6.9),
        Claim("1 BOA", "BOA's log error", error["boa"], -6.1, -5.5),
        Claim("1 RDA", "RDA's log error", error["rda"], -3.5, -2.8),
        Claim("1 runs", "Runs of 30 in which SAEW beats BOA", (by_seed["saew"] < by_seed["boa"]).sum(), 27),
        Claim("2 SAEW", "The same when tuned on powers of ten: SAEW", error["saew tuned on powers of ten"], high=-6.9),
        Claim("2 RDA", "And RDA", error["rda tuned on powers of ten"], -3.3, -2.3),
        Claim("4 first", "SAEW follows BOA until a first restart at this row", saew["first_restart"].mean(), 450, 700),
        Claim("4 count", "Its restarts by row 2000", saew["restarts"].mean(), 2.5, 3.5),
        Claim("4 ball", "Runs in which the truth stays in the ball", saew["inside"].sum(), 27),
        Claim("5 SAEW", "SAEW's cumulative risk at 20,000 rows", early["saew"], 33, 58),
        Claim("5 BOA", "BOA's is about the same there", early["boa"], 33, 58),
        Claim("5 RDA", "RDA's over BOA's", early["rda"] / early["boa"], 2),
        Claim("5 later", "SAEW's over BOA's at 100,000 rows", late["saew"] / late["boa"], high=0.7),
        Claim("6 error", "SAEW has the fast rate (slope of its error)", long.loc["saew", "error"], -1.35, -0.85),
        Claim("6 step", "So have its plays (slope of a step's risk)", long.loc["saew", "step"], -1.25, -0.8),
        Claim("7", "BOA's plays have the slow rate", long.loc["boa", "step"], -0.6, -0.2),
        Claim("8 BOA step", "At d = 2, BOA's plays have slope -1/2", small.loc["boa", "step"], -0.65, -0.35),
        Claim("8 SAEW step", "And SAEW's have slope -1", small.loc["saew", "step"], -1.2, -0.8),
        Claim("8 BOA sum", "BOA's cumulative risk grows like sqrt(n)", small.loc["boa", "cumulative"], 0.35),
        Claim("8 SAEW sum", "And SAEW's like ln n", small.loc["saew", "cumulative"], high=0.22),
        Claim("8 ratio", "SAEW's over BOA's at 20,000 rows", two["saew"] / two["boa"], high=0.7),
        Claim(
            "12 SAEW",
            "SAEW's risk grows like ln d (median, d = 2000 over 50)",
            by_d["saew", 2000] / by_d["saew", 50],
            high=4,
        ),
        Claim("12 RDA", "RDA's grows like a power of d", by_d["rda", 2000] / by_d["rda", 50], 7),
        Claim(
            "13 restart",
            "Without truncation the first restart is this much later",
            first["saew untruncated"] / first["saew"],
            10,
        ),
        Claim("13 error", "And the log error this much higher", end["saew untruncated"] - end["saew"], 1),
        Claim("14", "Five passes help both (least gain in log error)", mean(rows, "passes", "gain").min(), 0.7),
    ]


def _refuted(rows: pd.DataFrame) -> list[Claim]:
    error, risk, long = mean(rows, "main"), mean(rows, "main", "cumulative_risk"), slopes(rows, "long")
    end, two, true = mean(rows, "long"), mean(rows, "small", "cumulative_risk"), "saew with the true alpha"
    gaps = np.diff(error[["eg with kappa 1", "eg fixed", "eg doubling"]]).min()
    claims = [
        Claim(
            "18 main",
            "SAEW accelerates with the theory's constants (restarts)",
            mean(rows, "main", "restarts")[true],
            0,
            0,
        ),
        Claim("18 small", "With them it beats BOA at d = 2 (cumulative risk ratio)", two[true] / two["boa"], 1),
        Claim(
            "19",
            "Its tuning is easy (log error at alpha = 300, less BOA's)",
            error["saew with alpha 300"] - error["boa"],
            0,
        ),
        Claim("20", "Without restarts the error has slope -1/2", long.loc["boa", "error"], high=-0.9),
        Claim("21", "SAEW's estimate stays far ahead of BOA's (gap in log error)", end["boa"] - end["saew"], high=0.6),
        Claim("22 error", "The gain needs restarts (log error of adaptive EG)", error["eg"], high=-6.6),
        Claim("22 risk", "So does a low cumulative risk (that of adaptive EG)", risk["eg"], high=25),
        Claim("23", "SAEW's cumulative risk is under BOA's at 2000 rows (ratio)", risk["saew"] / risk["boa"], 1, 1.25),
        Claim(
            "25",
            "RDA's cumulative risk grows like sqrt(n) (slope of a step's risk)",
            long.loc["rda", "step"],
            high=-0.8,
        ),
        Claim("26", "The theory's EG rates are usable (least gap: adaptive, fixed, doubling)", gaps, 0.4),
    ]
    return [claim._replace(refutes=True) for claim in claims]


_CURVES = "part in ['long', 'small']"
STUDY = Study(
    "Online learning: SAEW against BOA and RDA",
    _cells,
    lambda rows: _reproduced(rows) + _refuted(rows),
    plots=[
        Plot(
            "errors",
            "Log squared error after 2000 rows at d = 500, over 30 runs. Further left is better.",
            "box",
            "log_error",
            "solver",
            where="part == 'main'",
        ),
        Plot(
            "error",
            "Error against time at d = 500 (long) and d = 2 (small). SAEW falls in steps, one a restart.",
            "line",
            "n_samples",
            "log_error",
            "solver",
            "part",
            _CURVES,
            "x",
        ),
        Plot(
            "risk",
            "The summed risk of the plays. SAEW's levels off, and BOA's keeps growing.",
            "line",
            "n_samples",
            "cumulative_risk",
            "solver",
            "part",
            _CURVES,
            "xy",
        ),
        Plot(
            "dimension",
            "Cumulative risk after 4000 rows. SAEW's grows like ln d, and RDA's like a power of d.",
            "line",
            "n_features",
            "cumulative_risk",
            "solver",
            "",
            "part == 'dimension'",
            "xy",
        ),
    ],
    method="Gaussian rows, five Gaussian coefficients of l1 norm 1, noise 0.1. SAEW and RDA have parameters tuned in "
    "hindsight, and all are told the true radius; tuned SAEW carries no guarantee. Claims apply to means over seeds.",
)
