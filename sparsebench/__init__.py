"""Fast sparse regression estimators, and the suite that benchmarks them.

Names load on first use, so that a fit does not import seaborn and `--help` does not import Numba.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "HadamardGD": "estimators.hadamard",
    "HadamardGDCV": "estimators.hadamard_cv",
    "Lasso": "estimators.lasso",
    "LassoCV": "estimators.lasso_cv",
    "Problem": "problems.generator",
    "SOLVERS": "harness.solvers",
    "compare": "harness.comparison",
    "estimate_w_max": "estimators.hadamard",
    "lasso_path": "estimators.lasso",
    "load_diabetes_quadratic": "problems.datasets",
    "make_problem": "problems.generator",
    "rip_lower_bound": "problems.isometry",
    "time_to_target": "harness.hitting",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
