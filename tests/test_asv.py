"""This project's asv suite, its plugin, and the history that it stores."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from asv import runner
from asv.machine import Machine, MachineCollection

from sparsebench import SOLVERS
from sparsebench.gate import plugin
from sparsebench.harness.asv_results import read_results
from sparsebench.report.history import read_history

ROOT = Path(__file__).parents[1]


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


def test_history_does_not_join_versions_of_a_benchmark(tmp_path):
    (tmp_path / "mine").mkdir()
    for date, version in enumerate("1122"):
        run = {"version": 2, "env_name": "env", "commit_hash": str(date) * 40, "date": date}
        run["result_columns"] = ["result", "params", "version"]
        run["results"] = {"gate.Solver_TopK.time_fit": [[float(version)], [["'wide'"]], version]}
        (tmp_path / "mine" / f"{date}.json").write_text(json.dumps(run))
    history = read_history(tmp_path)
    assert set(history["solver"]) == {"TopK"}
    assert history.groupby("design")["seconds"].agg(list).tolist() == [[1, 1], [2, 2]]


def test_asv_run_neither_asks_nor_needs_fork(monkeypatch, tmp_path):
    monkeypatch.setattr(MachineCollection, "get_machine_file_path", lambda: str(tmp_path / "machine.json"))
    monkeypatch.setattr(Machine, "load", Machine.load)  # so that both are restored
    monkeypatch.setattr(runner, "get_spawner", runner.get_spawner)
    monkeypatch.delattr(os, "fork", raising=False)
    plugin.setup()
    assert type(runner.get_spawner(None, "benchmarks", launch_method="forkserver")) is runner.Spawner
    assert Machine.load(interactive=True).machine == Machine.get_unique_machine_name()

    (tmp_path / "machine.json").unlink()
    Machine.load(force_interactive=False, machine="mine")  # `asv machine --machine mine`
    assert Machine.load(interactive=True).machine == "mine"


def test_the_benchmarks_need_only_what_asv_installs():
    """asv installs the project without its dependencies. joblib brings cloudpickle."""
    installed = {*json.loads((ROOT / "asv.conf.json").read_text())["matrix"]["req"], "cloudpickle"}
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    names = {re.match(r"[\w-]+", requirement)[0] for requirement in declared} - installed
    absent = [name.replace("-", "_") for name in names]
    code = (
        f"import sys; sys.modules.update(dict.fromkeys({absent})); "
        "import sparsebench.tracking; from sparsebench import make_problem, time_to_target"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
