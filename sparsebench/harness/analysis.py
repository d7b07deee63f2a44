"""The chosen solver on a user's data: its model on all rows, its features, and how sure each is."""

import warnings
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sparsebench.common import Array
from sparsebench.estimators.averaging.spike_slab import SpikeSlabRegressor
from sparsebench.harness.coefficients import selected_by
from sparsebench.harness.inner_folds import takes_frames
from sparsebench.harness.isolation import SolverProcess, is_foreign
from sparsebench.harness.measure import Details, Trial, describe, fit
from sparsebench.harness.metrics import is_nonzero
from sparsebench.harness.printing import prints_to_stderr
from sparsebench.harness.saved_model import SavedModel
from sparsebench.harness.solvers import SOLVERS, Solver
from sparsebench.harness.tasks import Preparation, Task, whole_task
from sparsebench.harness.worker import Lost
from sparsebench.problems.observations import Observations

SURE = 0.9  # the inclusion probability from which a feature counts as sure
_INTERVAL = (0.05, 0.95)  # the posterior quantiles between which a coefficient is reported
_WITH_PATH = {"continuous": "lasso-cv", "binary": "logistic-cv", "count": "poisson-cv"}


class LinearFit(NamedTuple):
    """On a task's standardised columns. For a binary outcome, it gives the chance of the higher value."""

    coef: Array
    intercept: float
    link: str
    is_selected: Array
    estimator: Any  # if it is one of ours


class Analysis(NamedTuple):
    """`held_out` has each tested row's `observed` and `predicted` value."""

    model: SavedModel
    features: pd.DataFrame
    held_out: pd.DataFrame
    estimator: Any
    whole: Task  # of all rows

    @property
    def terms(self) -> list[str]:
        """The names of the model's columns."""
        assert self.whole.preparation
        return self.whole.preparation.terms

    def with_path(self) -> tuple[str, Any]:
        """The chosen estimator if it has a path and a validation curve, and otherwise our tuned Lasso."""
        if hasattr(self.estimator, "times_") or hasattr(self.estimator, "mean_coef_path_"):
            return self.model.solver, self.estimator
        name = _WITH_PATH[self.whole.outcome]
        return name, _refit(SOLVERS[name], self.whole).estimator


def _takes_frames(solver: Solver) -> bool:
    return takes_frames(solver.make_example())


def makes_own_columns(solver: Solver, data: Observations) -> bool:
    """Whether it is a user's pipeline that is given the table itself, so that its coefficients are not the file's."""
    return data.frame is not None and not solver.description and SolverProcess.shared().call(_takes_frames, solver)


def _linear_fit(solver: Solver, task: Task) -> LinearFit:
    trial = Trial(solver, task)
    with prints_to_stderr(), warnings.catch_warnings(action="ignore"):  # the table has said whether it converges
        estimator = fit(*trial.fit_arguments())
        coef = np.zeros(task.X.shape[1]) if solver.is_mean else trial.coefficients(estimator)
        if coef is None:
            raise ValueError("its predictions are not linear in the features")
        link, intercept = _link_and_intercept(estimator, trial, coef)
    is_selected, coef = is_nonzero(selected_by(estimator, coef)), coef.astype(float)
    if task.outcome == "binary" and link == "identity":
        low, high = task.levels
        coef, intercept = coef / (high - low), (intercept - low) / (high - low)
    return LinearFit(coef, intercept, link, is_selected, estimator if solver.ours else None)


def _link_and_intercept(estimator: Any, trial: Trial, coef: Array) -> tuple[str, float]:
    """The link under which the estimator's output is `X @ coef` and a constant."""
    X = trial.X[:1000]
    if trial.solver.classifies:
        outputs = {"logit": estimator.decision_function(X)}
    else:
        outputs = {"identity": np.ravel(estimator.predict(X))}
        if trial.task.outcome == "count" and outputs["identity"].min() > 0:
            outputs["log"] = np.log(outputs["identity"])
    offsets = {link: np.ravel(output) - X @ coef for link, output in outputs.items()}
    link = min(offsets, key=lambda name: np.ptp(offsets[name]))
    return link, float(np.median(offsets[link]))


def _refit(solver: Solver, task: Task) -> LinearFit:
    try:
        told = task.tell(solver)
        return SolverProcess.shared().call(_linear_fit, told, task) if is_foreign(solver) else _linear_fit(told, task)
    except Exception as error:
        reason = error if isinstance(error, Lost) else f"failed: {describe(error)}"
        raise ValueError(f"There are no features to write. The refit of {solver.name} {reason}") from error


def analyse(solver: Solver, data: Observations, folds: list[Details], outcome: str, seed: int) -> Analysis:
    """Fit the solver on all rows. `folds` are its own, from the comparison."""
    whole = whole_task(data, outcome, seed)
    assert whole.preparation
    fitted, terms = _refit(solver, whole), whole.preparation.terms
    times_chosen = Counter(term for fold in folds for term in fold.selected)
    shares = np.array([times_chosen[term] for term in terms]) / len(folds)
    observed, predicted = np.hstack([fold.pairs for fold in folds if fold.pairs])
    features = _features(fitted, whole, shares).assign(solver=solver.name)
    first = ["feature", "coefficient", "standardised", "solver"]
    model = _in_units_of_file(fitted, whole.preparation, data, outcome, solver.name)
    return Analysis(
        model,
        features[[*first, *features.columns.drop(first)]],
        pd.DataFrame({"observed": observed, "predicted": predicted}),
        fitted.estimator,
        whole,
    )


def _features(fitted: LinearFit, whole: Task, shares: Array) -> pd.DataFrame:
    """Those that are selected or sure, the most influential first."""
    assert whole.preparation
    terms, scale = whole.preparation.terms, whole.preparation.scaler.scale_
    table = pd.DataFrame({"feature": terms, "coefficient": fitted.coef / scale, "standardised": fitted.coef})
    table["fold_share"] = shares
    if whole.outcome == "continuous" and whole.dependence is None:  # as the posterior assumes
        posterior = _posterior(fitted.estimator, whole)
        table["inclusion_probability"] = posterior.inclusion_probability_
        table["sure"] = posterior.inclusion_probability_ >= SURE
        table = table[fitted.is_selected | table["sure"]]
        ends = np.quantile(posterior.coef_draws_[:, table.index].toarray(), _INTERVAL, axis=0) / scale[table.index]
        table = table.assign(low=ends[0], high=ends[1])
    else:  # a model that keeps every feature has chosen none
        table = table.assign(sure=(shares == 1) & (not fitted.is_selected.all() or len(terms) == 1))[fitted.is_selected]
    return table.sort_values("standardised", key=abs, ascending=False, kind="stable").reset_index(drop=True)


def _posterior(estimator: Any, whole: Task) -> SpikeSlabRegressor:
    if isinstance(estimator, SpikeSlabRegressor):
        return estimator
    return SpikeSlabRegressor().fit(whole.X, whole.y)


def _in_units_of_file(fitted: LinearFit, how: Preparation, data: Observations, outcome: str, solver: str) -> SavedModel:
    coef = fitted.coef / how.scaler.scale_
    intercept = fitted.intercept - (coef @ how.scaler.mean_ if how.scaler.with_mean else 0.0)
    values = [int(value) if value.is_integer() else value for value in (float(data.y.min()), float(data.y.max()))]
    classes = list(data.labels or values) if outcome == "binary" else []
    return SavedModel(how.columns(data), coef, float(intercept), fitted.link, classes, solver).pruned()
