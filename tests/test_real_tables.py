"""Tables as they are, from the file to a model that predicts new rows."""

import io
import json
import lzma
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Lasso
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from sparsebench import Sweep, compare, load_design, load_file, run_study
from sparsebench.harness import timing
from sparsebench.harness.choice import choose
from sparsebench.harness.measure import measure
from sparsebench.harness.solvers import Solver
from sparsebench.harness.spelling import resolve_solvers
from sparsebench.harness.store import read_table
from sparsebench.harness.tasks import fold_tasks
from sparsebench.problems.encoding import encode, learn_encoding, terms_of
from sparsebench.problems.frames import observe
from sparsebench.problems.observations import Dependence

SOLVERS = ("--solvers", "hadamard-cv,lasso-cv,ridge-cv,mean")
SOIL = {"clay": 0.0, "=sand": 3.0, "None": 0.0, "<b>loam$": 0.0}


def plots(n=150, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"rain": rng.normal(500, 50, n).round(1), "soil": rng.choice(list(SOIL), n)})
    frame = frame.assign(wind=rng.normal(size=n).round(3), tilled=rng.choice(["no", "yes"], n))
    frame["y"] = (0.04 * frame["rain"] + frame["soil"].map(SOIL) + rng.normal(0, 0.2, n)).round(4)
    frame.loc[::7, "wind"] = frame.loc[::11, "tilled"] = None
    return frame


PLOTS = plots()


def load(tmp_path, frame, **options):
    frame.to_csv(tmp_path / "data.csv", index=False)
    return load_file(tmp_path / "data.csv", "y", **options)


def test_what_is_no_feature_is_left_out_and_said(tmp_path):
    extras = {
        "day": pd.date_range("2020-01-01", periods=30).strftime("%d/%m/%Y").repeat(5),
        "remark": [f"seen by number {i // 2} {'x' * (i % 3)}" for i in range(150)],
        "wind": PLOTS["wind"].astype(object).mask(PLOTS.index == 7, "calm"),
        "y": PLOTS["y"].mask(PLOTS.index == 0),
    }
    data = load(tmp_path, PLOTS.assign(**extras))
    assert data.names == ["rain", "soil", "wind", "tilled"]
    assert set(data.X["soil"]) == set(SOIL)
    assert_allclose(data.X["wind"], PLOTS["wind"][1:])
    assert_allclose(data.y, PLOTS["y"][1:])
    for words in (
        "1 row without a target",
        "'day' (dates)",
        "'remark' (identifiers",
        "'calm' in 'wind' (first in row 9)",
    ):
        assert words in " ".join(data.notes)
    with pytest.raises(ValueError, match="Drop 'soil', 'wind', 'tilled', 'y'"):
        load_design(tmp_path / "data.csv")


def test_one_message_lists_all_that_is_refused_and_its_advice_works(tmp_path):
    frame = PLOTS.assign(year=range(1800, 1950), rain=PLOTS["rain"].astype(object).mask(PLOTS.index == 3, "<5"))
    frame["depth"] = [f"{value} cm" for value in PLOTS["rain"]]
    with pytest.raises(ValueError, match=r"'rain', row 5 holds '<5'.*'depth', row 2.*--drop.*--keep"):
        load(tmp_path, frame)
    assert load(tmp_path, frame, drop=["rain", "depth"]).names == ["soil", "wind", "tilled"]
    assert len(load(tmp_path, frame, keep=["rain", "depth", "year"]).names) == 6


def test_a_workbook_is_read_as_its_csv_is(tmp_path):
    expected = load(tmp_path, PLOTS.replace("=sand", "sand"))
    with pd.ExcelWriter(tmp_path / "data.xlsx") as book:
        pd.DataFrame({"About": ["these data"]}).to_excel(book, sheet_name="Notes", index=False)
        PLOTS.replace("=sand", "sand").to_excel(book, sheet_name="2020", index=False, startrow=2, startcol=1)
    for sheet in None, "2020", 2:
        pd.testing.assert_frame_equal(load_file(tmp_path / "data.xlsx", "y", sheet=sheet).X, expected.X)
    with pd.ExcelWriter(tmp_path / "data.xlsx", mode="a") as book:
        PLOTS.to_excel(book, sheet_name="2021")
    with pytest.raises(ValueError, match=r"--sheet.*'2020', '2021'"):
        load_file(tmp_path / "data.xlsx", "y")


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.csv.xz", lzma.compress(b"a,y\n1,2\n")[:-20] + b"0" * 20, "damaged"),
        ("a.xlsx", b"a,y\n1,2\n", "cannot be read as a workbook"),
        ("a.svm", b"1 2000000000:1\n2 1:1\n", "feature number over the limit"),
        ("a.svm", b"1 20000000000:1\n2 1:1\n", "feature number over the limit"),
        ("a.csv", b"a,b,y\nkg,cm,s\n1.5,2,3\n4,5,6\n7,1,2\n", "row 2 looks like units"),
        ("a.csv", b"a,y\n1,yes\n2,no\n4,Yes\n3,no\n3,yes\n", "two labels, but it has 3, such as 'Yes'"),
    ],
)
def test_a_faulty_file_gets_one_line(cli, tmp_path, name, content, words):
    (tmp_path / name).write_bytes(content)
    result = cli("compare", name, "--target", "y")
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert words in result.stderr


def test_libsvm_needs_no_suffix_and_an_npz_no_objects(tmp_path):
    (tmp_path / "plots_scale").write_text("1.5 1:0.5 3:-2\n-1 2:1e-3 \n")
    assert load_file(tmp_path / "plots_scale").X.toarray().tolist() == [[0.5, 0, -2], [0, 1e-3, 0]]
    np.savez(tmp_path / "a.npz", X=np.eye(2), y=np.ones(2), feature_names=np.array(["a", "b"], object))
    with pytest.raises(ValueError, match="'feature_names' holds Python objects"):
        load_file(tmp_path / "a.npz")


def test_the_encoding_is_learnt_from_the_training_rows_alone():
    frame = pd.DataFrame({"x": [1, 3, np.nan, np.nan, 8, 100, np.nan], "c": pd.Categorical([*"aabbbzc"])})
    encoding = learn_encoding(frame[:5])
    assert terms_of(encoding) == ["x", "x is missing", "c = b"]
    assert encode(encoding, frame[4:]).tolist() == [[8, 0, 1], [100, 0, 0.6], [3, 1, 0.6]]
    splits = [(np.arange(100), np.arange(100, 150))]
    spoilt = PLOTS.assign(wind=PLOTS["wind"].where(PLOTS.index < 100, 99), soil=PLOTS["soil"][:100])
    first, second = (next(fold_tasks(observe(one.drop(columns="y"), one["y"]), "", splits)) for one in (PLOTS, spoilt))
    assert_array_equal(first.X, second.X)


def test_a_pipeline_gets_the_frame_and_the_others_its_encoding():
    own = make_pipeline(make_column_transformer((OneHotEncoder(), ["soil"]), ("passthrough", ["rain"])), Lasso(0.001))
    table = compare(PLOTS.drop(columns="y"), PLOTS["y"], [own, "hadamard-cv", "mean"])
    assert table["test_mse"].lt(0.06).tolist() == [True, True, False]
    assert table.loc[0, "n_nonzero"] <= 5
    assert table.attrs["chosen"] == table.loc[table["n_nonzero"].idxmin(), "solver"]


class Spy(RegressorMixin, BaseEstimator):
    """Its target is each row's group or time. It fails unless its own folds and its test rows respect that."""

    def __init__(self, in_time=False, cv=None):
        self.in_time, self.cv = in_time, cv

    def fit(self, X, y):
        for train, test in self.cv:
            assert y[train].max() < y[test].min() if self.in_time else not set(y[train]) & set(y[test])
        self.seen_, self.n_iter_ = X[:, 0], len(self.cv)
        return self

    def predict(self, X):
        assert self.seen_.max() < X[:, 0].min() if self.in_time else not set(self.seen_) & set(X[:, 0])
        return np.zeros(len(X))


def test_groups_and_times_shape_the_outer_and_the_inner_folds():
    y = np.random.default_rng(0).permutation(np.arange(120) // 3) * 1.0
    days = (pd.Timestamp("2020-01-01") + pd.to_timedelta(y, "D")).strftime("%d/%m/%Y")
    by_group = compare(y[:, None], y, [Spy(), Spy(cv=GroupKFold(3))], groups=days)
    in_time = compare(pd.DataFrame({"x": y, "day": days}), y, Spy(in_time=True), time="day")
    assert pd.concat([by_group, in_time])[["status", "n_iter"]].to_numpy().tolist() == [["ok", 5], ["ok", 3], ["ok", 5]]
    with pytest.raises(ValueError, match="the day or the month first"):
        compare(np.eye(3), [1, 2, 3], time=["01/02/2020", "02/01/2020", "03/01/2020"])
    with pytest.raises(ValueError, match="2 distinct groups, too few for 5 folds"):
        compare(y[:, None], y, groups=y > 9)


def test_the_inner_folds_are_made_outside_the_clock(monkeypatch):
    clock, splits = SimpleNamespace(seconds=0.0), Dependence.splits

    def slow_splits(*arguments):
        clock.seconds += 100
        return splits(*arguments)

    monkeypatch.setattr(Dependence, "splits", slow_splits)
    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=lambda: clock.seconds))
    y = np.arange(60.0) // 3
    [task, _] = fold_tasks(observe(y[:, None], y, groups=y), "", 2)
    row = measure(Solver("spy", Spy()), task)
    assert (row["status"], row["n_iter"], row["seconds"]) == ("ok", 5, 0)


def test_copies_of_a_subject_pass_for_signal_unless_they_are_grouped(cli, tmp_path):
    rng = np.random.default_rng(0)
    subjects = pd.DataFrame(rng.normal(size=(30, 41)), columns=[*(f"x{j}" for j in range(40)), "y"])
    frame = subjects.loc[subjects.index.repeat(4)] + rng.normal(0, 0.01, (120, 41))
    frame.to_csv(tmp_path / "data.csv", index_label="id")
    command = "compare", "data.csv", "--target", "y", "--solvers", "ridge-cv,hadamard-cv,mean"
    assert "Nothing predicts" not in cli(*command).stdout
    assert "Nothing predicts clearly better" in cli(*command, "--group", "id").stdout
    files = [{"path": str(tmp_path / "data.csv"), "target": "y", "group": "id"}]
    assert run_study(Sweep(solvers=["hadamard-cv"], files=files, seeds=1))["test_mse"].mean() > 0.5


@pytest.mark.parametrize(
    ("tied", "chosen", "words"),
    [
        (["forest", "ridge-cv", "lasso-cv", "hadamard-cv"], "hadamard-cv", "the sparsest"),
        (["forest", "ridge-cv"], "ridge-cv", "not sparse"),
        (["forest"], "ridge-cv", "forest predicts clearly better"),
        (["forest", "lasso-cv", "mean"], "mean", "Nothing predicts"),
    ],
)
@pytest.mark.parametrize("label", [str, str.upper])
def test_the_choice_is_the_sparsest_that_is_tied(tied, chosen, words, label):
    given = {"forest": RandomForestRegressor()} | {
        name: name for name in ("ridge-cv", "lasso-cv", "hadamard-cv", "mean")
    }
    solvers = resolve_solvers({name if name == "forest" else label(name): one for name, one in given.items()})
    table = pd.DataFrame({"solver": [solver.name for solver in solvers], "test_mse": range(5), "test_mse_se": 5})
    table = table.assign(test_mse_tied=[name in tied for name in given], n_nonzero=[None, 50, 20, 5, None])
    choice = choose(table, solvers)
    assert choice.solver == label(chosen)
    assert words in choice.reason


def test_the_mean_is_not_chosen_for_a_weak_test_alone():
    table = pd.DataFrame({"solver": ["lasso-cv", "mean"], "test_mse": [117, 204], "n_nonzero": [8, None]})
    table = table.assign(test_mse_se=12, test_mse_tied=True)
    assert choose(table, resolve_solvers("lasso-cv,mean")).solver == "lasso-cv"


@pytest.mark.parametrize(
    ("label", "solver", "ending"),
    [
        ("bayes", "spike-slab", "and small shares of the less likely ones: no other linear model ties"),
        ("mean", "lasso-cv", "in a typical fold: no other linear model ties"),
        ("ridge-cv", "sklearn-ridge-logistic(l1_ratio=1)", "in a typical fold: no other linear model ties"),
    ],
)
def test_the_reason_follows_the_solver_and_not_its_label(label, solver, ending):
    table = pd.DataFrame({"solver": [label], "test_mse": 1, "test_mse_se": 1, "test_mse_tied": True, "n_nonzero": 3})
    assert ending in choose(table, resolve_solvers({label: solver})).reason


def predicted(cli, tmp_path, frame):
    frame.to_csv(tmp_path / "new.csv", index=False)
    result = cli("predict", "out", "new.csv")
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout))


def test_from_a_file_to_a_page_and_predictions(cli, tmp_path):
    PLOTS.to_csv(tmp_path / "data.csv", index=False)
    result = cli("compare", "data.csv", "--target", "y", *SOLVERS, "--out", "out")
    assert "the sparsest of those tied" in result.stdout
    features = read_table(tmp_path / "out/features.csv").set_index("feature")
    assert features.index[features["sure"]].tolist() == ["rain", "soil = =sand"]
    sure = features[features["sure"]]
    assert_allclose(sure[["coefficient", "low", "high", "fold_share"]].T, [[0.04, 3]] * 3 + [[1, 1]], rtol=0.05)
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert (page.count("<img"), "<b>loam" in page, "http" in page) == (4, False, False)

    new = plots(20, seed=1)
    expected = predicted(cli, tmp_path, new.iloc[:, ::-1].drop(columns="y"))["prediction"]
    assert_allclose(expected, new["y"], atol=0.7)
    plain = read_table(tmp_path / "out/coefficients.csv").set_index("feature")["coefficient"]
    by_hand = plain["(intercept)"] + plain["rain"] * new["rain"] + plain["soil = =sand"] * new["soil"].eq("=sand")
    assert_allclose(by_hand, expected, atol=0.1)
    assert predicted(cli, tmp_path, new[:1].assign(soil="peat", rain=None))["prediction"][0] == pytest.approx(
        20.75, abs=0.5
    )

    new.drop(columns=["rain", "soil"]).to_csv(tmp_path / "new.csv")
    assert "lacks: 'rain', 'soil'" in cli("predict", "out", "new.csv").stderr
    stored = json.loads((tmp_path / "out/model.json").read_text("utf-8"))
    (tmp_path / "out/model.json").write_text(json.dumps(stored | {"format": 2}))
    assert "has format 2" in cli("predict", "out", "new.csv").stderr


def test_a_model_of_format_1_opens(cli, tmp_path):
    columns = [
        {"name": "x", "median": 2.0, "marks_gaps": True},
        {"name": "c", "levels": ["01", None], "shares": [0.75, 0.25]},
    ]
    model = {"format": 1, "encoding": columns, "coef": [1, 10, 100], "intercept": 0.5, "link": "identity"}
    (tmp_path / "out").mkdir()
    (tmp_path / "out/model.json").write_text(json.dumps(model | {"classes": [], "solver": "lasso"}))
    new = pd.DataFrame({"c": ["01", None, "1"], "x": [1, 3, None]})
    assert predicted(cli, tmp_path, new)["prediction"].tolist() == [1.5, 103.5, 37.5]


@pytest.mark.parametrize(
    ("outcome", "solver"), [("binary", "logistic-cv"), ("binary", "lasso-cv"), ("count", "poisson-cv")]
)
def test_other_outcomes_are_predicted_on_their_own_scale(cli, tmp_path, outcome, solver):
    rng, eta = np.random.default_rng(0), (PLOTS["y"] - PLOTS["y"].mean()) / 2
    y = (
        np.where(eta + rng.logistic(0, 0.3, 150) > 0, "good", "bad")
        if outcome == "binary"
        else rng.poisson(np.exp(eta))
    )
    PLOTS.assign(y=y).to_csv(tmp_path / "data.csv", index=False)
    cli("compare", "data.csv", "--target", "y", "--outcome", outcome, "--solvers", solver, "--folds", 2, "--out", "out")
    found = predicted(cli, tmp_path, PLOTS)
    if outcome == "binary":
        assert np.mean(found["prediction"] == y) > 0.8
        assert found["probability"].mean() == pytest.approx(np.mean(y == "good"), abs=0.03)
    else:
        assert found["prediction"].mean() == pytest.approx(y.mean())


def test_out_destroys_nothing(cli, tmp_path):
    PLOTS.to_csv(tmp_path / "features.csv", index=False)
    assert "would overwrite" in cli("compare", "features.csv", "--target", "y", "--out", ".").stderr
    assert len(pd.read_csv(tmp_path / "features.csv")) == 150
