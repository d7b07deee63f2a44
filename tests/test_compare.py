import io
import json
import os
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sparsebench import SOLVERS, compare, make_problem, time_to_target
from sparsebench.harness import metrics
from sparsebench.harness.solvers import Solver
from sparsebench.harness.spelling import resolve_solvers

PROBLEM = make_problem(60, 40, 3)
SMALL = ("-n", 60, "-d", 40, "-k", 3, "--seeds", 1)


class Faulty(RegressorMixin, BaseEstimator):
    def __init__(self, fault):
        self.fault = fault

    def fit(self, X, y):
        X[:] = y[:] = 0
        if self.fault == "raise":
            raise ZeroDivisionError
        return self

    def predict(self, X):
        return np.full(len(X), np.nan)


def test_a_problem_is_scored_against_its_truth():
    table = compare(PROBLEM, solvers=[Ridge(), "sklearn-lasso", "lasso", "oracle-least-squares"]).set_index("solver")
    ridge, (X, y) = Ridge().fit(PROBLEM.X, PROBLEM.y), PROBLEM.test_rows()
    assert table.loc["Ridge", "squared_error"] == pytest.approx(np.sum((ridge.coef_ - PROBLEM.coef) ** 2))
    assert table.loc["Ridge", "test_mse"] == pytest.approx(np.mean((ridge.predict(X) - y) ** 2))
    assert table.loc["lasso", "squared_error_vs_lasso"] == pytest.approx(1, abs=1e-3)
    assert table.loc["oracle-least-squares", "support_f1"] == 1
    assert table["status"].eq("ok").all()


def test_data_is_scaled_inside_each_fold():
    X = PROBLEM.X * np.geomspace(0.01, 100, 40)
    table = compare(X, PROBLEM.y, solvers={"mine": Ridge(5), "oracle": "oracle-least-squares"})
    pipeline, folds = make_pipeline(StandardScaler(), Ridge(5)), KFold(5, shuffle=True, random_state=0)
    expected = -cross_val_score(pipeline, X, PROBLEM.y, cv=folds, scoring="neg_mean_squared_error").mean()
    assert table.loc[0, "test_mse"] == pytest.approx(expected)
    assert table.loc[1, "status"] == "skipped: the true support is not known"


def test_a_faulty_solver_is_a_row_and_harms_no_other():
    missing = Solver("absent", "no_such_package:Model")
    table = compare(PROBLEM, solvers=[Faulty("raise"), Faulty("nan"), missing, Ridge()])
    assert table["solver"].tolist() == ["Faulty", "Faulty (2)", "absent", "Ridge"]
    for status, words in zip(table["status"], ["ZeroDivisionError", "NaN", "not installed", "ok"], strict=True):
        assert words in status
    assert table.loc[3, "test_mse"] == compare(PROBLEM, solvers=[Ridge()]).loc[0, "test_mse"]


class Spoiler(Lasso):
    def fit(self, X, y):
        super().fit(X, y)
        (X.data if sparse.issparse(X) else X)[:] = y[:] = 0
        return self

    def predict(self, X):
        predicted = super().predict(X)
        (X.data if sparse.issparse(X) else X)[:] = 0
        return predicted


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("fixed_alpha", [False, True])
def test_a_solver_that_overwrites_its_input_scores_as_one_that_does_not(kind, fixed_alpha):
    sources = {"spoils": f"{__name__}:Spoiler", "clean": "sklearn.linear_model:Lasso"}
    solvers = [Solver(name, source, "", {"alpha": 0.1}, fixed_alpha=fixed_alpha) for name, source in sources.items()]
    table = compare(kind(PROBLEM.X), PROBLEM.y, solvers, cv=2)[["test_mse", "n_iter", "n_nonzero", "status"]]
    assert table.iloc[0].tolist() == table.iloc[1].tolist()
    assert table.loc[0, "n_nonzero"] > 0


def test_the_hitting_time_is_taken_on_clean_data(monkeypatch):
    problem = make_problem(200, 100, 5, amplitude=30)
    X, y, expected = problem.X.copy(), problem.y.copy(), time_to_target(problem, "sklearn-lasso").n_iter
    monkeypatch.setitem(SOLVERS, "spoils", Solver("spoils", f"{__name__}:Spoiler", fixed_alpha=True))
    assert time_to_target(problem, "spoils").n_iter == expected > 1
    assert (problem.X == X).all() and (problem.y == y).all()


class Counter(Ridge):
    def __init__(self, seen):
        super().__init__()
        self.seen = seen

    def fit(self, X, y):
        self.seen.append(y)
        self.coef_, self.intercept_, self.n_iter_ = np.zeros(X.shape[1]), 0, len(self.seen)
        return self


def test_no_fit_starts_from_the_state_of_another():
    warm = Lasso(0.1, warm_start=True).fit(PROBLEM.X, PROBLEM.y)
    solvers = [Counter([]), Solver("spelt", f"{__name__}:Counter", parameters={"seen": []}), warm]
    assert compare(PROBLEM, solvers=solvers)["n_iter"].tolist() == [1, 1, Lasso(0.1).fit(PROBLEM.X, PROBLEM.y).n_iter_]


class Sortedness(Ridge):
    def fit(self, X, y):
        super().fit(X, y)
        self.n_iter_ = int((np.diff(y) >= 0).all())
        return self


@pytest.mark.parametrize(
    ("cv", "in_order"),
    [(5, 0), (None, 0), (KFold(shuffle=True, random_state=1), 0), (KFold(), 1), (TimeSeriesSplit(), 1)],
)
def test_rows_are_shuffled_unless_the_splits_have_an_order(cv, in_order):
    assert compare(PROBLEM.X, np.sort(PROBLEM.y), [Sortedness()], cv=cv).loc[0, "n_iter"] == in_order


@pytest.mark.parametrize("name", [name for name, solver in SOLVERS.items() if not solver.ours and name != "mean"])
def test_a_peer_fits_or_is_skipped_with_its_reason(name):
    outcome = SOLVERS[name].outcome
    problem = PROBLEM if outcome == "continuous" else make_problem(300, 10, 3, outcome=outcome)
    row = compare(problem, solvers=name).iloc[0]
    package, absent, _ = row["status"].removeprefix("skipped: ").partition(" is not installed")
    if absent:
        assert package not in os.environ.get("SPARSEBENCH_REQUIRED_PEERS", "").split(",")
        assert package in ("glmnet", "adelie") or not find_spec(package)
        pytest.skip(row["status"])
    assert row["squared_error"] < 2


def test_solvers_can_be_spelt_with_parameters():
    solvers = resolve_solvers("lasso, sklearn.linear_model:RidgeCV(alphas=(1, 2), cv=3),mean")
    assert [solver.name for solver in solvers] == ["lasso", "RidgeCV(alphas=(1, 2), cv=3)", "mean"]
    assert solvers[1].make().alphas == (1, 2)


def test_support_score():
    assert metrics.support_f1(np.array([1, 0.3, 0.01, 0]), np.array([1, 0, 1, 0]), noise_floor=0.2) == 0.5


@pytest.mark.parametrize(
    ("coef", "truth", "expected"),
    [
        ([1, 0.001, 0.01, 0, 1e-9], [1, 0, 1, 1, 0], (2 / 3, 2 / 3, 0)),
        ([2, 0, 1e-9], [1, 0, 0], (1, 1, 1)),
        ([0, 0], [1, 0], (0, 0, 0)),
        ([0, 0], [0, 0], (1, 1, 1)),
    ],
)
def test_the_support_is_scored_exactly(coef, truth, expected):
    assert tuple(metrics.support_scores(np.array(coef), np.array(truth)).values()) == expected


def test_one_draw_has_standard_errors_ties_and_a_finding():
    solvers = {"sklearn-lasso-cv": "sklearn-lasso-cv", "twin": "sklearn-lasso-cv", "ridge": Ridge(100)}
    result = compare(PROBLEM, solvers=solvers | {"helped": "oracle-least-squares"})
    table, (X, y) = result.set_index("solver"), PROBLEM.test_rows()
    losses = (Ridge(100).fit(PROBLEM.X, PROBLEM.y).predict(X) - y) ** 2
    assert table.loc["ridge", "test_mse_se"] == pytest.approx(losses.std(ddof=1) / np.sqrt(y.size))
    assert table["squared_error"].idxmin() == "helped"
    assert table["squared_error_best"].tolist() == [True, False, False, False]
    assert table["squared_error_tied"].tolist() == table["test_mse_tied"].tolist() == [True, True, False, False]
    assert np.allclose(table["precision"] * table["n_nonzero"], table["recall"] * table["true_nonzero"])
    assert result.attrs["finding"].startswith("sklearn-lasso-cv is the most accurate by squared error, tied with twin.")
    assert "Ratios are to sklearn-lasso-cv" in result.attrs["caption"]


def test_the_hitting_time_follows_the_timing_law():
    problem = make_problem(1000, 100, 5, design="rademacher", signal="spike", amplitude=16)
    small = 4 * problem.noise_floor
    law = 2.5 * (16 * 4 / 3) / small * np.log(small / 1e-24)
    constant, increasing = (time_to_target(problem, f"hadamard-{s}").n_iter for s in ("constant", "increasing"))
    assert 0.9 * law < constant < 1.4 * law
    assert increasing < constant / 3
    assert time_to_target(problem, "lasso").n_iter < 10


def test_command_line_formats(cli):
    def output(form):
        result = cli("compare", *SMALL, "--solvers", "lasso,sklearn-lasso", "--format", form)
        assert result.exit_code == 0
        return result.stdout

    assert pd.read_csv(io.StringIO(output("csv")))["solver"].tolist() == ["lasso", "sklearn-lasso"]
    assert json.loads(output("json"))[1]["seconds_vs_lasso"] == 1
    assert output("markdown").startswith("| solver")
    assert r"\begin{tabular}" in output("latex")
    assert "(1x)" in output("table")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("compare", "-d", 5, "-k", 6), "cannot exceed"),
        (("compare", "--solvers", "laso"), "Did you mean 'lasso'"),
        (("compare", "--solvers", "nowhere:Model"), "No module named 'nowhere'"),
        (("compare", "-n", 10**7, "-d", 10**7), "GB of memory"),
        (("run", "scalling"), "Did you mean 'scaling'"),
        (("report", "nowhere"), "holds no results"),
    ],
)
def test_impossible_arguments_get_one_line_and_status_2(cli, arguments, message):
    result = cli(*arguments)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr


def test_list(cli):
    listed = cli("list").stdout
    assert all(name in listed for name in [*SOLVERS, "equicorrelated", "geometric", "scaling"])
