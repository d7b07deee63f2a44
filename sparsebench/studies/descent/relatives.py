"""The descent's relatives: Lasso solvers, products, boosting, K-fold stopping and low rank."""

import numpy as np
import pandas as pd

from sparsebench.estimators.descent.boosting import Boosting
from sparsebench.estimators.descent.hadamard import ProductGD
from sparsebench.estimators.descent.sensing import MatrixSensing
from sparsebench.estimators.penalised.lars import lars_path
from sparsebench.estimators.penalised.lasso import Lasso
from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.hitting import FLAGS_OFF, literal, path_errors, time_to_target
from sparsebench.harness.measure import Row
from sparsebench.harness.metrics import squared_error
from sparsebench.problems.generator import Problem, make_problem
from sparsebench.problems.matrices import make_matrix_problem
from sparsebench.studies.study import Claim, Plot, Study, every, measured_on, targets
from sparsebench.studies.tools import (
    curve,
    holdout_descent,
    median,
    seed_count,
    select,
    successive_ratios,
    with_extra_rows,
)


def _five_ones() -> Problem:
    return make_problem(100, 200, 5, signs="positive", noise=0.5)


def proximal(n: int, seed: int) -> list[Row]:
    """Steps to 4 times the minimax error, on the scaling study's signal."""
    problem = make_problem(n, 1000, 5, design="rademacher", signal="spike", amplitude=16, random_state=seed)
    labels, rows = {"part": "proximal", "n_samples": n, "seed": seed}, []
    for solver in ("lasso-ista", "lasso-fista"):
        steps = time_to_target(problem, solver).n_iter
        rows.append(labels | {"solver": solver, "n_iter": steps, "reached": int(not np.isnan(steps))})
    return rows


def product(seed: int) -> list[Row]:
    """w = a*b against u*u - v*v, each stopped on extra rows."""
    problem = make_problem(200, 500, 4, signal=[-1, 2, 2, 3], signs="positive", noise=0.64, random_state=seed)
    models = {
        "product": with_extra_rows(ProductGD(1e-5, random_state=seed, **FLAGS_OFF), problem),
        "hadamard-constant": holdout_descent(problem, "constant", init_scale=1e-5),
    }
    matched = literal(problem, "constant", 300, init_scale=1e-5, step_size=0.01, engine="dense")
    X, y = problem.X, problem.y
    a, b = np.full(500, 2e-5), np.zeros(500)
    for _ in range(300):
        g = (X @ (a * b) - y) @ X / 200
        a, b = a - 0.04 * b * g, b - 0.04 * a * g
    labels = {"part": "product", "seed": seed, "gap": np.abs(matched.fit(X, y).coef_ - a * b).max()}
    return [labels | {"solver": s, "squared_error": squared_error(m.coef_, problem.coef)} for s, m in models.items()]


def folds(seed: int) -> list[Row]:
    """Five-fold stopping against the best step in hindsight."""
    problem = make_problem(100, 200, 4, signs="positive", noise=0.5, random_state=seed)
    X, y = problem.X, problem.y
    best = path_errors(literal(problem, "constant", 1500, init_scale=1e-5, store_path=True).fit(X, y), problem).min()
    chosen = literal(problem, "constant", 200_000, init_scale=1e-5, early_stopping=True, cv=5).fit(X, y)
    errors = {"oracle": best, "5-fold": squared_error(chosen.coef_, problem.coef)}
    return [{"part": "folds", "seed": seed, "stop": stop, "squared_error": error} for stop, error in errors.items()]


def agreement() -> list[Row]:
    """Every Lasso solver to a gap of 1e-8, against the exact LARS solution."""
    problem = _five_ones()
    tol = 0.5e-8 / np.mean(problem.y**2)
    fits = {
        solver: Lasso(problem.noise_floor, solver, tol, fit_intercept=False).fit(problem.X, problem.y)
        for solver in ("lars", "cd", "ista", "fista", "hoff")
    }
    return [
        {
            "part": "agreement",
            "method": name,
            "n_iter": fit.n_iter_,
            "gap": np.abs(fit.coef_ - fits["lars"].coef_).max(),
        }
        for name, fit in fits.items()
    ]


def stagewise(eps: float) -> list[Row]:
    """Forward stagewise against the Lasso at equal l1 norm, up to 4."""
    problem = _five_ones()
    X, y = problem.X / np.sqrt(np.mean(problem.X**2, axis=0)), problem.y
    model = Boosting("stagewise", eps, max_iter=round(5 / eps), store_path=True, record_every=1, **FLAGS_OFF).fit(X, y)
    norms = np.abs(model.coef_path_).sum(axis=1)
    within = norms < 4 + eps / 2
    path, norms = model.coef_path_[within], norms[within]
    knots = lars_path(X, y, method="lasso", max_iter=30)[2]
    lasso = np.array([np.interp(norms, np.abs(knots).sum(axis=0), coefficient) for coefficient in knots]).T
    gap = np.nan if within.all() else np.abs(path - lasso).max() / eps  # a path that stalls has nothing to compare
    rows = [{"part": "stagewise", "step_size": eps, "gap": gap}]
    if eps != 0.1:  # only the coarsest path is drawn
        return rows
    for method, values in {"stagewise": path, "Lasso": lasso}.items():
        for j in problem.support:
            rows += curve(norms, {"coefficient": values[:, j]}, "l1_norm", part="steps", method=method, coordinate=j)
    return rows


def low_rank(alpha: float, seed: int) -> list[Row]:
    """A 30 x 30 matrix of rank 2 from 300 measurements."""
    X, y, truth = make_matrix_problem(300, 30, 2, random_state=seed)
    model = MatrixSensing(alpha, 0.02, max_iter=1000, early_stopping=False, store_path=True, record_every=25).fit(X, y)
    errors = np.linalg.norm(model.coef_path_ - truth, axis=(1, 2)) / np.linalg.norm(truth)
    rows = curve(model.path_iter_, {"relative_error": errors}, "n_iter", part="low rank", init_scale=alpha, seed=seed)
    error = np.nan if model.diverged_ else errors[-1]
    return [*rows, {"part": "low rank, end", "init_scale": alpha, "seed": seed, "relative_error": error}]


def _cells(full: bool) -> list[Cell]:
    few, many = range(30 if full else 5), range(30 if full else 10)
    return [
        *(cell(proximal, n=n, seed=s) for n in (250, 1000, 4000, 16_000) for s in range(5)),
        *(cell(product, seed=s) for s in many),
        *(cell(folds, seed=s) for s in many),
        cell(agreement),
        *(cell(stagewise, eps=eps) for eps in (0.1, 0.01, 0.001)),
        *(cell(low_rank, alpha=alpha, seed=s) for alpha in (1, 0.1, 1e-3) for s in few),
    ]


def _proximal_claims(rows: pd.DataFrame) -> list[Claim]:
    steps = rows.assign(n_iter=rows["n_iter"].mask(rows["reached"] == 0, np.inf))
    ista, fista = (median(steps, "n_iter", "n_samples", solver=f"lasso-{name}") for name in ("ista", "fista"))
    return measured_on(
        f"Steps to 4 times the minimax error, d = 1000, n = 250 to 16,000; medians of {seed_count(rows)} seeds, "
        "in which a run that never gets there counts as endless",
        every(
            "The Lasso solvers ISTA and FISTA need no more iterations as rows are added",
            "Largest ratio of either solver's steps to its steps at a quarter of the rows",
            [successive_ratios(ista), successive_ratios(fista)],
            high=1,
        ),
        every(
            "The Lasso solver ISTA needs at most 150 iterations to come near the minimax error",
            "ISTA's steps at the worst n",
            ista,
            high=150,
        ),
    )


def _claims(rows: pd.DataFrame) -> list[Claim]:
    products, ends = select(rows, part="product"), select(rows, part="low rank, end")
    error, stops = median(products, "squared_error", "solver"), median(rows, "squared_error", "stop")
    gaps, rank = median(rows, "gap", "method", part="agreement"), median(ends, "relative_error", "init_scale")[::-1]
    return [
        *_proximal_claims(select(rows, part="proximal")),
        *measured_on(
            f"200 x 500, four non-zeros, {seed_count(products)} seeds",
            Claim(
                "Descent on a*b is about as accurate as descent on u*u - v*v",
                "Median squared error of the first over that of the second, at their holdout stops",
                error["product"] / error["hadamard-constant"],
                low=0.6,
                high=1.6,
            ),
            every(
                "From matched starts, descent on a*b and on u*u - v*v take the same path",
                "Largest gap between HadamardGD and plain descent on a*b after 300 steps, in the worst run",
                products["gap"],
                high=1e-10,
            ),
        ),
        *measured_on(
            f"100 x 200, four coefficients of 1, {seed_count(rows, part='folds')} seeds",
            Claim(
                "Five-fold cross-validation stops descent near its best iteration",
                "Median squared error at that stop over the median least error in 1500 steps",
                stops["5-fold"] / stops["oracle"],
                high=3,
            ),
        ),
        *targets(
            "accuracy",
            *measured_on(
                "100 x 200, five coefficients of 1, one seed",
                every(
                    "Our coordinate descent, ISTA and FISTA find the exact Lasso solution",
                    "Largest difference from the coefficients of LARS, at a duality gap of 1e-8",
                    gaps[["cd", "ista", "fista"]],
                    high=1e-6,
                ),
                Claim(
                    "Our version of Hoff's alternating ridge solver finds the exact Lasso solution",
                    "Largest difference from the coefficients of LARS",
                    gaps["hoff"],
                    high=1e-3,
                ),
            ),
        ),
        *measured_on(
            "100 x 200, five coefficients of 1, one seed",
            every(
                "Forward stagewise boosting follows the Lasso's path",
                "Largest gap between the paths up to an l1 norm of 4, over the step size, for steps of 0.1 to 0.001",
                select(rows, part="stagewise")["gap"],
                high=2,
            ),
        ),
        *measured_on(
            f"Rank 2, 30 x 30, 300 measurements, 1000 steps; medians of {seed_count(ends)} seeds",
            every(
                "A smaller start recovers a low-rank matrix more accurately",
                "Largest ratio of the relative error of descent on U U' to that from the next larger start",
                successive_ratios(rank),
                high=1,
            ),
            Claim(
                "From a small start, descent recovers a low-rank matrix to within 2%",
                "Relative error of descent on U U' from a start of 1e-3",
                rank[1e-3],
                high=0.02,
            ),
            Claim(
                "From a large start, descent misses the low-rank matrix",
                "Relative error of descent on U U' from a start of 1",
                rank[1],
                low=0.4,
            ),
        ),
    ]


def _finding(rows: pd.DataFrame) -> str:
    rank = median(rows, "relative_error", "init_scale", part="low rank, end")
    error = median(rows, "squared_error", "solver", part="product")
    return (
        f"Descent on U U' recovers a low-rank matrix with a relative error of {rank[1e-3]:.2g} from a start of 0.001, "
        f"and {rank[1]:.2g} from a start of 1; on sparse vectors, descent on a*b has "
        f"{error['product'] / error['hadamard-constant']:.2f} times the squared error of descent on u*u - v*v."
    )


STUDY = Study(
    "Relatives: Lasso solvers, products, boosting and low rank",
    _cells,
    _claims,
    lambda rows: {"lasso solvers": rows.loc[rows["part"] == "agreement", ["method", "n_iter", "gap"]]},
    plots=[
        Plot(
            "proximal",
            "d = 1000, so more rows make the design better conditioned. A run that misses the target is left out.",
            kind="line",
            x="n_samples",
            y="n_iter",
            where="part == 'proximal'",
            log="xy",
            x_label="rows n",
            y_label="iterations to 4x minimax error",
            title="Do Lasso solvers need more iterations as n grows?",
            names={"lasso-ista": "ISTA", "lasso-fista": "FISTA (accelerated)"},
        ),
        Plot(
            "stagewise",
            "A panel for each of the five true non-zeros of one 100 x 200 problem.",
            kind="paths",
            x="l1_norm",
            y="coefficient",
            hue="method",
            panel="coordinate",
            where="part == 'steps'",
            unit="coordinate",
            x_label="l1 norm of the fit",
            y_label="fitted coefficient",
            title="Does forward stagewise follow the Lasso's path?",
            names={"method": "", "stagewise": "forward stagewise, steps of 0.1"},
        ),
        Plot(
            "low-rank",
            "Descent on U U', for a 30 x 30 matrix of rank 2 and 300 measurements.",
            kind="line",
            x="n_iter",
            y="relative_error",
            hue="init_scale",
            where="part == 'low rank'",
            log="y",
            x_label="iterations",
            y_label="relative error of the matrix",
            title="From which starts does descent find a low-rank matrix?",
            names={"init_scale": "size of the start"},
        ),
    ],
    method="The gap in the table is the largest difference from the LARS solution.",
    finding=_finding,
)
