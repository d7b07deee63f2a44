"""The talk's table of procedures, and its claims on calibration, screening, SeqSEW and regret bounds."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LassoCV

from sparsebench.estimators.averaging.screening import ExponentialScreening
from sparsebench.estimators.averaging.seqsew import SeqSEW
from sparsebench.estimators.online.ball_learners import BOA, ExponentiatedGradient
from sparsebench.estimators.online.calibrated import CalibratedSAEW
from sparsebench.estimators.online.rda import RDA
from sparsebench.estimators.online.saew import SAEW
from sparsebench.estimators.online.sparse import OnlineSparseRegressor
from sparsebench.estimators.penalised.lasso_cv import LassoCV as OurLassoCV
from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.measure import Row
from sparsebench.harness.timing import timed
from sparsebench.kernels.online.balls import exponentiated_ball
from sparsebench.problems.generator import make_problem
from sparsebench.studies.online.streams import mean, paper_problem, scores
from sparsebench.studies.study import Claim, Plot, Study, every, measured_on, targets
from sparsebench.studies.tools import exponent, seed_count, select

_PLAIN: dict[str, Any] = {"fit_intercept": False}


def _procedures() -> dict[str, Any]:
    return {
        "sklearn-lasso-cv": LassoCV(**_PLAIN),
        "screening": ExponentialScreening(0.1, **_PLAIN),
        "seqsew": SeqSEW(noise=0.1, **_PLAIN),
        "rda": RDA(30, 0, 0.1, **_PLAIN),
        "eg": ExponentiatedGradient(1, **_PLAIN),
        "boa": BOA(1, **_PLAIN),
        "saew": SAEW(5, 30, 1, **_PLAIN),
        "online": OnlineSparseRegressor(),
    }


def procedure(n: int, seed: int) -> list[Row]:
    """Each procedure's error and time on n rows; one pass for those that are sequential."""
    problem, rows = paper_problem(seed, n), []
    for name, model in _procedures().items():
        sequential = hasattr(model, "partial_fit")

        def run(name: str = name, method: str = "partial_fit" if sequential else "fit") -> Row:
            return scores(getattr(_procedures()[name], method)(problem.X, problem.y), problem)

        timing = timed(run, 1)
        labels = {
            "part": "table",
            "solver": name,
            "seed": seed,
            "n_samples": n,
            "sequential": "yes" if sequential else "no",
        }
        rows.append(labels | {"seconds": timing.seconds, "log_error": timing.result["log_error"]})
    return rows


def main(solver: str, seed: int) -> list[Row]:
    """One method on the main problem."""
    problem = paper_problem(seed, 2000)
    others = {
        "lasso-cv": OurLassoCV(**_PLAIN),
        "seqsew": SeqSEW(noise=0.1, n_sweeps=500, **_PLAIN),
        "seqsew theory": SeqSEW("theory", bound=np.abs(problem.y).max(), n_sweeps=500, **_PLAIN),
    }
    model = (_procedures() | others)[solver].fit(problem.X, problem.y)
    return [{"part": "main", "solver": solver, "seed": seed, "n_samples": 2000, **scores(model, problem)}]


def calibration(seed: int) -> list[Row]:
    """The log risk of the mixtures, and of the best of their experts."""
    problem, rows = paper_problem(seed, 2000), []
    model = CalibratedSAEW(**_PLAIN).fit(problem.X, problem.y)
    for name, mixture in {"the paper's output": model.previous_mixture_, "the current block": model.mixture_}.items():
        risk, best = problem.excess_risk(mixture.weights @ mixture.coefs), problem.excess_risk(mixture.coefs).min()
        rows.append(
            {
                "part": "calibration",
                "solver": name,
                "seed": seed,
                "n_samples": 2000,
                "log_error": np.log(risk),
                "gap": np.log(risk / best),
            }
        )
    return rows


def screening(n: int, d: int, k: int, seed: int) -> list[Row]:
    """In-sample risk of screening with known noise, and of the cross-validated Lasso."""
    problem = make_problem(n, d, k, signs="positive", noise=np.sqrt(k / 9), random_state=seed)
    models = {"screening": ExponentialScreening(problem.noise, **_PLAIN), "lasso-cv": OurLassoCV(**_PLAIN)}
    risks = {
        name: np.mean((problem.X @ (m.fit(problem.X, problem.y).coef_ - problem.coef)) ** 2)
        for name, m in models.items()
    }
    return [{"part": f"screening {n}", "solver": s, "seed": seed, "n_samples": n, "risk": r} for s, r in risks.items()]


def sampler(seed: int) -> list[Row]:
    """Screening by Metropolis against enumeration."""
    problem = make_problem(50, 10, 3, amplitude=0.5, random_state=seed)
    exact, walked = (
        ExponentialScreening(1, m, n_steps=200_000).fit(problem.X, problem.y) for m in ("exact", "metropolis")
    )
    return [{"part": "sampler", "seed": seed, "gap": np.abs(exact.coef_ - walked.coef_).max()}]


def seqsew_regret() -> list[Row]:
    """SeqSEW's regret over its bound, and its sampler against its grid, in two dimensions."""
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (1000, 2))
    y, energy = X[:, 0] + rng.uniform(-0.1, 0.1, 1000), np.sum(X**2)
    settings = {"bound": 1.1, "prior_scale": 4.4 / np.sqrt(energy), **_PLAIN}
    model, predictions = SeqSEW("theory", **settings), [0.0]
    for t in range(999):
        predictions.append(model.partial_fit(X[t : t + 1], y[t : t + 1]).predict(X[t + 1 : t + 2])[0])
    regret = np.sum((y - predictions) ** 2) - np.sum((y - X[:, 0]) ** 2)
    bound = 32 * 1.1**2 * np.log1p(np.sqrt(energy) / 4.4) + 4.4**2
    sampled = SeqSEW("theory", method="metropolis", n_sweeps=20_000, **settings).fit(X[:-1], y[:-1]).predict(X[-1:])
    return [{"part": "seqsew", "ratio": regret / bound, "gap": abs(sampled[0] - predictions[-1])}]


def eg_regret(rate: str, d: int) -> list[Row]:
    """The worst regret of EG+- over its bound, on 30 sequences of 400 gradients in [-1, 1], one adversarial."""
    rng, log, ratios = np.random.default_rng(d), np.log(2 * d), []
    for sequence in range(30):
        ball, u = exponentiated_ball(d, rate, bound=1, kappa=1, horizon=400), np.zeros(d)
        total, paid, squares, drift = np.zeros(d), 0.0, 0.0, rng.uniform(-1, 1, d) * sequence / 30
        for _ in range(400):
            g = np.clip(drift + rng.uniform(-1, 1, d), -1, 1) if sequence else np.where(u >= 0, 1.0, -1.0)
            total, paid, squares = total + g, paid + float(g @ u), squares + np.abs(g).max() ** 2
            u *= ball.learn(g, 1.0, np.abs(g).max(), u)
        bounds = [np.sqrt(800 * log), 3.42 * np.sqrt(800 * log), 2 * np.sqrt(log * squares) + np.sqrt(log)]
        ratios.append((paid + np.abs(total).max()) / bounds[ball.rate])
    return [{"part": "regret", "solver": f"eg {rate}", "n_features": d, "ratio": np.max(ratios)}]


def _cells(full: bool) -> list[Cell]:
    runs = {"lasso-cv": 30, "saew": 30, "screening": 15, "seqsew": 3, "seqsew theory": 3}
    return [
        *(cell(procedure, n=n, seed=s) for n in (2000, 6000, 18_000) for s in range(10 if full else 3)),
        *(cell(main, solver=solver, seed=s) for solver, count in runs.items() for s in range(count)),
        *(cell(calibration, seed=s) for s in range(5)),
        *(
            cell(screening, n=n, d=d, k=k, seed=s)
            for n, d, k, count in ((100, 200, 10, 30), (200, 500, 20, 20))
            for s in range(count)
        ),
        *(cell(sampler, seed=s) for s in range(3)),
        cell(seqsew_regret),
        *(cell(eg_regret, rate=rate, d=d) for rate in ("fixed", "doubling", "adaptive") for d in (1, 2, 20)),
    ]


def _table(rows: pd.DataFrame) -> pd.DataFrame:
    table = []
    for (solver, sequential), part in rows[rows["part"] == "table"].groupby(["solver", "sequential"], sort=False):
        error, seconds = part.groupby("n_samples")["log_error"].mean(), part.groupby("n_samples")["seconds"].median()
        table.append(
            (solver, sequential, error.iloc[-1], exponent(np.exp(error)), 1e6 * seconds.iloc[-1] / seconds.index[-1])
        )
    return pd.DataFrame(table, columns=["solver", "sequential", "log_error", "rate_in_n", "microseconds_a_row"])


def _claims(rows: pd.DataFrame) -> list[Claim]:
    error, small, large = mean(rows, "main"), mean(rows, "screening 100", "risk"), mean(rows, "screening 200", "risk")
    regret, sampled, seqsew = (select(rows, part=part) for part in ("regret", "sampler", "seqsew"))

    def means(shape: str, **equal: Any) -> str:
        return f"{shape}; means of {seed_count(rows, **equal)} seeds"

    return [
        *measured_on(
            means("2000 x 500", part="main", solver="lasso-cv"),
            Claim(
                "The batch Lasso's squared error on 2000 rows is about 0.00015",
                "Natural log of the squared error of our five-fold LassoCV",
                error["lasso-cv"],
                low=-9.2,
                high=-8.4,
            ),
            Claim(
                "The batch Lasso is more accurate than one pass of tuned SAEW",
                "Natural log of SAEW's squared error over that of our five-fold LassoCV",
                error["saew"] - error["lasso-cv"],
                low=0,
            ),
        ),
        *measured_on(
            "d = 1, 2 and 20; 30 sequences of 400 gradients for each rate",
            every(
                "Exponentiated gradient meets its regret bounds at the fixed, doubling and adaptive rates",
                "Regret over its bound, in the worst sequence",
                regret["ratio"],
                high=1,
            ),
        ),
        *measured_on(
            means("2000 x 500", part="main", solver="screening"),
            Claim(
                "Exponential screening, told the noise, is nearly as accurate as knowing the support",
                "Natural log of its squared error",
                error["screening"],
                high=-10,
            ),
        ),
        *measured_on(
            means("100 x 200, ten coefficients of 1", part="screening 100"),
            Claim(
                "Exponential screening has an in-sample risk under 0.2 on a 100 x 200 problem",
                "Mean squared error of its fitted values, when told the noise",
                small["screening"],
                high=0.2,
            ),
            Claim(
                "Exponential screening has at most half the cross-validated Lasso's risk",
                "In-sample risk of screening, told the noise, over that of our LassoCV",
                small["screening"] / small["lasso-cv"],
                high=0.5,
            ),
        ),
        *measured_on(
            means("200 x 500, 20 coefficients of 1", part="screening 200"),
            Claim(
                "Exponential screening has an in-sample risk under 0.45 on a 200 x 500 problem",
                "Mean squared error of its fitted values, when told the noise",
                large["screening"],
                high=0.45,
            ),
        ),
        *targets(
            "accuracy",
            *measured_on(
                f"50 x 10, 200,000 steps; the worst of {seed_count(sampled)} seeds",
                every(
                    "Our sampler for exponential screening agrees with the exact sum over supports",
                    "Largest gap between the coefficients from Metropolis sampling and from enumeration",
                    sampled["gap"],
                    high=0.01,
                ),
            ),
        ),
        *measured_on(
            "1000 x 2, one seed",
            every(
                "SeqSEW meets its regret bound",
                "Regret of sequential sparse exponential weighting over its bound",
                seqsew["ratio"],
                high=1,
            ),
        ),
        *targets(
            "accuracy",
            *measured_on(
                "1000 x 2, one seed",
                every(
                    "Our sampler for SeqSEW agrees with numerical integration",
                    "Gap in the last prediction between 20,000 sweeps and quadrature",
                    seqsew["gap"],
                    high=0.02,
                ),
            ),
        ),
        *measured_on(
            means("2000 x 500, 19 experts", part="calibration"),
            every(
                "Self-calibrating SAEW is nearly as accurate as the best tuning that it tries",
                "Natural log of the mixture's risk over its best expert's, the worse of its last two blocks",
                mean(rows, "calibration", "gap"),
                high=0.4,
            ),
        ),
        *measured_on(
            means("2000 x 500, 500 sweeps", part="main", solver="seqsew"),
            Claim(
                "SeqSEW is accurate at the learning rate that its theory prescribes",
                "Natural log of SeqSEW's squared error",
                error["seqsew theory"],
                low=-2.5,
                refutes=True,
            ),
            Claim(
                "SeqSEW is accurate when its learning rate is tuned to the noise",
                "Natural log of SeqSEW's squared error",
                error["seqsew"],
                high=-9,
            ),
        ),
    ]


def _finding(rows: pd.DataFrame) -> str:
    error = np.exp(mean(rows, "table"))
    ratio = error / error["sklearn-lasso-cv"]
    return (
        f"On 18,000 rows, one pass of tuned SAEW has {ratio['saew']:.2g} times the squared error of scikit-learn's "
        f"batch LassoCV; exponential screening, told the noise, has {ratio['screening']:.2g} times, and one pass of "
        f"our OnlineSparseRegressor, told nothing, {ratio['online']:.2g} times."
    )


STUDY = Study(
    "Procedures: batch and sequential, their rates and costs",
    _cells,
    _claims,
    lambda rows: {"procedures": _table(rows)},
    plots=[
        Plot(
            "rates",
            "500 columns and five non-zeros. At the fast rate, three times the rows give a third of the error.",
            kind="line",
            x="n_samples",
            y="log_error",
            where="part == 'table'",
            log="xy",
            x_label="rows n",
            y_label="squared error of the coefficients",
            title="The error of batch and online procedures",
            names={
                "sklearn-lasso-cv": "scikit-learn LassoCV (batch)",
                "screening": "exponential screening (batch)",
                "seqsew": "SeqSEW",
                "rda": "RDA",
                "eg": "exponentiated gradient",
                "boa": "BOA",
                "saew": "SAEW",
                "online": "our OnlineSparseRegressor",
            },
        ),
        Plot(
            "calibration",
            "2000 x 500. The paper's output uses experts that saw a quarter of the rows.",
            kind="box",
            x="log_error",
            y="solver",
            where="part == 'calibration'",
            log="x",
            x_label="excess risk (further left is better)",
            title="Which mixture should self-calibrating SAEW return?",
            names={"the paper's output": "last finished block\n(as published)", "the current block": "current block"},
        ),
    ],
    method="d = 500, five non-zeros, noise 0.1; the table is at 18,000 rows. Screening and SeqSEW are told the noise, "
    "the ball learners the radius, and SAEW and RDA are tuned in hindsight. Only sklearn-lasso-cv and online are told "
    "nothing. SeqSEW is sequential but keeps every row.",
    finding=_finding,
)
