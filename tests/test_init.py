"""`sparsebench init` and `sparsebench check`, on real commits of a user's package.

Building asv's environments needs an index, so a checkout on this interpreter's path stands in for each.
"""

import io
import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from zipfile import ZipFile

import pandas as pd
import pytest

from sparsebench.gate import check, distribution
from sparsebench.gate.init import workflow
from sparsebench.gate.installation import Installation, install

ROOT = Path(__file__).parents[1]
SOLVER = """
import os, time
import numpy as np

class TopK:
    def __init__(self, k=10):
        self.k = k

    def fit(self, X, y):
        os.write(1, b"fitting\\n")
        keep = np.argsort(-abs(y @ X))[: self.k]
        self.coef_ = np.zeros(X.shape[1])
        self.coef_[keep] = np.linalg.lstsq(X[:, keep], y)[0]
        X *= 2  # it spoils its input
        # a fault goes here
        return self

    def predict(self, X):
        return X @ self.coef_
"""


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", *identity, *arguments], check=True, capture_output=True, text=True).stdout.strip()


def commit(**files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    git("add", "--all")
    git("commit", "--allow-empty", "--message", "change")
    return git("rev-parse", "HEAD")


def checkout(root, configuration, commit, side, scratch):
    git("clone", str(root), str(scratch / side))
    git("-C", str(scratch / side), "checkout", commit)
    path = os.pathsep.join([str(scratch / side / "src"), str(ROOT)])
    return Installation(sys.executable, {"PYTHONPATH": path, "OMP_NUM_THREADS": "1"}, str(scratch / side))


@pytest.fixture
def package(cli, monkeypatch):
    monkeypatch.setattr(check, "install", checkout)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.delitem(sys.modules, "topk", raising=False)
    git("init", "--initial-branch", "trunk")
    commit(**{"pyproject.toml": '[project]\nname = "top-k"\nversion = "1"', "src/topk.py": SOLVER})


def verdicts(result):
    table = pd.read_csv(io.StringIO(result.stdout))
    return dict(zip(table["benchmark"].str.removeprefix("gate."), table["verdict"], strict=True))


def test_the_commit_that_adds_the_files_can_be_checked(cli, package):
    assert cli("init", "topk:TopK(k=12)").exit_code == 0
    assert "{'k': 12}" in Path("benchmarks/gate.py").read_text()
    assert json.loads(Path("asv.conf.json").read_text())["project"] == "top-k"
    assert "commit what it writes" in cli("check", "HEAD").stderr
    commit()
    result = cli("check", "HEAD~1", "--bench", "(error|n_iter).*(tall|sparse)", "--format", "csv")
    assert result.exit_code == 0
    expected = [f"Solver_TopK.track_{measure}_error('tall')" for measure in ("squared", "test")]
    expected += [
        f"SklearnLasso.track_{measure}('{problem}')"
        for measure in ("squared_error", "test_error", "n_iter")
        for problem in ("tall", "sparse")
    ]
    assert verdicts(result) == dict.fromkeys(expected, "ok")


def test_a_worse_fit_a_crash_and_a_hang_each_get_their_verdict(cli, package):
    cli("init", "topk:TopK")
    suite = Path("benchmarks/gate.py").read_text()
    commit(**{"benchmarks/gate.py": suite + "\nclass Hasty(Solver_TopK):\n    timeout = 2\n"})
    faults = """
        if X.shape[1] == 3000: os._exit(9)
        if X.shape[1] == 1000: time.sleep(60)
        self.coef_ *= 0.5"""
    commit(**{"src/topk.py": SOLVER.replace("# a fault goes here", faults)})
    selection = "TopK.track_squared_error.*(wide|tall)|Hasty.time_fit.*correlated"
    result = cli("check", "HEAD~1", "--bench", selection, "--format", "csv")
    assert result.exit_code == 1
    assert verdicts(result) == {
        "Hasty.time_fit('correlated')": "failed",
        "Solver_TopK.track_squared_error('wide')": "failed",
        "Solver_TopK.track_squared_error('tall')": "regression",
    }
    assert "status 9" in result.stderr
    assert "over 2 s" in result.stderr


def test_nothing_is_overwritten(cli, package):
    own = {".github/workflows/sparsebench.yml": "mine", "benchmarks/gate.py": "raise SystemExit"}
    commit(**own)
    assert cli("init", "topk:TopK").exit_code == 0
    assert json.loads(Path("asv.conf.json").read_text())["benchmark_dir"] == "benchmarks/tracked"
    assert {name: Path(name).read_text() for name in own} == own
    commit()
    assert cli("init", "topk:TopK(k=1)").exit_code == 2
    assert git("status", "--porcelain") == ""


@pytest.mark.parametrize("solver", ["TopK", "topk:Topk", "absent:TopK", "topk:TopK(j=1)", "pathlib:Path"])
def test_a_wrong_solver_is_refused_before_anything_is_written(cli, package, solver):
    assert cli("init", solver).exit_code == 2
    assert git("status", "--porcelain") == ""


def test_check_says_to_run_init(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    for prepare in (lambda: None, lambda: git("init"), commit, commit):
        prepare()
        result = cli("check", "HEAD~1")
        assert result.exit_code == 2
        assert "sparsebench init" in result.stderr
        assert "fatal" not in result.stderr


def test_a_commit_that_cannot_be_installed_is_no_regression(cli, package, monkeypatch):
    cli("init", "topk:TopK")
    commit()
    commit()

    def break_head(root, configuration, commit, side, scratch):
        if side == "base":
            return checkout(root, configuration, commit, side, scratch)
        return install(root, configuration | {"environment_type": "unknown"}, commit, side, scratch)

    monkeypatch.setattr(check, "install", break_head)
    result = cli("check", "HEAD~1")
    assert (result.exit_code, "could not build and install HEAD" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("origin", "address"),
    [
        ({"url": "file:///wheels/sparsebench.whl", "archive_info": {}}, None),
        ({"url": "https://example.org/s.whl", "archive_info": {}}, "https://example.org/s.whl"),
        (
            {"url": "https://me:secret@example.org/s.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            "git+https://example.org/s.git@abc",
        ),
    ],
)
def test_the_workflow_installs_from_where_sparsebench_came(monkeypatch, origin, address):
    monkeypatch.setattr(distribution, "distribution", lambda _: SimpleNamespace(read_text=lambda _: json.dumps(origin)))
    assert distribution.public_address() == address


def test_the_packed_wheel_installs(tmp_path):
    wheel = tmp_path / distribution.wheel_name()
    distribution.pack_wheel(wheel)
    assert "sparsebench/gate/templates/gate.py.jinja" in ZipFile(wheel).namelist()
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-index",
        "--no-deps",
        "--no-compile",
        "--target",
        tmp_path / "t",
    ]
    subprocess.run([*pip, wheel], check=True, capture_output=True)
    assert (tmp_path / "t/sparsebench/tracking.py").read_bytes() == (ROOT / "sparsebench/tracking.py").read_bytes()


def test_the_workflow_compares_with_the_first_parent_or_a_moved_baseline(package, tmp_path):
    text = workflow(".", "3.12")
    assert (ROOT / ".github/workflows/sparsebench.yml").read_text() == text
    step = 'sparsebench() { git rev-parse "${@: -1}"; }\n' + text.partition("run: |\n")[2]

    def base_of_merge(branch):
        git("checkout", "trunk")
        first_parent = commit()
        git("merge", "--no-ff", "--message", "merge", branch)
        variables = os.environ | {"GITHUB_STEP_SUMMARY": os.devnull}
        return first_parent, subprocess.check_output(["bash", "-ec", step], env=variables, text=True).strip()

    commit(**{".ci/baseline": git("rev-parse", "HEAD")})
    git("checkout", "-b", "plain")
    commit(a="1")
    first_parent, base = base_of_merge("plain")
    assert base == first_parent
    git("checkout", "-b", "accepted")
    accepted = commit(a="2")
    commit(**{".ci/baseline": f"{accepted}\n"})
    assert base_of_merge("accepted")[1] == accepted
