"""SAEW against BOA and RDA under the square loss, with the findings that the talk does not stress."""

from typing import Any

import numpy as np
import pandas as pd

from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.measure import Row
from sparsebench.studies.online.streams import LONG, follow, learner, mean, paper_problem, scores, slopes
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
        Claim(
            "SAEW's squared error after 2000 rows is about 0.0007",
            "Natural log of the squared error of SAEW, tuned in hindsight",
            error["saew"],
            low=-7.6,
            high=-6.9,
        ),
        Claim(
            "BOA's squared error after 2000 rows is about 0.003",
            "Natural log of the squared error of BOA, which needs no tuning",
            error["boa"],
            low=-6.1,
            high=-5.5,
        ),
        Claim(
            "RDA's squared error after 2000 rows is about 0.04",
            "Natural log of the squared error of RDA, tuned in hindsight",
            error["rda"],
            low=-3.5,
            high=-2.8,
        ),
        Claim(
            "Tuned only over powers of ten, SAEW still has a squared error of 0.001 or less",
            "Natural log of SAEW's squared error",
            error["saew tuned on powers of ten"],
            high=-6.9,
        ),
        Claim(
            "Tuned only over powers of ten, RDA has a squared error of about 0.06",
            "Natural log of RDA's squared error",
            error["rda tuned on powers of ten"],
            low=-3.3,
            high=-2.3,
        ),
        Claim(
            "SAEW first restarts in a smaller ball after 450 to 700 rows",
            "The row of SAEW's first restart",
            average(saew["first_restart"]),
            low=450,
            high=700,
        ),
        Claim(
            "SAEW restarts about three times in 2000 rows",
            "The number of SAEW's restarts",
            average(saew["restarts"]),
            low=2.5,
            high=3.5,
        ),
        *_refuted(
            Claim(
                "SAEW accelerates with the constants that its theory prescribes",
                "Restarts with the true strong convexity, alpha = 1, and a gradient bound of 8; with none, it cannot "
                "accelerate",
                restarts,
                low=0,
                high=0,
            ),
            Claim(
                "SAEW still beats BOA when its tuning is off by a factor of ten",
                "Natural log of SAEW's squared error over BOA's, at alpha = 300 in place of 30",
                mistuned,
                low=0,
            ),
            Claim(
                "Exponentiated gradient needs SAEW's restarts to reach a low error",
                "Natural log of the squared error of exponentiated gradient with an adaptive rate and no restart",
                error["eg"],
                high=-6.6,
            ),
            Claim(
                "Exponentiated gradient needs SAEW's restarts to keep its cumulative risk low",
                "Cumulative excess risk of exponentiated gradient with an adaptive rate and no restart",
                risk["eg"],
                high=25,
            ),
            Claim(
                "SAEW's cumulative risk is already below BOA's after 2000 rows",
                "Cumulative excess risk of SAEW over that of BOA",
                risk["saew"] / risk["boa"],
                low=1,
                high=1.25,
            ),
            every(
                "Exponentiated gradient learns as well at the theory's fixed and doubling rates as at an adaptive one",
                "The lesser rise in the natural log of the squared error, from the adaptive rate to the fixed and "
                "from the fixed to the doubling",
                gaps,
                low=0.4,
            ),
        ),
    )
    counts = measured_on(
        f"2000 x 500; of {seed_count(main)} seeds",
        Claim(
            "SAEW is more accurate than BOA in nearly every run of 2000 rows",
            "Runs in which SAEW's squared error is under BOA's",
            wins,
            low=27,
        ),
        Claim(
            "SAEW's shrinking ball keeps the true coefficients inside in nearly every run",
            "Runs in which the truth is in SAEW's l1 ball after every row",
            inside,
            low=27,
        ),
    )
    return means + counts


def _long_claims(rows: pd.DataFrame) -> list[Claim]:
    early, late = (mean(rows, "long", "cumulative_risk", at=n) for n in (20_000, 100_000))
    slope, first, end = slopes(rows, "long"), mean(rows, "long", "first_restart"), mean(rows, "long")
    error, step = slope["error"], slope["step"]
    return measured_on(
        f"100,000 x 500; means of {seed_count(rows, part='long')} seeds, slopes from row 10,000 on",
        Claim(
            "SAEW's cumulative risk after 20,000 rows is about 45",
            "Excess risk of SAEW's online predictions, summed over 20,000 rows",
            early["saew"],
            low=33,
            high=58,
        ),
        Claim(
            "BOA's cumulative risk after 20,000 rows is about 45",
            "Excess risk of BOA's online predictions, summed over 20,000 rows",
            early["boa"],
            low=33,
            high=58,
        ),
        Claim(
            "RDA's cumulative risk after 20,000 rows is at least twice BOA's",
            "Cumulative excess risk of RDA over that of BOA, at 20,000 rows",
            early["rda"] / early["boa"],
            low=2,
        ),
        Claim(
            "SAEW's cumulative risk is well below BOA's after 100,000 rows",
            "Cumulative excess risk of SAEW over that of BOA, at the end",
            late["saew"] / late["boa"],
            high=0.7,
        ),
        Claim(
            "SAEW's squared error falls at the fast rate, 1 / n",
            "Log-log slope of SAEW's squared error against the rows",
            error["saew"],
            low=-1.35,
            high=-0.85,
        ),
        Claim(
            "With 500 columns, the risk of SAEW's online predictions falls like 1 / n",
            "Log-log slope of SAEW's excess risk on one row against the rows",
            step["saew"],
            low=-1.25,
            high=-0.8,
        ),
        Claim(
            "With 500 columns, the risk of BOA's online predictions falls only like 1 / sqrt(n)",
            "Log-log slope of BOA's excess risk on one row against the rows",
            step["boa"],
            low=-0.6,
            high=-0.2,
        ),
        Claim(
            "Without truncation to a sparse centre, SAEW first restarts at least ten times later",
            "The row of the first restart without truncation over that with it",
            first["saew untruncated"] / first["saew"],
            low=10,
        ),
        Claim(
            "Without truncation to a sparse centre, SAEW is much less accurate",
            "Natural log of the final squared error without truncation over that with it",
            end["saew untruncated"] - end["saew"],
            low=1,
        ),
        *_refuted(
            Claim(
                "BOA, which never restarts, has a squared error that falls only like 1 / sqrt(n)",
                "Log-log slope of BOA's squared error against the rows",
                error["boa"],
                high=-0.9,
            ),
            Claim(
                "SAEW's estimate stays far more accurate than BOA's on a long stream",
                "Natural log of BOA's final squared error over SAEW's",
                end["boa"] - end["saew"],
                high=0.6,
            ),
            Claim(
                "RDA's cumulative risk grows like sqrt(n)",
                "Log-log slope of RDA's excess risk on one row against the rows, which would then be -0.5",
                step["rda"],
                high=-0.8,
            ),
        ),
    )


def _small_claims(rows: pd.DataFrame) -> list[Claim]:
    early, late = (mean(rows, "small", "cumulative_risk", at=n) for n in (20_000, 100_000))
    slope, true = slopes(rows, "small"), late["saew with the true alpha"] / late["boa"]
    step, total = slope["step"], slope["cumulative"]
    return measured_on(
        f"100,000 x 2, noise 0.3; means of {seed_count(rows, part='small')} seeds, slopes from row 10,000 on",
        Claim(
            "With two columns, the risk of BOA's online predictions falls only like 1 / sqrt(n)",
            "Log-log slope of BOA's excess risk on one row against the rows",
            step["boa"],
            low=-0.65,
            high=-0.35,
        ),
        Claim(
            "With two columns, the risk of SAEW's online predictions falls like 1 / n",
            "Log-log slope of SAEW's excess risk on one row against the rows",
            step["saew"],
            low=-1.2,
            high=-0.8,
        ),
        Claim(
            "With two columns, BOA's cumulative risk grows like sqrt(n)",
            "Log-log slope of BOA's cumulative excess risk against the rows",
            total["boa"],
            low=0.35,
        ),
        Claim(
            "With two columns, SAEW's cumulative risk grows only like ln n",
            "Log-log slope of SAEW's cumulative excess risk against the rows",
            total["saew"],
            high=0.22,
        ),
        Claim(
            "With two columns, SAEW's cumulative risk is well below BOA's after 20,000 rows",
            "Cumulative excess risk of SAEW over that of BOA, at 20,000 rows",
            early["saew"] / early["boa"],
            high=0.7,
        ),
        Claim(
            "With two columns, SAEW beats BOA with the constants that its theory prescribes",
            "Final cumulative excess risk of SAEW, given the true strong convexity, over that of BOA",
            true,
            low=1,
            refutes=True,
        ),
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
            Claim(
                "SAEW's cumulative risk grows only like the logarithm of the number of columns",
                "SAEW's cumulative excess risk at d = 2000 over that at d = 50",
                saew,
                high=4,
            ),
            Claim(
                "RDA's cumulative risk grows like a power of the number of columns",
                "RDA's cumulative excess risk at d = 2000 over that at d = 50",
                rda,
                low=7,
            ),
        ),
        *measured_on(
            f"2000 x 500; means of {seed_count(repeated)} seeds",
            every(
                "Five passes over the same rows at least halve the error of SAEW and of BOA",
                "Natural log of the squared error after one pass over that after five, the lesser of the two learners",
                gains[["saew", "boa"]],
                low=0.7,
            ),
        ),
    ]
    return sorted(claims, key=lambda claim: claim.refutes)


def _finding(rows: pd.DataFrame) -> str:
    error, risk = np.exp(mean(rows, "main")), mean(rows, "long", "cumulative_risk")
    return (
        f"After 2000 rows of 500 columns, SAEW tuned in hindsight has {error['saew'] / error['boa']:.2g} times the "
        f"squared error of BOA and {error['saew'] / error['rda']:.2g} times that of RDA, and with its theory's "
        f"constants {error['saew with the true alpha'] / error['boa']:.2f} times BOA's; after 100,000 rows, tuned "
        f"SAEW has {risk['saew'] / risk['boa']:.2f} times BOA's cumulative risk."
    )


_CURVES = "part in ['long', 'small']"
_NAMES = {
    "saew": "SAEW, tuned",
    "boa": "BOA",
    "rda": "RDA, tuned",
    "saew tuned on powers of ten": "SAEW, coarsely tuned",
    "rda tuned on powers of ten": "RDA, coarsely tuned",
    "saew with the true alpha": "SAEW, theory's constants",
    "saew with alpha 300": "SAEW, mistuned tenfold",
    "saew untruncated": "SAEW, no truncation",
    "eg": "EG, default adaptive rate",
    "eg with kappa 1": "EG, theory's adaptive rate",
    "eg fixed": "EG, theory's fixed rate",
    "eg doubling": "EG, theory's doubling rate",
    "long": "500 columns",
    "small": "2 columns",
}
STUDY = Study(
    "Online learning: SAEW against BOA and RDA",
    _cells,
    _claims,
    plots=[
        Plot(
            "errors",
            "500 columns and 30 runs. EG is exponentiated gradient, and coarse tuning is over powers of ten.",
            kind="box",
            x="log_error",
            y="solver",
            where="part == 'main'",
            log="x",
            x_label="squared error (further left is better)",
            title="Which online learner is most accurate after 2000 rows?",
            names=_NAMES,
        ),
        Plot(
            "error",
            "At the fast rate, ten times the rows give a tenth of the error.",
            kind="line",
            x="n_samples",
            y="log_error",
            panel="part",
            where=_CURVES,
            log="xy",
            x_label="rows seen",
            y_label="squared error of the coefficients",
            title="How fast does each online learner's error fall?",
            names=_NAMES,
        ),
        Plot(
            "risk",
            "Each row is predicted before it is learned. In theory SAEW's sum grows like ln n, and BOA's like sqrt(n).",
            kind="line",
            x="n_samples",
            y="cumulative_risk",
            panel="part",
            where=_CURVES,
            log="xy",
            x_label="rows seen",
            y_label="excess risk, summed over the rows",
            title="What do the predictions cost along the way?",
            names=_NAMES,
        ),
        Plot(
            "dimension",
            "4000 rows. In theory SAEW's sum grows like ln d, and RDA's like a power of d. The claims are about means.",
            kind="line",
            x="n_features",
            y="cumulative_risk",
            where="part == 'dimension'",
            log="xy",
            x_label="columns d",
            y_label="excess risk, summed over the rows",
            title="How does cumulative risk grow with the columns?",
            names=_NAMES,
        ),
    ],
    method="SAEW (sparse acceleration of exponential weights) restarts a learner in ever smaller l1 balls. BOA is "
    "Bernstein online aggregation, and RDA is regularised dual averaging. Cumulative risk sums the excess risk of "
    "each prediction made along the way. Gaussian rows, five Gaussian coefficients of l1 norm 1, noise 0.1. SAEW and "
    "RDA have parameters tuned in hindsight, and all are told the true radius; tuned SAEW carries no guarantee.",
    finding=_finding,
)
