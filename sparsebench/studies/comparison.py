"""Every headline solver on each design and on real data, beside scikit-learn's Lasso."""

import numpy as np
import pandas as pd

from sparsebench.harness.cells import Cell
from sparsebench.harness.summary import summarise
from sparsebench.problems.datasets import load_diabetes_quadratic
from sparsebench.problems.generator import make_problem
from sparsebench.problems.isometry import rip_lower_bound
from sparsebench.studies.standings import figure, mean_ratio
from sparsebench.studies.study import Claim, Plot, Study, targets
from sparsebench.studies.sweep import Sweep
from sparsebench.studies.tools import median, seed_count

DESIGNS = ("gaussian", "rademacher", "toeplitz", "equicorrelated", "blocks")
_BASELINE, _ORACLE = "sklearn-lasso-cv", "oracle-least-squares"
_DESCENTS = {
    "hadamard-cv": "Cross-validated descent",
    "hadamard-increasing": "Descent with increasing steps",
    "hadamard-constant": "Descent with constant steps",
}


def _cells(full: bool) -> list[Cell]:
    (n, d, k), seeds = ((500, 5000, 25), 5) if full else ((300, 1000, 5), 3)
    X, y = load_diabetes_quadratic()
    generated = Sweep(problems=[{"design": DESIGNS, "n_samples": n, "n_features": d, "n_nonzero": k}], seeds=seeds)
    real = Sweep(files=[{"name": "diabetes", "X": X, "y": y}], seeds=1)
    return generated.study().cells(full) + real.study().cells(full)


def _isometry(design: str, n: int, d: int, k: float, seed: int) -> float:
    return rip_lower_bound(make_problem(n, d, int(k), design=design, random_state=seed).X, int(k))


def _tables(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    draws = rows[["design", "n_samples", "n_features", "true_nonzero", "seed"]].dropna().drop_duplicates()
    draws["rip_lower_bound"] = [_isometry(*draw) for draw in draws.itertuples(index=False)]
    isometry = draws.groupby("design", sort=False)["rip_lower_bound"].median().reset_index()
    isometry["violates_rip"] = (isometry["rip_lower_bound"] >= 1).map({True: "yes", False: "not shown"})
    return {"solvers": summarise(rows, ["design"]), "restricted isometry": isometry}


def _claims(rows: pd.DataFrame) -> list[Claim]:
    error = median(rows[rows["design"].isin(["gaussian", "rademacher"])], "squared_error", "solver")
    claims = [
        Claim(
            f"{words} is more accurate than scikit-learn's tuned Lasso on independent columns",
            f"The median squared error of {name}'s coefficients over that of scikit-learn's LassoCV. "
            f"Gaussian and Rademacher designs pooled, {seed_count(rows, design='gaussian')} seeds each",
            error[name] / error[_BASELINE],
            high=1,
        )
        for name, words in _DESCENTS.items()
    ]
    return targets("accuracy", *claims)


def _finding(rows: pd.DataFrame) -> str:
    """Geometric means over the generated problems, among the solvers that finished them all. The oracle is no rival."""
    drawn = rows[rows["design"].isin(DESIGNS) & (rows["solver"] != _ORACLE)]
    errors, seconds = (
        drawn.pivot(index=["design", "seed"], columns="solver", values=measure).dropna(axis=1)
        for measure in ("squared_error", "seconds")
    )
    if _BASELINE not in errors:
        return "scikit-learn's tuned Lasso did not finish every problem, so there is no baseline."
    best = np.log(errors).mean().idxmin()
    setting = f"On {len(errors)} generated problems of {drawn['design'].nunique()} designs"
    if best == _BASELINE:
        return f"{setting}, scikit-learn's tuned Lasso is the most accurate."
    error, speed = mean_ratio(errors[best] / errors[_BASELINE]), mean_ratio(seconds[_BASELINE] / seconds[best])
    return (
        f"{setting}, {best} is the most accurate: it is {speed.in_words()} scikit-learn's tuned Lasso, "
        f"with {figure(error.ratio)} times the squared error (geometric means)."
    )


STUDY = Study(
    "Solvers against scikit-learn's Lasso",
    _cells,
    _claims,
    _tables,
    plots=[
        Plot(
            "frontier",
            "Each point is one fit, tuning included. Lower is more accurate, and further left is faster.",
            kind="scatter",
            x="seconds",
            y="squared_error",
            panel="design",
            where="design != 'diabetes'",
            log="xy",
            title="Error against time on five designs: a point is one fit, and the bottom left is best",
            x_label="Seconds to fit, tuning included",
            y_label="Squared coefficient error",
        ),
        Plot(
            "real",
            "Test error on the five folds of the diabetes data with quadratic terms. Further left is better.",
            kind="box",
            x="test_mse",
            y="solver",
            where="design == 'diabetes'",
            title="Prediction error on the diabetes data, over five folds",
            x_label="Mean squared error on held-out rows (less is better)",
            y_label="Solver",
        ),
    ],
    method="Non-zeros of size 1 and noise 1; medians over seeds. The diabetes data is scored by five-fold "
    "cross-validation. lasso and sklearn-lasso are not tuned: both solve alpha_max / 10 to the same duality gap.",
    finding=_finding,
)
