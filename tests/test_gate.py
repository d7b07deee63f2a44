"""Judging, on result files that asv wrote for real commits."""

import ast
import math
import shutil
from pathlib import Path

import pytest

from sparsebench import SOLVERS
from sparsebench.gate.judge import THRESHOLDS, exit_status, judge, read_thresholds
from sparsebench.harness.asv_results import read_results

ROOT = Path(__file__).parents[1]
TIME, ERROR, STEPS, MEMORY = (
    f"gate.Solver_lasso.{m}" for m in ("time_fit", "track_squared_error", "track_n_iter", "track_peak_bytes")
)


def recorded(name):
    rows = read_results(ROOT / "tests/data/gate" / name)
    return dict(zip(rows["benchmark"], rows["fastest"], strict=True))


def outcome(base, head, at_head=None):
    table = judge(base, head, head if at_head is None else at_head, THRESHOLDS)
    return exit_status(table), *table.loc[0, ["verdict", "benchmark"]]


def test_recorded_faults_are_caught():
    base = recorded("base")
    assert outcome(base, base)[:2] == (0, "ok")
    assert outcome(base, recorded("error")) == (1, "regression", ERROR)
    assert outcome(base, recorded("nan")) == (1, "failed", ERROR)
    assert outcome(base, recorded("exception"))[:2] == (1, "failed")


@pytest.mark.parametrize(
    ("name", "passes", "fails"), [(TIME, 1.2, 1.5), (ERROR, 1.05, 1.2), (STEPS, 1.05, 1.2), (MEMORY, 1.15, 1.3)]
)
def test_each_measure_has_its_own_threshold(name, passes, fails):
    base = recorded("base")
    assert outcome(base, base | {name: passes * base[name]})[0] == 0
    assert outcome(base, base | {name: fails * base[name]}) == (1, "regression", name)
    assert outcome(base, base | {name: base[name] / 2})[0] == 0


def test_missing_and_new_benchmarks():
    base, new = recorded("base"), "gate.Other.time_fit"
    assert outcome(base, base, set(base) - {STEPS}) == (1, "vanished", STEPS)
    assert outcome(base | {TIME: math.nan}, base) == (2, "no baseline", TIME)
    assert outcome(base, base | {new: math.nan}) == (1, "failed", new)
    assert outcome({}, {new: 1.0}) == (2, "new", new)
    table = judge(base, base, [*base, new], THRESHOLDS)
    assert (exit_status(table), table["verdict"].iloc[-1]) == (0, "new")


def test_a_change_in_next_to_nothing_is_no_alarm():
    assert outcome({ERROR: 0.0}, {ERROR: 1e-17})[0] == 0


def test_thresholds_come_from_pyproject(tmp_path):
    path = tmp_path / "pyproject.toml"
    path.write_text("[tool.sparsebench.gate]\ntime = 2")
    assert read_thresholds(path) == THRESHOLDS | {"time": 2}
    path.write_text("[tool.sparsebench.gate]\ntiem = 2")
    with pytest.raises(ValueError, match="Did you mean 'time'"):
        read_thresholds(path)


def test_outside_a_repository_nothing_can_be_measured(cli):
    assert cli("check", "main").exit_code == 2


def test_the_asv_grid_has_the_headline_solvers():
    names = {
        node.value
        for node in ast.walk(ast.parse((ROOT / "benchmarks/grid.py").read_text()))
        if isinstance(node, ast.Constant)
    }
    assert names & set(SOLVERS) == {name for name, solver in SOLVERS.items() if solver.headline and not solver.oracle}


def test_the_report_draws_the_stored_history(cli, tmp_path):
    shutil.copytree(ROOT / "results/asv", tmp_path / "results/asv")
    assert cli("report").exit_code == 0
    assert (tmp_path / "results/latest/report.html").read_text().count("<img") == 2
    assert read_results(tmp_path / "results/asv")["commit"].nunique() >= 5
