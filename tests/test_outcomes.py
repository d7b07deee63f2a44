"""The suite on binary outcomes and counts."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.metrics import log_loss, mean_poisson_deviance, roc_auc_score
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from sparsebench import Sweep, compare, make_problem, run_study

BINARY, COUNT = (make_problem(200, 12, 3, outcome=outcome, snr=2) for outcome in ("binary", "count"))


def test_outcomes_are_drawn_about_their_means():
    for problem, mean in (BINARY, special.expit), (COUNT, np.exp):
        X, y = problem.test_rows(40_000)
        assert np.var(X @ problem.coef) == pytest.approx(2, rel=0.05)
        assert np.abs((y - mean(X @ problem.coef)) @ X).max() < 0.04 * y.size
    with pytest.raises(ValueError, match="its own noise"):
        make_problem(10, 5, 1, outcome="count", noise=2)
    with pytest.raises(ValueError, match="Lower the amplitude"):
        make_problem(10, 5, 1, outcome="count", amplitude=1000)


def test_any_classifier_is_scored_by_deviance_and_auc():
    table = compare(BINARY, solvers=[LogisticRegression(), LinearSVC(), DecisionTreeClassifier(), Ridge()])
    model, (X, y) = LogisticRegression().fit(BINARY.X, BINARY.y), BINARY.test_rows()
    chance = model.predict_proba(X)[:, 1]
    expected = [2 * log_loss(y, chance), roc_auc_score(y, chance), np.sum((model.coef_ - BINARY.coef) ** 2)]
    assert table.loc[0, ["test_deviance", "test_auc", "squared_error"]].tolist() == pytest.approx(expected)
    assert table["test_auc"].gt(0.6).all()
    assert table["test_deviance"].notna().tolist() == [True, False, True, True]


def test_a_model_of_counts_is_scored_on_the_logarithm():
    row, (X, y) = compare(COUNT, solvers=PoissonRegressor()).iloc[0], COUNT.test_rows()
    model = PoissonRegressor().fit(COUNT.X, COUNT.y)
    assert row["test_deviance"] == pytest.approx(mean_poisson_deviance(y, model.predict(X)))
    assert row["squared_error"] == pytest.approx(np.sum((model.coef_ - COUNT.coef) ** 2))


def test_two_values_or_words_are_recognised_and_a_regressors_error_keeps_its_units(capsys):
    solvers = ["logistic", Ridge()]
    plain, coded = (compare(BINARY.X, y, solvers) for y in (BINARY.y, 3 * BINARY.y + 0.5))
    assert "two values, 0.5 and 3.5" in capsys.readouterr().err
    words = compare(BINARY.X, np.where(BINARY.y, "yes", "no"), solvers)
    assert coded["test_deviance"].tolist() == pytest.approx(plain["test_deviance"]) == words["test_deviance"].tolist()
    assert coded["test_mse"].tolist() == pytest.approx(9 * plain["test_mse"])
    assert "by test deviance" in plain.attrs["finding"]
    overridden = compare(BINARY.X, BINARY.y, solvers, outcome="continuous")
    assert "test_deviance" not in overridden
    assert overridden.loc[0, "status"] == "skipped: it is for a binary outcome"


def test_the_command_chooses_solvers_for_the_outcome(cli):
    frame = pd.DataFrame(BINARY.X).add_prefix("x")
    frame.assign(ill=np.where(BINARY.y, "yes", "no")).to_csv("ill.csv", index=False)
    result = cli("compare", "ill.csv", "--target", "ill", "--folds", 2, "--format", "csv", "--features-out", "f.csv")
    table = pd.read_csv(io.StringIO(result.stdout)).set_index("solver")
    assert "'no' is read as 0" in result.stderr
    assert table.loc["logistic-cv", "test_deviance"] < 0.9 * table.loc["mean", "test_deviance"]
    assert {f"x{j}" for j in BINARY.support} <= set(pd.read_csv("f.csv")["feature"])
    counts = cli("compare", "--outcome", "count", "-n", 60, "-d", 10, "-k", 2, "--seeds", 1, "--format", "csv")
    assert "poisson-cv" in counts.stdout
    assert "test_deviance" in counts.stdout
    refused = cli("compare", "ill.csv", "--target", "x0", "--drop", "ill", "--outcome", "count")
    assert (refused.exit_code, "A count is at least 0" in refused.stderr) == (2, True)


def test_a_study_gives_each_outcome_its_own_solvers():
    problems = {"n_samples": 60, "n_features": 8, "n_nonzero": 2, "outcome": ["binary", "count"]}
    rows = run_study(Sweep(problems=[problems], files=[{"X": BINARY.X, "y": BINARY.y}], seeds=1, folds=2))
    assert rows["status"].isin(["ok", "not converged"]).all()
    assert rows["test_deviance"].notna().all()
    assert set(rows.loc[rows["outcome"] == "count", "solver"]) == {"poisson-cv", "poisson", "sklearn-ridge-poisson"}
    assert "logistic-cv" in set(rows.loc[rows["design"] == "data", "solver"])
