"""SAEW against BOA and RDA under the square loss, with the findings that the talk does not stress."""

from typing import Any

import numpy as np
import pandas as pd

from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.measure import Row
from sparsebench.studies.streams import LONG, follow, learner, mean, paper_problem, scores, slopes
from sparsebench.studies.study import Claim, Plot, Study, every, measured_on
from sparsebench.studies.tools import average, seed_count, select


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


def ball(seed: int) -> list[Row]:
    """Whether SAEW's ball holds the truth after every row."""
    return follow("ball", seed, list(range(1, 2001)), {"saew": _saew()})[-1:]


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
        *(cell(ball, seed=s) for s in range(30)),
        *(cell(passes, seed=s) for s in range(10)),
    ]


def _main_claims(rows: pd.DataFrame) -> list[Claim]:
    error, risk, main = mean(rows, "main"), mean(rows, "main", "cumulative_risk"), select(rows, part="main")
    by_seed, saew = main.pivot(index="seed", columns="solver", values="log_error"), select(main, solver="saew")
    wins = np.heaviside(by_seed["boa"] - by_seed["saew"], 0).sum(skipna=False)
    inside = select(rows, part="ball")["inside"].sum(skipna=False)
    restarts = mean(rows, "main", "restarts")["saew with the true alpha"]
    mistuned = error["saew with alpha 300"] - error["boa"]
    gaps = np.diff(error[["eg with kappa 1", "eg fixed", "eg doubling"]])
    means = measured_on(
        f"2000 x 500; means of {seed_count(main)} seeds",
        Claim("1 SAEW", "SAEW beats BOA, which beats RDA: SAEW's log error", error["saew"], -7.6, -6.9),
        Claim("1 BOA", "BOA's log error", error["boa"], -6.1, -5.5),
        Claim("1 RDA", "RDA's log error", error["rda"], -3.5, -2.8),
        Claim("2 SAEW", "SAEW's log error, tuned on powers of ten", error["saew tuned on powers of ten"], high=-6.9),
        Claim("2 RDA", "RDA's log error, tuned on powers of ten", error["rda tuned on powers of ten"], -3.3, -2.3),
        Claim("4 first", "The row of SAEW's first restart", average(saew["first_restart"]), 450, 700),
        Claim("4 count", "The number of SAEW's restarts", average(saew["restarts"]), 2.5, 3.5),
        *_refuted(
            Claim("18 main", "SAEW accelerates with the true alpha of 1 and B = 8 (restarts)", restarts, 0, 0),
            Claim("19", "SAEW's tuning is easy (log error at alpha = 300, less BOA's)", mistuned, 0),
            Claim("22 error", "The gain needs restarts (log error of adaptive EG)", error["eg"], high=-6.6),
            Claim("22 risk", "A low cumulative risk needs restarts (that of adaptive EG)", risk["eg"], high=25),
            Claim("23", "SAEW's cumulative risk is under BOA's (ratio)", risk["saew"] / risk["boa"], 1, 1.25),
            every(
                "26", "The theory's EG rates are usable (least gap in log error: adaptive, fixed, doubling)", gaps, 0.4
            ),
        ),
    )
    counts = measured_on(
        f"2000 x 500; of {seed_count(main)} seeds",
        Claim("1 runs", "Runs in which SAEW's error is under BOA's", wins, 27),
        Claim("4 ball", "Runs in which the truth is in SAEW's ball after every row", inside, 27),
    )
    return means + counts


def _long_claims(rows: pd.DataFrame) -> list[Claim]:
    early, late = (mean(rows, "long", "cumulative_risk", at=n) for n in (20_000, 100_000))
    slope, first, end = slopes(rows, "long"), mean(rows, "long", "first_restart"), mean(rows, "long")
    error, step = slope["error"], slope["step"]
    return measured_on(
        f"100,000 x 500; means of {seed_count(rows, part='long')} seeds, slopes from row 10,000 on",
        Claim("5 SAEW", "SAEW's cumulative risk at 20,000 rows", early["saew"], 33, 58),
        Claim("5 BOA", "BOA's cumulative risk at 20,000 rows is about the same", early["boa"], 33, 58),
        Claim("5 RDA", "RDA's cumulative risk over BOA's at 20,000 rows", early["rda"] / early["boa"], 2),
        Claim("5 later", "SAEW's cumulative risk over BOA's at the end", late["saew"] / late["boa"], high=0.7),
        Claim("6 error", "SAEW has the fast rate (slope of its error)", error["saew"], -1.35, -0.85),
        Claim("6 step", "SAEW's plays have the fast rate (slope of a step's risk)", step["saew"], -1.25, -0.8),
        Claim("7", "BOA's plays have the slow rate (slope of a step's risk)", step["boa"], -0.6, -0.2),
        Claim(
            "13 restart",
            "Without truncation the first restart is later (ratio)",
            first["saew untruncated"] / first["saew"],
            10,
        ),
        Claim("13 error", "Without truncation the log error is higher (gap)", end["saew untruncated"] - end["saew"], 1),
        *_refuted(
            Claim("20", "Without restarts the error has slope -1/2 (BOA's)", error["boa"], high=-0.9),
            Claim(
                "21", "SAEW's estimate stays far ahead of BOA's (gap in log error)", end["boa"] - end["saew"], high=0.6
            ),
            Claim("25", "RDA's cumulative risk grows like sqrt(n) (slope of a step's risk)", step["rda"], high=-0.8),
        ),
    )


def _small_claims(rows: pd.DataFrame) -> list[Claim]:
    early, late = (mean(rows, "small", "cumulative_risk", at=n) for n in (20_000, 100_000))
    slope, true = slopes(rows, "small"), late["saew with the true alpha"] / late["boa"]
    step, total = slope["step"], slope["cumulative"]
    return measured_on(
        f"100,000 x 2, noise 0.3; means of {seed_count(rows, part='small')} seeds, slopes from row 10,000 on",
        Claim("8 BOA step", "The risk of BOA's plays has slope -1/2", step["boa"], -0.65, -0.35),
        Claim("8 SAEW step", "The risk of SAEW's plays has slope -1", step["saew"], -1.2, -0.8),
        Claim("8 BOA sum", "BOA's cumulative risk grows like sqrt(n) (slope)", total["boa"], 0.35),
        Claim("8 SAEW sum", "SAEW's cumulative risk grows like ln n (slope)", total["saew"], high=0.22),
        Claim("8 ratio", "SAEW's cumulative risk over BOA's at 20,000 rows", early["saew"] / early["boa"], high=0.7),
        Claim("18 small", "SAEW with the true alpha beats BOA (cumulative risk ratio)", true, 1, refutes=True),
    )


def _refuted(*claims: Claim) -> list[Claim]:
    return [claim._replace(refutes=True) for claim in claims]


def _claims(rows: pd.DataFrame) -> list[Claim]:
    dimension, repeated = select(rows, part="dimension"), select(rows, part="passes")
    by_d = dimension.groupby(["solver", "n_features"])["cumulative_risk"].agg(average)
    saew, rda = (by_d[solver, 2000] / by_d[solver, 50] for solver in ("saew", "rda"))
    gains = repeated.groupby("solver")["gain"].agg(average)
    claims = [
        *_main_claims(rows),
        *_long_claims(rows),
        *_small_claims(rows),
        *measured_on(
            f"4000 rows; means of {seed_count(dimension)} seeds",
            Claim("12 SAEW", "SAEW's cumulative risk grows like ln d (d = 2000 over 50)", saew, high=4),
            Claim("12 RDA", "RDA's cumulative risk grows like a power of d (d = 2000 over 50)", rda, low=7),
        ),
        *measured_on(
            f"2000 x 500; means of {seed_count(repeated)} seeds",
            every("14", "Five passes help SAEW and BOA (the lesser gain in log error)", gains[["saew", "boa"]], 0.7),
        ),
    ]
    return sorted(claims, key=lambda claim: int(claim.name.split()[0]))


_CURVES = "part in ['long', 'small']"
STUDY = Study(
    "Online learning: SAEW against BOA and RDA",
    _cells,
    _claims,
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
    "hindsight, and all are told the true radius; tuned SAEW carries no guarantee.",
)
