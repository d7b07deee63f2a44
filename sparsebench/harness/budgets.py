"""Fits of any solver at a chosen budget, such as `max_iter`, and at ever larger ones."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from inspect import signature
from typing import Any, NamedTuple

import numpy as np

from sparsebench.common import Array, Matrix
from sparsebench.harness.coefficients import coefficients_of, iterations_of
from sparsebench.harness.measure import Row, Trial, fit, in_order
from sparsebench.harness.solvers import Solver
from sparsebench.harness.timing import timed

TIGHT_TOL = 1e-14  # so that a Lasso ends on its budget or on rounding, and not on its tolerance
GROWING = sorted({round(2 ** (half / 2)) for half in range(49)})  # 1, 2, 3, 4, 6, 8, 11, 16, ... 2^24
_UNCHANGED = 1e-12  # of each coefficient itself, so that one which grows from a tiny start counts as a change


class Fit(NamedTuple):
    """A point of a curve, and what tells its model from another: the coefficients, or else the predictions."""

    point: Row
    state: Array


class Budgeted:
    """A trial whose solver is given a budget through `parameter`.

    Every parameter of that name is set, however deeply it is nested; "lasso__max_iter" names a single one.
    """

    def __init__(self, trial: Trial, parameter: str) -> None:
        self.trial, self.parameter = trial, parameter
        model = trial.solver.make()
        known = model.get_params() if hasattr(model, "get_params") else signature(type(model)).parameters
        self.names = [name for name in known if name == parameter or name.endswith(f"__{parameter}")]

    def fit(self, budget: int, repeats: int = 1, **settings: Any) -> tuple[Any, float]:
        """The fitted model and its seconds, without those of compiling."""
        settings |= dict.fromkeys(self.names, budget)
        if self.trial.solver.fixed_alpha:
            settings["tol"] = TIGHT_TOL

        def arguments() -> tuple[Any, Matrix, Array]:
            solver, X, y = self.trial.copies()
            return _made_with(solver, X, y, settings), X, y

        timing = timed(fit, repeats, arguments)
        return timing.result, timing.seconds

    def at(self, budget: int, repeats: int = 1) -> Fit:
        """Fit, time and score at one budget."""
        return self.scored(budget, *self.fit(budget, repeats))

    def scored(self, budget: int, model: Any, seconds: float) -> Fit:
        """The scores of a model that was fitted at this budget."""
        trial, point = self.trial, {"budget": budget, "seconds": seconds}
        if (n_iter := iterations_of(model)) is not None:
            point["n_iter"] = n_iter
        if (losses := trial.test_losses(model)) is not None:
            point["test_mse"] = float(losses.mean())
        if trial.solver.fixed_alpha:
            point["duality_gap"] = trial.duality_gap(model)
        coef = coefficients_of(model, trial.X)
        state = np.ravel(model.predict(in_order(trial.X, "C"))) if coef is None else coef
        return Fit(point | trial.coefficient_scores(coef), state)

    def grow(self, max_seconds: float, repeats: int = 1, budgets: Iterable[int] = GROWING) -> Iterator[Row]:
        """The points at rising budgets, until one fit passes `max_seconds` or more budget makes no difference.

        That is when the solver stops by itself, or when twice the budget has changed nothing.
        """
        changed: Fit | None = None  # the last fit that differed from the one before
        for budget in budgets:
            new = self.at(budget, repeats)
            if changed is None or not _is_same(new.state, changed.state):
                changed = new
            yield new.point
            is_settled = budget >= 2 * changed.point["budget"] and new.state.any()  # all zeros may be a slow start
            if is_settled or self._stopped_itself(new.point) or new.point["seconds"] > max_seconds:
                return

    def _stopped_itself(self, point: Row) -> bool:
        """Only a limit on iterations is in the units of `n_iter_`, and some solvers count those from 0."""
        return "iter" in self.parameter and point.get("n_iter", np.inf) < point["budget"] - 1


def _is_same(state: Array, earlier: Array) -> bool:
    return state.shape == earlier.shape and np.allclose(state, earlier, rtol=_UNCHANGED, atol=0)


def _made_with(solver: Solver, X: Matrix, y: Array, settings: Mapping[str, Any]) -> Any:
    model = solver.make_for(X, y)
    if hasattr(model, "set_params"):
        model.set_params(**settings)
    elif isinstance(solver.source, str):
        model = replace(solver, parameters={**solver.parameters, **settings}).make_for(X, y)
    else:
        vars(model).update(settings)
    return model
