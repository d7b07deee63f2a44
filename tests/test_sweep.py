"""Study files: their axes, grids, plots and exponents, what they refuse, and what they measure again."""

import json
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge

from sparsebench import Sweep, compare, fit_exponent, make_problem, run_study
from sparsebench.harness.store import read_table

EXAMPLES = Path(__file__).parents[1] / "examples"
SMALL = {"n_samples": 30, "n_features": 12, "n_nonzero": 2}
PROBLEMS = "[[problems]]\nn_samples = [30, 60]\nn_features = 12\nn_nonzero = 2\n"


class Echo(RegressorMixin, BaseEstimator):
    """Reports its argument as its iterations."""

    def __init__(self, k=1):
        self.k = k

    def fit(self, X, y):
        self.n_iter_ = self.k
        return self

    def predict(self, X):
        return np.zeros(X.shape[0])


def test_the_problems_values_stand_beside_the_measures():
    problems = [SMALL | {"n_nonzero": [1, 3], "snr": [1, 4], "layout": "first", "signal": "decaying"}]
    rows = run_study(Sweep(solvers=["oracle-least-squares", "mean"], problems=problems, seeds=1))
    oracle = rows[rows["oracle"] == 1]
    assert oracle[["true_nonzero", "n_nonzero", "snr"]].values.tolist() == [[1, 1, 1], [1, 1, 4], [3, 3, 1], [3, 3, 4]]
    np.testing.assert_allclose(rows["noise"], np.sqrt((rows["true_nonzero"] + 1 / 3) / rows["snr"]), rtol=1e-5)
    assert oracle["exact_support"].all()
    assert set(rows["layout"]) == {"first"}


def test_a_solver_that_is_told_the_truth_is_labelled_and_skipped_on_data():
    solvers = ["lasso(alpha=noise_floor)", "lasso(alpha=alpha_max)"]
    problem = make_problem(60, 30, 2)
    table = compare(problem, solvers=solvers)
    assert table["solver"].tolist() == ["lasso(alpha=noise_floor) [oracle]", "lasso(alpha=alpha_max)"]
    assert (table["oracle"].tolist(), table["squared_error"][1]) == ([True, False], pytest.approx(2))
    assert compare(problem.X, problem.y, solvers)["status"][0] == "skipped: this problem has no known noise_floor"


def test_a_grid_gives_each_combination_and_an_exponent_in_any_axis(tmp_path, no_page):
    sweep = Sweep(
        grids=[{"solver": Echo(), "k": [3, 9, "n_samples ** 2 * n_nonzero"]}],
        problems=[SMALL | {"n_samples": [20, 40, 80], "n_nonzero": [1, 2]}],
        exponents=[
            {"x": "n_samples", "y": "n_iter"},
            {"x": "n_nonzero", "y": "n_iter", "low": 0.9, "where": "oracle == 1"},
        ],
        plots=[{"x": "n_samples", "y": "n_iter", "pool": "n_nonzero"}],
        seeds=2,
    )
    fits = run_study(sweep, tmp_path, table="exponents").groupby(["against", "solver"], sort=False)["exponent"]
    tied = "Echo(k=n_samples ** 2 * n_nonzero) [oracle]"
    assert fits.mean().round(9).to_dict() == {
        ("n_samples", "Echo(k=3)"): 0,
        ("n_samples", "Echo(k=9)"): 0,
        ("n_samples", tied): 2,
        ("true_nonzero", tied): 1,
    }
    assert fits.size().tolist() == [2, 2, 2, 3]
    assert read_table(tmp_path / "claims.csv")["verdict"].tolist() == ["holds"] * 3


def test_an_exponents_interval_covers_the_truth():
    rng, covered = np.random.default_rng(0), []
    for seeds in [1, 4] * 60:
        rows = pd.DataFrame({"seed": np.repeat(range(seeds), 5), "n": [1, 2, 4, 8, 16] * seeds})
        fit = fit_exponent(rows.assign(y=rows["n"] ** 1.5 * rng.lognormal(0, 0.3, len(rows))), "n", "y")
        covered.append(fit.low < 1.5 < fit.high)
    assert 0.89 < np.mean(covered) < 1
    assert np.isnan(fit_exponent(rows.assign(y=0), "n", "y").exponent)


def test_automatic_plots_keep_unlike_problems_apart():
    def panels(*problems):
        return {plot.name: plot.panel for plot in Sweep(solvers=["mean"], problems=problems).study().plots}

    grid = panels(SMALL | {"n_samples": [20, 40], "snr": [1, 2], "design": ["gaussian", "rademacher"]})
    assert grid["frontier"] == ["design", "n_samples", "snr"]
    assert grid["seconds-by-snr"] == ["design", "n_samples"]
    together = panels(SMALL, SMALL | {"n_samples": 60, "n_features": 24})
    assert together["seconds-by-n_samples"] == []


def test_a_signal_is_planted_in_a_files_columns(cli, tmp_path):
    X = np.random.default_rng(0).integers(3, size=(80, 6))
    pd.DataFrame(X, columns=list("abcdef")).to_csv("x.csv", index=False)
    text = '[[problems]]\ndesign = {path = "x.csv", drop = "a"}\nn_samples = 50\nn_nonzero = 2\nnoise = 0'
    (tmp_path / "s.toml").write_text(f'solvers = ["oracle-least-squares"]\nseeds = 1\n{text}')
    [row] = run_study("s.toml").to_dict("records")
    assert (row["design"], row["n_features"], row["exact_support"]) == ("x.csv", 5, 1)
    assert row["test_mse"] < 1e-20


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('solvers = ["hadamard-vc"]', "Did you mean 'hadamard-cv'"),
        ('solvers = ["lasso(alhpa=1)"]', "Did you mean 'alpha'"),
        ('solvers = ["lasso(alpha=noise_flor)"]', "Did you mean 'noise_floor'"),
        ('solvers = ["lasso(alpha=noise.real)"]', "nor arithmetic"),
        ('[[grids]]\nsolver = "lasso-cv"\nepss = [0.1]', "Did you mean 'eps'"),
        ('[[grids]]\nsolver = "lasso-cv"\neps = []', "lists no value"),
        ('[[plots]]\nx = "n_sample"\ny = "seconds"', "Did you mean 'n_samples'"),
        ('[[plots]]\nx = "n_samples"\ny = "seconds"\nkind = "heat"', "Did you mean 'heatmap'"),
        ('[[plots]]\nx = "n_samples"\ny = "snr"\nkind = "heatmap"', "needs value"),
        ('[[plots]]\nx = "n_samples"\ny = "seconds"\nwhere = "nois > 1"', "Did you mean 'noise'"),
        ('[[plots]]\nx = "n_samples"\ny = "seconds"\nname = "../up"', "cannot be one"),
        ('[[plots]]\nx = "budget"\ny = "seconds"\nkind = "curve"', "needs a [curves]"),
        ('[[exponents]]\nx = "n_samples"\ny = "second"', "Did you mean 'seconds'"),
        ('[[exponents]]\nx = "n_features"\ny = "seconds"', "two or more positive values"),
        ('[curves]\nparamter = "max_iter"', "Did you mean 'parameter'"),
        ('[target]\nmeasure = "test_mse"', "needs the `error`"),
    ],
)
def test_a_wrong_name_is_refused_before_any_work(cli, tmp_path, text, message):
    (tmp_path / "s.toml").write_text(f"{text}\n{PROBLEMS}")
    result = cli("run", "s.toml")
    assert (result.exit_code, (tmp_path / "results").exists()) == (2, False)
    assert message in result.stderr


def test_only_what_is_new_is_measured(tmp_path, no_page):
    def seconds(**keys):
        plots = [{"x": "n_samples", "y": keys.pop("y", "seconds")}]
        rows = run_study(Sweep(plots=plots, **keys), tmp_path)
        return rows.set_index(["solver", "n_samples", "seed"])["seconds"]

    first = seconds(solvers=["mean"], problems=[SMALL], seeds=1)
    more = seconds(solvers=["lasso-cv", "mean"], problems=[SMALL | {"n_samples": [20, 30]}], seeds=2, y="test_mse")
    assert (len(more), more["mean", 30, 0]) == (8, first.item())


def test_an_estimators_arguments_are_part_of_its_key():
    def key(alphas):
        return (
            Sweep(solvers=["mean"], problems=[SMALL]).study().cells(False)[0]._replace(arguments={"a": alphas}).key(1)
        )

    changed = np.ones(5000)
    changed[2500] = 2
    assert key(Ridge(np.ones(5000))) == key(Ridge(np.ones(5000))) != key(Ridge(changed))


PYTHON = """
from sparsebench import Claim, Plot, Study, cell
from constants import SLOPE

def one(n):
    print(n, file=open("calls", "a"))
    return [{"solver": "mine", "n": n, "cost": n**SLOPE}]

def judge(rows):
    return [Claim("It is cheap", "The most cost", rows["cost"].max(), high=4)]

STUDY = Study("Mine", lambda full: [cell(one, n=n) for n in (1, 2)], claims=judge)
"""


def test_a_python_study_is_judged_and_keeps_its_rows_when_a_claim_is_broken(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))

    def run(study, slope, *options):
        (tmp_path / "mine.py").write_text(study)
        (tmp_path / "constants.py").write_text(f"SLOPE = {slope}")
        result = cli("run", "mine.py", *options)
        return result.exit_code, len((tmp_path / "calls").read_text().split()), result.stderr

    assert run(PYTHON, 2)[:2] == (0, 2)
    assert run(PYTHON.replace("high=4", "high=3").replace("(1, 2)", "(0, 1, 2)"), 2)[:2] == (1, 3)
    status, calls, errors = run(PYTHON.replace('rows["cost"]', 'rows["cots"]'), 3, "--jobs", "2")
    assert (status, calls, "Its claims could not be made: KeyError" in errors) == (2, 5, True)
    assert read_table(tmp_path / "results/latest/mine.csv")["cost"].tolist() == [1, 8]
    assert "cots" in (tmp_path / "results/latest/report.html").read_text()
    assert "line 13: ValueError: In a file" in run(PYTHON + "import sparsebench; sparsebench.run_study(STUDY)", 3)[2]


AXES = {
    "n_samples": [12, 24],
    "n_features": [6, 9],
    "n_nonzero": [1, 3],
    "design": ["toeplitz", "sparse"],
    "correlation": [0.0, 0.5],
    "signal": ["decaying", "normal"],
    "amplitude": [1, 3],
    "signs": ["mixed", "positive"],
    "layout": ["first", "spaced"],
    "noise": [0, 1],
    "snr": [0.5, 2],
    "random_state": [3, 5],
}


@pytest.mark.parametrize("seed", range(4))
def test_any_combination_of_axes_runs_to_its_page(seed, tmp_path, capsys):
    rng = np.random.default_rng(seed)
    varied = rng.permutation([key for key in AXES if key != ("noise", "snr")[seed % 2]])[:2].tolist()
    problem = SMALL | {"design": "toeplitz"} | {key: AXES[key] for key in varied}
    x, y = ("seed" if key == "random_state" else key for key in varied)
    kinds = [{"y": "test_mse"}, {"kind": "heatmap", "y": y, "value": "test_mse"}, {"kind": "scatter", "y": "seconds"}]
    plots = [{"x": x} | kinds[seed]] if seed < len(kinds) else []
    rows = run_study(
        Sweep(solvers=["mean", "oracle-least-squares"], problems=[problem], seeds=1, plots=plots), tmp_path
    )
    assert (len(rows), set(rows["status"])) == (8, {"ok"})
    assert len(read_table(tmp_path / "study-solvers.csv")) == (4 if "random_state" in varied else 8)
    declared = json.loads((tmp_path / "run.json").read_text())["studies"]["study"]["plots"]
    assert (tmp_path / "report.html").read_text().count("<img") >= len(declared) > 0


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.toml")), ids=lambda path: path.stem)
def test_the_examples_run_at_a_tiny_size(path, tmp_path, monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    keys = tomllib.loads(path.read_text()) | {"seeds": 1}
    axes = {key: [value[0], value[-1]] for key, value in keys["problems"][0].items() if isinstance(value, list)}
    keys["problems"][0] |= {"n_samples": 60, "n_features": 30} | axes
    keys["solvers"] = {
        label: name for label, name in keys["solvers"].items() if name not in ("glmnet-relaxed", "abess")
    }
    if "curves" in keys:
        keys["curves"]["budgets"] = [1, 10, 100]
    rows = run_study(Sweep(**keys), tmp_path)
    assert set(rows["status"]) == {"ok"}
    assert rows.groupby("solver")["relative_risk"].min().max() < 0.5
    assert len(list((tmp_path / "figures").glob("*.png"))) == len(keys["plots"])
