"""Fits of any solver at a chosen budget, such as `max_iter`, and at ever larger ones."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from inspect import signature
from math import gcd
from typing import Any, NamedTuple

import numpy as np

from sparsebench.common import Array, Matrix
from sparsebench.estimators.descent.early_stopped import EarlyStopped
from sparsebench.harness.coefficients import iterations_of
from sparsebench.harness.measure import Row, Trial, fit, in_order
from sparsebench.harness.solvers import Solver
from sparsebench.harness.timing import timed

_TIGHT_TOL = 1e-14  # so that a Lasso ends on its budget or on rounding, and not on its tolerance
GROWING = sorted({round(2 ** (half / 2)) for half in range(49)})  # 1, 2, 3, 4, 6, 8, 11, 16, ... 2^24
_PATH_ENTRIES = 20_000_000  # the most that a stored path may hold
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
            settings["tol"] = _TIGHT_TOL
        make = partial(_made_with, settings=settings)
        timing = timed(fit, repeats, partial(self.trial.fit_arguments, make))
        return timing.result, timing.seconds

    def at(self, budget: int, repeats: int = 1) -> Fit:
        """Fit, time and score at one budget."""
        return self.scored(budget, *self.fit(budget, repeats))

    def scored(self, budget: int, model: Any, seconds: float) -> Fit:
        """The scores of a model that was fitted at this budget."""
        trial, point = self.trial, {"budget": budget, "seconds": seconds}
        if (n_iter := iterations_of(model)) is not None:
            point["n_iter"] = n_iter
        scores = trial.test_scores(model)
        point |= {name: float(losses.mean()) for name, losses in scores.by_row.items()} | scores.whole
        if trial.solver.fixed_alpha:
            point["duality_gap"] = trial.duality_gap(model)
        coef = trial.coefficients(model)
        state = np.ravel(model.predict(in_order(trial.X, "C"))) if coef is None else coef
        return Fit(point | trial.coefficient_scores(coef), state)

    def at_each(self, budgets: list[int], repeats: int = 1) -> list[Row]:
        """The points at these rising budgets.

        Where they lie closer than `GROWING` and the solver can store its path, only some are fitted. The others are
        read from the path, and their seconds are interpolated, as their `seconds_interpolated` says.
        """
        thinned = {budgets[min(bisect_left(budgets, step), len(budgets) - 1)] for step in GROWING} | {budgets[-1]}
        fitted = {budget: self.at(budget, repeats) for budget in sorted(thinned)}
        stored = self._stored_models(budgets) if 2 * len(fitted) < len(budgets) else {}
        if not all(budget in stored and _is_same(stored[budget].coef_, fitted[budget].state) for budget in fitted):
            stored = {}
        seconds = np.interp(budgets, list(fitted), [each.point["seconds"] for each in fitted.values()])

        def point(budget: int, interpolated: float) -> Row:
            if budget in fitted or budget not in stored:
                return (fitted.get(budget) or self.at(budget, repeats)).point
            return self.scored(budget, stored[budget], interpolated).point | {"seconds_interpolated": True}

        return list(map(point, budgets, seconds.tolist()))

    def _stored_models(self, budgets: list[int]) -> dict[int, Any]:
        """The model at each of these steps of one long descent, for ours that return their last iterate."""
        trial, model, every = self.trial, self.trial.solver.make(), gcd(*budgets)
        has_path = isinstance(model, EarlyStopped) and not model.early_stopping and self.parameter == "max_iter"
        if not has_path or budgets[-1] // every * trial.X.shape[1] > _PATH_ENTRIES:
            return {}
        model, _ = self.fit(budgets[-1], store_path=True, record_every=every)
        means, models = np.ravel(trial.X.mean(axis=0, dtype=float)), {}
        for index in np.flatnonzero(np.isin(model.path_iter_, budgets)):
            step, coef = int(model.path_iter_[index]), model.coef_path_[index]
            models[step] = then = copy(model)
            then.coef_, then.n_iter_ = coef, step
            then.intercept_ = trial.y.mean() - means @ coef if model.fit_intercept else 0.0
        return models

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
