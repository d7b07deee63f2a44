"""Every headline solver on each design and on real data, beside scikit-learn's Lasso."""

import pandas as pd

from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.isolation import measure_all
from sparsebench.harness.measure import Row
from sparsebench.harness.solvers import default_solvers, resolve_solvers
from sparsebench.harness.summary import summarise
from sparsebench.harness.tasks import fold_tasks, problem_task
from sparsebench.problems.datasets import load_diabetes_quadratic
from sparsebench.problems.generator import make_problem
from sparsebench.problems.isometry import rip_lower_bound
from sparsebench.studies.study import Claim, Plot, Study
from sparsebench.studies.tools import median, seed_count

DESIGNS = ("gaussian", "rademacher", "toeplitz", "equicorrelated", "blocks")


def generated(design: str, shape: tuple[int, int, int], seed: int) -> list[Row]:
    """The default solvers on one draw of a design."""
    problem = make_problem(*shape, design=design, random_state=seed)
    rows = measure_all(resolve_solvers(default_solvers(generated=True)), problem_task(problem))
    isometry = rip_lower_bound(problem.X, shape[2])
    return [row | {"rip_lower_bound": isometry} for row in rows]


def real() -> list[Row]:
    """The default solvers on five folds of the diabetes data."""
    solvers = resolve_solvers(default_solvers(generated=False))
    return [row for task in fold_tasks(*load_diabetes_quadratic(), "diabetes") for row in measure_all(solvers, task)]


def _cells(full: bool) -> list[Cell]:
    shape, seeds = ((500, 5000, 25), 5) if full else ((300, 1000, 5), 3)
    return [*(cell(generated, design=d, shape=shape, seed=s) for d in DESIGNS for s in range(seeds)), cell(real)]


def _tables(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    isometry = rows.groupby("design", sort=False)["rip_lower_bound"].median().dropna().reset_index()
    isometry["violates_rip"] = (isometry["rip_lower_bound"] >= 1).map({True: "yes", False: "not shown"})
    return {"solvers": summarise(rows, ["design"]), "restricted isometry": isometry}


def _claims(rows: pd.DataFrame) -> list[Claim]:
    error = median(rows[rows["design"].isin(["gaussian", "rademacher"])], "squared_error", "solver")
    return [
        Claim(
            name,
            f"On independent columns {name} has a lower squared error than scikit-learn's LassoCV (ratio of medians). "
            f"Gaussian and Rademacher designs pooled, {seed_count(rows, design='gaussian')} seeds each",
            error[name] / error["sklearn-lasso-cv"],
            high=1,
        )
        for name in ("hadamard-cv", "hadamard-increasing", "hadamard-constant")
    ]


STUDY = Study(
    "Solvers against scikit-learn's Lasso",
    _cells,
    _claims,
    _tables,
    [
        Plot(
            "frontier",
            "Each point is one fit, tuning included. Lower is more accurate, and further left is faster.",
            "scatter",
            "seconds",
            "squared_error",
            panel="design",
            where="design != 'diabetes'",
            log="xy",
        ),
        Plot(
            "real",
            "Test error on the five folds of the diabetes data with quadratic terms. Further left is better.",
            "box",
            "test_mse",
            "solver",
            where="design == 'diabetes'",
        ),
    ],
    "Non-zeros of size 1 and noise 1; medians over seeds. The diabetes data is scored by five-fold "
    "cross-validation. lasso and sklearn-lasso are not tuned: both solve alpha_max / 10 to the same duality gap.",
)
