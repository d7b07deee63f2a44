"""Files as people save them give the clean file's numbers, or a message that names the cause."""

import gzip
import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import dump_svmlight_file

from sparsebench import load_design, load_file, make_problem
from sparsebench.engines.slabs import is_mapped
from sparsebench.harness.data import Data

PROBLEM = make_problem(30, 4, 2, noise=0.1)
FRAME = pd.DataFrame(PROBLEM.X.round(4), columns=["a", "b c", "=d", "é"]).assign(y=PROBLEM.y.round(4))
CLEAN = FRAME.to_csv(index=False)
NAMED = FRAME.set_axis([f"s{i}" for i in range(30)])
SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "all quoted": FRAME.to_csv(index=False, quoting=1),
    "pandas index": FRAME.to_csv(),
    "pandas index twice": pd.read_csv(io.StringIO(FRAME.to_csv())).to_csv(),
    "R write.csv": NAMED.to_csv(quoting=2),
    "R write.table": NAMED.to_csv(sep=" ", quoting=2, index_label=False),
    "named rows": NAMED.to_csv(index_label="sample"),
    "blank rows": CLEAN.replace("\n", "\n\n,,,,\n", 3) + "\n\n",
    "title": "My y, by sample,,,\nexported,2020,,,\n,,,,\n" + CLEAN,
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "case and spaces": CLEAN.replace(",y", ",Y ").replace(",", ", "),
}


def load(tmp_path, text, **options):
    (tmp_path / "data.csv").write_text(text, encoding="utf-8", newline="")
    return load_file(tmp_path / "data.csv", "y", **options)


@pytest.mark.parametrize("kind", SAVED)
def test_text_gives_the_clean_result(tmp_path, kind):
    data = load(tmp_path, SAVED[kind])
    assert data.names == list(FRAME)[:-1]
    assert_allclose(np.column_stack([data.X, data.y]), FRAME)
    assert bool(data.notes) == any(word in kind for word in ("index", "R write", "named"))


@pytest.mark.parametrize("name", ["a.csv.gz", "a.csv.bz2", "a.csv.xz", "a.csv.zip", "a.parquet", "a.npz", "a.svm"])
def test_other_formats(tmp_path, name):
    path, X, y = tmp_path / name, FRAME.to_numpy()[:, :4], FRAME["y"].to_numpy()
    writers = {
        ".parquet": NAMED.to_parquet,
        ".npz": lambda path: np.savez(path, X=X, y=y),
        ".svm": lambda path: dump_svmlight_file(X, y, str(path)),
    }
    writers.get(path.suffix, FRAME.to_csv)(path)
    data = load_file(path, "y")
    assert_allclose(np.column_stack([data.X @ np.eye(4), data.y]), FRAME)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title\na,b,y\n1.5,2,3\n4,5 kg,6\n", "column 'b', row 4 holds '5 kg'"),
        ("a,b,y\n1.5,2,3\n4,inf,6\n", "column 'b', row 3 holds 'inf'"),
        ("a;y\n1,234;2\n5,678;3\n", "--decimal"),
        ("a;y\n1.234;2\n5.678;3\n", "--decimal"),
        ("a;b;y\n1,5;2.5;2\n5,6;1.5;3\n", "column 'a', row 2 holds '1,5'"),
        (NAMED.rename(index={"s29": "Total"}).to_csv(), "row 31 looks like a summary"),
        ("a,y,y\n1,2,3\n4,5,6\n", "both named"),
        (CLEAN.replace(",y", ",yy"), "no column 'y'.*'yy'"),
        ("", "no header"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        load(tmp_path, text)


@pytest.mark.parametrize(
    ("first", "names"), [("0:7", ["x0", "x1", "x2", "x4"]), ("1:7", ["x1", "x2", "x4"]), ("2:7", ["x1", "x2", "x4"])]
)
def test_libsvm_features_keep_the_file_s_numbers(tmp_path, first, names):
    (tmp_path / "a.svm").write_text(f"1 {first} 3:30\n2 3:31 4:40\n")
    data = load_file(tmp_path / "a.svm")
    assert data.X.toarray()[:, data.names.index("x3")].tolist() == [30, 31]
    dropped = load_file(tmp_path / "a.svm", drop=["x3"])
    assert (dropped.names, sorted(dropped.X.data)) == (names, [7, 40])


def test_options_settle_what_is_ambiguous(tmp_path):
    for decimal, value in (",", 1.234), (".", 1234):
        assert load(tmp_path, "a;y\n1,234;2\n5,678;3\n", decimal=decimal).X[0, 0] == value
    text = FRAME.assign(year=range(1990, 2020)).to_csv(index=False)
    assert "'year' (counting the rows)" in load(tmp_path, text).notes[0]
    assert (len(load(tmp_path, text, keep=["year"]).names), len(load(tmp_path, text, drop=["year"]).names)) == (5, 4)
    (tmp_path / "old.csv.gz").write_bytes(gzip.compress(CLEAN.encode("cp1252")))
    with pytest.raises(ValueError, match="--encoding"):
        load_file(tmp_path / "old.csv.gz", "y")
    assert load_file(tmp_path / "old.csv.gz", "y", encoding="cp1252").names[3] == "é"


def test_compare_writes_the_selected_features_by_name(cli, tmp_path):
    FRAME.assign(y=2 * FRAME["=d"] + FRAME["a"]).to_csv(tmp_path / "data.csv")
    result = cli("compare", "data.csv", "--target", "Y", "--format", "csv", "--features-out", "best.csv")
    assert result.exit_code == 0
    assert {"ridge-cv", "mean", "hadamard-cv"} <= set(pd.read_csv(io.StringIO(result.stdout))["solver"])
    best = pd.read_csv(tmp_path / "best.csv")
    assert (best["feature"].tolist(), best["coefficient"].round(4).tolist()) == (["'=d", "a"], [2, 1])
    assert "must not be the data file" in cli("compare", "data.csv", "--features-out", "data.csv").stderr


@pytest.mark.parametrize("saved", SAVED)
def test_a_design_needs_no_target(tmp_path, saved):
    path = tmp_path / "data.csv"
    path.write_text(SAVED[saved], encoding="utf-8", newline="")
    assert_allclose(load_design(path), FRAME)
    assert_allclose(load_design(path, target="y", drop=["a"]), FRAME.iloc[:, 1:4])


def test_a_design_has_no_constant_column(tmp_path):
    X = np.insert(PROBLEM.X, 1, 7, axis=1)
    np.savez(tmp_path / "data.npz", X=X)
    dump_svmlight_file(X, PROBLEM.y, str(tmp_path / "data.svm"))
    pd.DataFrame(X).to_csv(tmp_path / "data.csv", index=False)
    assert_allclose(load_design(tmp_path / "data.npz"), PROBLEM.X)
    assert_allclose(load_design(tmp_path / "data.svm").toarray(), PROBLEM.X)
    assert_allclose(load_design(tmp_path / "data.csv"), PROBLEM.X)
    with pytest.raises(ValueError, match="no column that varies"):
        load_design(tmp_path / "data.npz", drop=["x0", "x2", "x3", "x4"])


def test_npy_is_mapped_whatever_its_size(tmp_path, monkeypatch):
    X, y = np.random.default_rng(0).integers(0, 3, (20, 5), dtype=np.int8), np.arange(20.0)
    np.save(tmp_path / "X.npy", X)
    np.save(tmp_path / "y.npy", y)
    assert_allclose(load_file(tmp_path / "X.npy", 2).X, X[:, [0, 1, 3, 4]])
    monkeypatch.setattr("sparsebench.problems.files.matrices.MAX_BYTES", 10)
    for target, columns, expected in (
        (tmp_path / "y.npy", range(5), y),
        (-1, range(4), X[:, 4]),
        ("0", range(1, 5), X[:, 0]),
    ):
        data = load_file(tmp_path / "X.npy", target)
        assert is_mapped(data.X)
        assert (data.X.dtype, data.names) == (np.int8, [f"x{j}" for j in columns])
        assert_allclose(data.X, X[:, columns])
        assert_allclose(data.y, expected)
    assert is_mapped(load_design(tmp_path / "X.npy"))
    with pytest.raises(ValueError, match="too large to copy"):
        load_file(tmp_path / "X.npy", 2)


@pytest.mark.parametrize(
    ("X", "target", "message"),
    [
        (np.eye(3), None, "--target must be"),
        (np.eye(3), 3, "from 0 to 2"),
        (np.eye(3), "absent.npy", "is not a file"),
        (np.ones(3), 0, "must be a matrix"),
        (np.ones((3, 1)), 0, "no feature column"),
        (np.eye(3, dtype=complex), 0, "real numbers"),
        (np.eye(3, dtype=object), 0, "not a whole .npy file of numbers"),
        (np.array([[1, 2, 3], [4, 5, np.nan]]), 0, "column 'x2', row 2"),
    ],
)
def test_a_bad_npy_is_refused(X, target, message, tmp_path):
    np.save(tmp_path / "X.npy", X)
    with pytest.raises(ValueError, match=message):
        load_file(tmp_path / "X.npy", target)


def test_a_study_notices_a_change_in_the_file_of_y(tmp_path):
    np.save(tmp_path / "X.npy", np.eye(3))
    digests = set()
    for value in (1.0, 2.0):
        np.save(tmp_path / "y.npy", np.full(3, value))
        data = Data.from_file({"path": "X.npy", "target": "y.npy"}, str(tmp_path))
        digests.add(data.digest)
        assert_allclose(data.load().y, value)
    assert len(digests) == 2
