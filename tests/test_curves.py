"""Curves and times to a target, on solvers whose every iterate is known."""

import json

import numpy as np
import pytest
from sklearn.linear_model import Lasso
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sparsebench import HadamardGD, make_problem, time_to_target
from sparsebench.harness.curves import measure_curve, measure_to_target
from sparsebench.harness.spelling import resolve_solvers
from sparsebench.harness.tasks import problem_task

PROBLEM = make_problem(60, 20, 1, noise=0.3)
TASK = problem_task(PROBLEM, n_test=50)


class Walker:
    """After t steps its coefficients are t / arrival times the truth, so its squared error is (1 - t / arrival)^2."""

    def __init__(self, steps=1, arrival=100, wait=0, last=10_000):
        self.steps, self.arrival, self.wait, self.last = steps, arrival, wait, last

    def fit(self, X, y):
        self.coef_ = PROBLEM.coef * np.clip(self.steps - self.wait, 0, self.last) / self.arrival
        return self

    def predict(self, X):
        return X @ self.coef_


def solver(given):
    return resolve_solvers(given)[0]


def curve(given, **options):
    row = measure_curve(solver(given), TASK, 1, **options)
    assert row["status"] == "ok"
    return row["curve"]


@pytest.mark.parametrize("given", [Walker(), f"{__name__}:Walker(arrival=100)"])
def test_a_curve_has_the_scores_of_each_budget(given):
    points = json.loads(json.dumps(curve(given, parameter="steps", budgets=np.array([50, 10, 100])), allow_nan=False))
    assert [point["budget"] for point in points] == [10, 50, 100]
    assert [point["squared_error"] for point in points] == pytest.approx([0.81, 0.25, 0])
    assert [point["relative_risk"] for point in points] == pytest.approx([0.81, 0.25, 0])
    assert points[0]["test_mse"] > points[2]["test_mse"] and points[2]["exact_support"] == 1


def test_the_budget_grows_through_a_slow_start_until_nothing_changes():
    points = curve(Walker(wait=50, last=100), parameter="steps")
    assert points[0]["budget"] == 1 and 300 <= points[-1]["budget"] <= 600
    assert points[-1]["squared_error"] == 0


def test_a_slow_fit_ends_the_curve():
    assert len(curve(Walker(), parameter="steps", max_seconds=0)) == 1


@pytest.mark.parametrize("name", ["sklearn-lasso", "lasso-ista"])
def test_a_lasso_ends_on_rounding_and_not_on_its_tolerance(name):
    *early, last = curve(name, max_seconds=60)
    assert all(point["n_iter"] == point["budget"] for point in early[:-1])
    assert last["duality_gap"] < 1e-12 < early[0]["duality_gap"]


@pytest.mark.parametrize("parameter", ["max_iter", "lasso__max_iter"])
def test_a_nested_budget_is_found(parameter):
    points = curve(make_pipeline(StandardScaler(), Lasso(0.01, tol=0)), parameter=parameter, budgets=[1, 3])
    assert [point["n_iter"] for point in points] == [1, 3]
    assert points[0]["squared_error"] != points[1]["squared_error"]


def test_what_cannot_be_measured_is_a_status():
    assert measure_curve(solver("ridge-cv"), TASK)["status"] == "skipped: it has no max_iter"
    assert measure_curve(solver(Lasso(-1)), TASK)["status"].startswith("failed: InvalidParameterError")
    assert "whole numbers" in measure_curve(solver(Lasso()), TASK, budgets=[0.5])["status"]
    assert "not for 'recall'" in measure_to_target(solver(Lasso()), TASK, measure="recall")["status"]
    assert "must be given" in measure_to_target(solver(Lasso()), TASK._replace(problem=None))["status"]


# The grid has 91 and 128, so the last two targets are passed only between two of its budgets.
@pytest.mark.parametrize(("distance", "first"), [(0.995, 1), (0.635, 37), (0.025, 98), (0.001, 100)])
def test_the_first_budget_at_the_target_is_exact(distance, first):
    row = measure_to_target(solver(Walker()), TASK, 1, parameter="steps", error=distance**2)
    assert row["iterations_to_target"] == first and row["seconds_to_target"] > 0
    assert row["squared_error"] == pytest.approx(0.99**2)  # that of the solver as it was given
    assert time_to_target(PROBLEM, Walker(), parameter="steps", error=distance**2).n_iter == first


def test_the_default_target_is_a_multiple_of_the_minimax_error():
    first = np.ceil(100 * (1 - np.sqrt(9 * PROBLEM.minimax_error)))
    assert measure_to_target(solver(Walker()), TASK, 1, parameter="steps", slack=9)["iterations_to_target"] == first
    assert time_to_target(PROBLEM, f"{__name__}:Walker", parameter="steps", slack=9).n_iter == first


def test_a_target_that_is_never_reached_has_no_time():
    assert np.isnan(time_to_target(PROBLEM, Walker(last=50), parameter="steps")).all()


@pytest.mark.parametrize("name", ["ridge-cv", "oracle-least-squares"])
def test_a_solver_with_no_budget_is_timed_whole(name):
    row = measure_to_target(solver(name), TASK, 1, error=0.5)
    assert row["seconds_to_target"] == row["seconds"]
    assert np.isnan(measure_to_target(solver(name), TASK, 1, error=1e-12)["seconds_to_target"])
    assert time_to_target(PROBLEM, name, error=0.5).seconds > 0


def test_the_search_agrees_with_the_stored_path_of_a_descent():
    model = HadamardGD(early_stopping=False, engine="dense", max_iter=1000, record_every=1, store_path=True)
    errors = ((model.fit(PROBLEM.X, PROBLEM.y).coef_path_ - PROBLEM.coef) ** 2).sum(axis=1)
    first = model.path_iter_[np.argmax(errors <= 0.05)]
    assert time_to_target(PROBLEM, model, error=0.05).n_iter == first > 1


def test_close_budgets_are_read_from_a_stored_path_and_say_so():
    descent = HadamardGD(early_stopping=False, engine="dense")
    points = curve(descent, budgets=range(105, 400, 5))
    read = [point for point in points if point.pop("seconds_interpolated", False)]
    assert 50 < len(read) < len(points) == 59 and points[0] not in read and points[-1] not in read
    for point in read[::8]:
        (fitted,) = curve(descent, budgets=[point["budget"]])
        assert point | {"seconds": 0} == pytest.approx(fitted | {"seconds": 0})
