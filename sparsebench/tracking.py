"""Benchmark classes for asv and the gate: time, error, iterations and memory of a fit.

This project's own suite loads this file by its path, and runs it beside older versions of the package. So it
uses only names that the first release had.
"""

import math
import os
import time
import tracemalloc
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from asv_runner.benchmarks.mark import SkipNotImplemented
from sklearn.utils import get_tags

import sparsebench


def finite(value: Any) -> float:
    """asv would take NaN for a skipped benchmark, and refuses NumPy's own number types."""
    if not math.isfinite(value):
        raise ValueError(f"the result is {value}")
    return float(value)


def _unit(name: str) -> Callable[[Any], Any]:
    def label(method: Any) -> Any:
        method.unit = name
        return method

    return label


class Fit(ABC):
    """Wall time, iterations and error of `fit`.

    Change `version` when the data or a measure changes, so that asv does not compare across the change.
    """

    version = "1"
    timeout = 180
    rounds = 1
    number = 1
    warmup_time = 0
    model: Any
    X: Any
    y: Any
    truth: Any

    @abstractmethod
    def setup(self, *params: Any) -> None:
        """Set `model`, `X`, `y` and `truth`. asv calls it before every fit."""

    def fit(self) -> Any:
        self.model.fit(self.X, self.y)
        return self.model

    def time_fit(self, *params: Any) -> None:
        getattr(self.fit(), "coef_", None)  # an online model works it out when asked

    @_unit("iterations")
    def track_n_iter(self, *params: Any) -> float:
        return finite(np.sum(self._fitted("n_iter_")))

    @_unit("squared error")
    def track_squared_error(self, *params: Any) -> float:
        return finite(np.sum((np.ravel(self._fitted("coef_")) - np.ravel(self.truth)) ** 2))

    def _fitted(self, attribute: str) -> Any:
        value = getattr(self.fit(), attribute, None)
        if value is None:
            raise SkipNotImplemented(f"it has no {attribute}")
        return value


class Gated(Fit):
    """The same in processor time, which a busy machine disturbs far less, and with the fit's own memory."""

    timer = time.perf_counter if os.name == "nt" else time.process_time  # Windows counts it in steps of 16 ms
    repeat = (5, 30, 0.4)

    @_unit("bytes")
    def track_peak_bytes(self, *params: Any) -> float:
        tracemalloc.start()
        self.time_fit()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return finite(peak)


class Regressor(Gated):
    """A scikit-learn regressor, on each of `problems`. It is also scored on its predictions for fresh rows.

    Attributes
    ----------
    solver : str
        "module:Class". A commit that does not have it is skipped.
    parameters : dict
        Its arguments. A `random_state` of None becomes 0.
    problems : dict
        Arguments of `make_problem`, by name. Sparse ones are skipped unless the regressor's tags accept them.
    """

    parameters: ClassVar[dict[str, Any]] = {}
    problems: ClassVar[dict[str, dict[str, Any]]] = {
        "wide": {"n_samples": 300, "n_features": 3000, "n_nonzero": 10},
        "correlated": {"n_samples": 200, "n_features": 1000, "n_nonzero": 5, "design": "toeplitz"},
        "tall": {"n_samples": 5000, "n_features": 100, "n_nonzero": 10},
        "sparse": {"n_samples": 2000, "n_features": 5000, "n_nonzero": 10, "design": "sparse"},
    }
    param_names: ClassVar[list[str]] = ["problem"]
    params: ClassVar[list[list[str]]]

    def __init_subclass__(cls) -> None:
        cls.params = [list(cls.problems)]
        # Reinstalling leaves Numba's cache in place, and it could then serve another commit's code.
        if "ASV_COMMIT" in os.environ:
            os.environ["NUMBA_CACHE_DIR"] = str(
                Path(os.environ["ASV_ENV_DIR"], "numba-cache", os.environ["ASV_COMMIT"])
            )

    @property
    @abstractmethod
    def solver(self) -> str: ...

    def setup(self, *params: Any) -> None:
        """A new model and a new copy of the data, since a fit may change either."""
        self.problem = self._warmed_up(*params)
        self.model, self.truth = self._make(), self.problem.coef
        self.X, self.y = self.problem.X.copy(), self.problem.y.copy()

    @_unit("mean squared error")
    def track_test_error(self, *params: Any) -> float:
        X, _ = self.problem.test_rows()
        signal = X @ self.truth
        return finite(np.mean((np.ravel(self.fit().predict(X)) - signal) ** 2))

    @classmethod
    @cache
    def _warmed_up(cls, name: str) -> Any:
        """The problem, after one fit that compiles or loads whatever the solver needs."""
        model, problem = cls()._make(), sparsebench.make_problem(**cls.problems[name])
        takes_sparse = hasattr(model, "__sklearn_tags__") and get_tags(model).input_tags.sparse
        if problem.design == "sparse" and not takes_sparse:
            raise NotImplementedError("it does not take sparse X")
        warnings.simplefilter("ignore")
        model.fit(problem.X.copy(), problem.y.copy())
        return problem

    def _make(self) -> Any:
        module, _, name = self.solver.partition(":")
        try:
            found = getattr(import_module(module), name, None)
        except ModuleNotFoundError as error:
            if not f"{module}.".startswith(f"{error.name}."):  # a module that it needs is a fault
                raise
            found = None
        if found is None:
            raise NotImplementedError(f"this commit does not have {self.solver}")
        model = found(**self.parameters)
        if getattr(model, "random_state", 0) is None:
            model.random_state = 0
        np.random.seed(0)
        return model
