"""Fast sparse regression estimators, and the suite that benchmarks them.

Names load on first use, so that a fit does not import seaborn and `--help` does not import Numba.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "BOA": "estimators.ball_learners",
    "Boosting": "estimators.boosting",
    "CalibratedSAEW": "estimators.calibrated",
    "Claim": "studies.study",
    "EarlyStopped": "estimators.early_stopped",
    "ExponentialScreening": "estimators.screening",
    "ExponentiatedGradient": "estimators.ball_learners",
    "HadamardGD": "estimators.hadamard",
    "HadamardGDCV": "estimators.hadamard_cv",
    "Lasso": "estimators.lasso",
    "LassoCV": "estimators.lasso_cv",
    "MatrixSensing": "estimators.sensing",
    "MirrorDescent": "estimators.mirror",
    "OnlineLearner": "estimators.online_learner",
    "OnlineSparseRegressor": "estimators.online_sparse",
    "Plot": "studies.study",
    "Problem": "problems.generator",
    "ProductGD": "estimators.hadamard",
    "RDA": "estimators.rda",
    "SAEW": "estimators.saew",
    "SOLVERS": "harness.solvers",
    "SeqSEW": "estimators.seqsew",
    "Study": "studies.study",
    "Sweep": "studies.sweep",
    "cell": "harness.cells",
    "compare": "harness.comparison",
    "estimate_w_max": "estimators.hadamard",
    "fit_exponent": "studies.exponents",
    "lars_path": "estimators.lars",
    "lasso_path": "estimators.lasso",
    "load_design": "problems.files",
    "load_diabetes_quadratic": "problems.datasets",
    "load_file": "problems.files",
    "make_matrix_problem": "problems.matrices",
    "make_problem": "problems.generator",
    "offset_rademacher_complexity": "estimators.rademacher",
    "rip_lower_bound": "problems.isometry",
    "run_study": "running",
    "time_to_target": "harness.hitting",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
