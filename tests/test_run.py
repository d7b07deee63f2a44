"""Running a sweep: storing, resuming, processes, a cluster, and the page."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest
from markupsafe import escape
from typer.testing import CliRunner

from sparsebench.cli import app
from sparsebench.harness.store import finished_cells, read_table
from sparsebench.report.tables import export
from sparsebench.studies import all_studies
from sparsebench.studies.study import Claim

SOLVER = """
import os, time
from sklearn.linear_model import Ridge

class Mine(Ridge):
    def fit(self, X, y):
        with open("fits.log", "a") as log:
            print(y[0], os.getpid(), file=log)
        time.sleep(float(os.environ.get("PAUSE", 0)))
        return super().fit(X, y)
"""
STUDY = """
seeds = 4
[solvers]
"=1+1 <script>$\\\\frac_[red]|" = "mine:Mine(alpha=2)"
sklearn-lasso = "sklearn-lasso"
[[problems]]
n_samples = [30, 60]
n_features = 20
n_nonzero = 2
[[plots]]
kind = "scatter"
x = "seconds"
y = "test_mse"
pool = "n_samples"
"""
NAME = r"=1+1 <script>$\frac_[red]|"
COMMAND = [sys.executable, "-m", "sparsebench", "run", "study.toml"]
BROWSER = shutil.which("chromium") or shutil.which("google-chrome")


def prepare(folder):
    (folder / "mine.py").write_text(SOLVER)
    (folder / "study.toml").write_text(STUDY)
    return folder


def run(folder, *options):
    with chdir(folder):
        assert CliRunner().invoke(app, ["run", "study.toml", *options], catch_exceptions=False).exit_code == 0
    return read_table(folder / "results/latest/study.csv")


def fits(folder):
    log = folder / "fits.log"
    return [line.split() for line in log.read_text().splitlines()] if log.exists() else []


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    folder = prepare(tmp_path_factory.mktemp("serial"))
    return folder, run(folder)


def test_results_are_stored_with_their_format_and_environment(serial):
    folder, rows = serial
    assert (len(rows), set(rows["solver"]), set(rows["status"])) == (16, {NAME, "sklearn-lasso"}, {"ok"})
    manifest = json.loads((folder / "results/latest/run.json").read_text())
    environment = manifest["studies"]["study"]["environment"]
    assert (manifest["format"], environment["threads"], "numba" in environment["versions"]) == (1, 1, True)
    assert {path.suffix for path in (folder / "results/latest/figures").iterdir()} == {".png", ".pdf"}
    assert "'=1+1" in (folder / "results/latest/study.csv").read_text()


def test_a_killed_run_resumes_and_changed_code_is_measured_again(tmp_path, serial, no_page):
    process = subprocess.Popen(COMMAND, cwd=prepare(tmp_path), env=os.environ | {"PAUSE": "0.26"})
    wait_for(lambda: len(fits(tmp_path)) >= 4)
    process.kill()
    process.wait()
    before = [cell for cell, _ in fits(tmp_path)]
    rows = run(tmp_path)
    assert {cell for cell, _ in fits(tmp_path)[len(before) :]}.isdisjoint(before[:-1])
    pd.testing.assert_series_equal(rows["test_mse"], serial[1]["test_mse"])
    (tmp_path / "mine.py").write_text(SOLVER.replace("fit(X, y)", "fit(X, 0 * y)"))
    assert run(tmp_path).query("solver == @NAME")["squared_error"].eq(2).all()


def test_local_jobs_give_the_serial_errors(tmp_path, serial, no_page):
    pd.testing.assert_series_equal(run(prepare(tmp_path), "--jobs", "2")["test_mse"], serial[1]["test_mse"])


def test_a_cluster_gives_the_serial_errors_though_a_worker_is_killed(tmp_path, serial, no_page):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", processes=True, dashboard_address="127.0.0.1:0"
    ) as cluster:
        address, environment = cluster.scheduler_address, os.environ | {"PAUSE": "0.3"}
        worker = [
            sys.executable,
            "-m",
            "dask",
            "worker",
            address,
            "--host=127.0.0.1",
            "--nthreads=1",
            "--no-nanny",
            "--no-dashboard",
            "--dashboard-address=127.0.0.1:0",
        ]
        workers = [subprocess.Popen(worker, cwd=prepare(tmp_path), env=environment) for _ in range(2)]

        def kill_one_at_work():
            wait_for(lambda: len({pid for _, pid in fits(tmp_path)}) == 2)
            workers[0].send_signal(signal.SIGKILL)

        try:
            with ThreadPoolExecutor(1) as pool:
                killing = pool.submit(kill_one_at_work)
                rows = run(tmp_path, "--scheduler", address)
                killing.result()
        finally:
            for process in workers:
                process.kill()
                process.wait()
    pd.testing.assert_series_equal(rows["test_mse"], serial[1]["test_mse"])


def test_changed_data_is_measured_again(cli, tmp_path, no_page):
    (tmp_path / "study.toml").write_text('solvers = ["mean"]\nseeds = 1\n[[files]]\npath = "d.csv"\ntarget = "y"')
    errors = []
    for unit in (1, 10):
        pd.DataFrame({"x": [3, 1, 4, 1, 5, 9], "y": [unit * v for v in (2, 7, 1, 8, 2, 8)]}).to_csv("d.csv")
        assert cli("run", "study.toml").exit_code == 0
        errors.append(read_table(tmp_path / "results/latest/study.csv")["test_mse"].mean())
    assert errors[1] == pytest.approx(100 * errors[0], rel=1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("solver = []", "Did you mean 'solvers'"),
        ("[problems]\nn_sample = 5", "Did you mean 'n_samples'"),
        ("[problems]\nn_samples = 5", "needs n_features, n_nonzero"),
        ("[problems]\nn_samples = 5\nn_features = [9, 2]\nn_nonzero = 3", "cannot exceed"),
        ("seeds = 1000000000\n[problems]\nn_samples = 5\nn_features = 9\nn_nonzero = 3", "from 1 to 100,000"),
        ("seeds = ", "study.toml: Invalid value"),
    ],
)
def test_a_bad_study_is_refused_before_any_work(cli, tmp_path, text, message):
    (tmp_path / "study.toml").write_text(text)
    result = cli("run", "study.toml")
    assert (result.exit_code, message in result.stderr, (tmp_path / "results").exists()) == (2, True, False)


def test_a_second_run_on_a_folder_is_turned_away(cli, tmp_path):
    with finished_cells(tmp_path / "out"):
        assert "Another run is using" in cli("run", "--out", "out").stderr


def test_a_newer_format_is_refused(cli, tmp_path):
    (tmp_path / "run.json").write_text('{"format": 2, "studies": {}}')
    assert "has format 2" in cli("report", ".").stderr


def test_stored_results_of_format_1_open(cli, tmp_path):
    shutil.copytree(Path(__file__).parent / "data/format-1", tmp_path / "old")
    assert cli("report", "old").exit_code == 0
    page = (tmp_path / "old/report.html").read_text()
    assert ("9 hold" in page, page.count("<img"), "hadamard-constant" in page) == (True, 4, True)
    claims = read_table(tmp_path / "old/claims.csv")
    assert all(escape(statement) in page for statement in claims["statement"])


def test_names_stay_text_in_every_format():
    table = pd.DataFrame({"solver": [NAME], "seconds": [1.0]})
    assert r"=1+1 \<script\>\$\\frac\_\[red\]\|" in export(table, "markdown")
    assert r"\$\textbackslash{}frac\_" in export(table, "latex")
    assert json.loads(export(table, "json"))[0]["solver"] == NAME


def test_verdicts_come_from_the_measurement():
    verdicts = [
        Claim("", "", value, 0, 1, refutes).verdict
        for value, refutes in [(0.5, False), (0.5, True), (2, True), (float("nan"), False)]
    ]
    assert verdicts == ["holds", "refuted", "fails", "fails"]


@pytest.mark.parametrize("full", [False, True])
def test_every_study_lists_distinct_cells(full):
    for study in all_studies().values():
        cells = study.cells(full)
        assert len({cell.key(1) for cell in cells}) == len(cells) > 0


@pytest.mark.skipif(not BROWSER, reason="no Chromium on the PATH")
def test_the_page_works_offline_in_a_browser(serial, tmp_path):
    page = (serial[0] / "results/latest/report.html").read_text()
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    probe = """<script>addEventListener("load", () => {
      const header = [...document.querySelectorAll("th")].find(cell => cell.textContent == "squared error");
      header.click(); header.click();
      const cells = [...header.closest("table").tBodies[0].rows].map(row => row.cells[header.cellIndex]);
      document.title = JSON.stringify([cells.map(cell => parseFloat(cell.textContent)), document.scripts.length,
        [...document.images].every(image => image.naturalWidth), document.documentElement.scrollWidth <= innerWidth]);
    })</script>"""
    (tmp_path / "page.html").write_text(page + probe)
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-background-networking",
        "--disable-component-update",
        "--window-size=500,800",
    ]
    flags += [
        f"--user-data-dir={tmp_path / 'profile'}",
        *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
    ]
    dom = subprocess.check_output(
        [BROWSER, *flags, "--dump-dom", (tmp_path / "page.html").as_uri()], text=True, timeout=100
    )
    errors, scripts, images_drawn, fits_window = json.loads(re.search("<title>(.*)</title>", dom)[1])
    assert errors == sorted(errors, reverse=True)
    assert (len(errors), scripts, images_drawn, fits_window) == (2, 2, True, True)
    assert "is the most accurate" in dom
