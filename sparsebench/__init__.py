"""Fast sparse regression estimators, and the suite that benchmarks them.

Names load on first use, so that a fit does not import seaborn and `--help` does not import Numba.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "BOA": "estimators.online.ball_learners",
    "Boosting": "estimators.descent.boosting",
    "CalibratedSAEW": "estimators.online.calibrated",
    "Claim": "studies.study",
    "EarlyStopped": "estimators.descent.early_stopped",
    "ElasticNet": "estimators.penalised.elastic_net",
    "ElasticNetCV": "estimators.penalised.elastic_net_cv",
    "ExponentialScreening": "estimators.averaging.screening",
    "ExponentiatedGradient": "estimators.online.ball_learners",
    "HadamardGD": "estimators.descent.hadamard",
    "HadamardGDCV": "estimators.descent.hadamard_cv",
    "Lasso": "estimators.penalised.lasso",
    "LassoCV": "estimators.penalised.lasso_cv",
    "MatrixSensing": "estimators.descent.sensing",
    "MirrorDescent": "estimators.descent.mirror",
    "OnlineLearner": "estimators.online.learner",
    "OnlineSparseRegressor": "estimators.online.sparse",
    "Plot": "studies.study",
    "Problem": "problems.generator",
    "ProductGD": "estimators.descent.hadamard",
    "RDA": "estimators.online.rda",
    "SAEW": "estimators.online.saew",
    "SOLVERS": "harness.solvers",
    "SeqSEW": "estimators.averaging.seqsew",
    "SparseLogisticRegression": "estimators.generalised.logistic",
    "SparseLogisticRegressionCV": "estimators.generalised.logistic",
    "SparsePoissonRegressor": "estimators.generalised.poisson",
    "SparsePoissonRegressorCV": "estimators.generalised.poisson",
    "SpikeSlabRegressor": "estimators.averaging.spike_slab",
    "Study": "studies.study",
    "Sweep": "studies.sweep",
    "cell": "harness.cells",
    "compare": "harness.comparison",
    "enet_path": "estimators.penalised.paths",
    "estimate_w_max": "estimators.descent.hadamard",
    "fit_exponent": "studies.exponents",
    "lars_path": "estimators.penalised.lars",
    "lasso_path": "estimators.penalised.paths",
    "load_design": "problems.loading",
    "load_diabetes_quadratic": "problems.datasets",
    "load_file": "problems.loading",
    "make_matrix_problem": "problems.matrices",
    "make_problem": "problems.generator",
    "offset_rademacher_complexity": "estimators.descent.rademacher",
    "plot_cv": "report.paths",
    "plot_path": "report.paths",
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
