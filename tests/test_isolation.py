"""Solvers that crash, hang, print, compile or leave processes behind, and code that changes between runs."""

import compileall
import io
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import psutil
import pytest
from sklearn.linear_model import Ridge
from test_run import wait_for

from sparsebench import compare, make_problem
from sparsebench.harness import isolation, sources
from sparsebench.harness.cells import cell, run_cells
from sparsebench.harness.solvers import Solver
from sparsebench.harness.store import finished_cells, read_table
from sparsebench.harness.tasks import problem_task
from sparsebench.studies.files import read_study
from sparsebench.studies.runner import Options, measure_study
from sparsebench.studies.study import Study

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")

SOLVERS = """
import ctypes, os, subprocess, sys, time
import numpy as np

print("imported")

class Zero:
    def fit(self, X, y):
        self.coef_ = np.zeros(X.shape[1])
        self.act(X)
    def act(self, X): pass
    def predict(self, X): return X @ self.coef_

class Loud(Zero):
    def act(self, X):
        ctypes.CDLL(None).puts(b"from C")
        subprocess.run(["echo", "from a subprocess"])
        self.coef_[0] = 1

class Segfault(Zero):
    def act(self, X): ctypes.string_at(0)

class ExitsWhenMade(Zero):
    def __init__(self): os._exit(0)

class SlowOnce(Zero):
    calls = 0
    def act(self, X):
        SlowOnce.calls += 1
        time.sleep(1.2 * (SlowOnce.calls == 1))

class HangsOnTheWarmUp(Zero):
    def act(self, X): time.sleep(600 * (X.shape[1] != 10))

class Hangs(Zero):
    def act(self, X): time.sleep(600 * (X.shape[1] == 10))

class CompilesLate(Zero):
    calls = 0
    def act(self, X):
        from numba.core.compiler_lock import global_compiler_lock
        CompilesLate.calls += 1
        if CompilesLate.calls == 2:
            with global_compiler_lock:
                time.sleep(1.2)

class Stuck(Zero):
    def act(self, X):
        daemon = subprocess.run("sleep 600 > /dev/null & echo $!", shell=True, stdout=-1, start_new_session=True)
        with open("pids", "w") as file:
            print(os.getpid(), int(daemon.stdout), file=file)
        ctypes.PyDLL(None).sleep(600)  # holds the GIL
"""
PROBLEMS = "[[problems]]\nn_samples = 30\nn_features = 10\nn_nonzero = 2\n"
COMMAND = [sys.executable, "-m", "sparsebench"]
CRASHED = "failed: its process crashed"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "odd.py").write_text(SOLVERS)
    return tmp_path


def write_study(*solvers, seeds=1):
    Path("s.toml").write_text(f"solvers = {list(solvers)}\nseeds = {seeds}\n{PROBLEMS}")


def measure(study=None, **options):
    with finished_cells(Path("out")) as finished:
        return measure_study("s", study or read_study(Path("s.toml")), Path("out"), finished, Options(**options)).rows


def stuck_processes():
    wait_for(lambda: Path("pids").exists() and Path("pids").read_text().endswith("\n"))
    return [psutil.Process(int(pid)) for pid in Path("pids").read_text().split()]


def ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_crashes_are_statuses_and_prints_stay_out_of_the_table(folder):
    frame = pd.DataFrame(make_problem(30, 3, 2).X, columns=list("abc"))
    frame.assign(y=frame["a"]).to_csv("d.csv", index=False)
    options = "compare d.csv --target y --folds 2 --format csv --features-out f.csv --solvers"
    done = subprocess.run([*COMMAND, *options.split(), "odd:ExitsWhenMade,odd:Loud,mean"], capture_output=True)
    table = pd.read_csv(io.BytesIO(done.stdout))
    assert (done.returncode, table["status"].tolist()) == (0, [CRASHED, "ok", "ok"])
    assert all(words in done.stderr for words in (b"imported", b"from C", b"from a subprocess"))
    assert read_table(folder / "f.csv")["feature"].tolist() == ["a"]


def test_prints_from_this_process_stay_out_of_standard_output(capfd):
    class Loud:
        def fit(self, X, y):
            os.write(1, b"below Python")

        def predict(self, X):
            return X[:, 0]

    compare(make_problem(30, 4, 2), solvers=[Loud()])
    printed = capfd.readouterr()
    assert (printed.out, "below Python" in printed.err) == ("", True)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_the_command(folder, how):
    write_study("odd:Stuck")
    jobs = ["--jobs", "2"] if how == signal.SIGINT else []
    command = subprocess.Popen(
        [*COMMAND, "run", "s.toml", *jobs],
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's background jobs ignore it
    )
    try:
        started = stuck_processes() + psutil.Process(command.pid).children(recursive=True)
        os.killpg(command.pid, how)
        assert command.wait(60) != 0
    finally:
        command.kill()
    wait_for(lambda: all(map(ended, started)))


def test_a_time_limit_stops_hangs_and_survives_crashes_but_spares_warming_up_and_compiling(folder, monkeypatch):
    monkeypatch.setattr(isolation, "WARM_UP_SECONDS", 2)
    statuses = {"SlowOnce": "ok", "CompilesLate": "ok", "Hangs": "timed out: over 1 s", "HangsOnTheWarmUp": "ok"}
    solvers = [*(Solver(name, f"odd:{name}") for name in statuses), Ridge(), Solver("Segfault", "odd:Segfault")]
    table = compare(make_problem(30, 10, 2), solvers=solvers, timeout=1)
    assert table["status"].tolist() == [*statuses.values(), "ok", CRASHED]


class Ours(Solver):
    """Is trusted as one of ours is, and is killed as if for memory."""

    ours = True

    def make(self):
        os.kill(os.getpid(), signal.SIGKILL)


def with_a_crash_of_ours():
    solvers = [Ours("ours", "", "named"), *isolation.resolve_solvers("mean")]
    return isolation.measure_all(solvers, problem_task(make_problem(30, 10, 2)))


def dying(dies):
    return os._exit(1) if dies else [{"value": 1}]


def test_under_jobs_any_solver_may_crash_and_a_cell_that_keeps_dying_is_reported(folder):
    dies, survives = cell(dying, dies=True), cell(with_a_crash_of_ours)
    with pytest.raises(ChildProcessError, match="1 of 2 cells"):
        measure(Study("", lambda full: [dies, survives]), jobs=2)
    with finished_cells(folder / "out") as finished:
        assert finished.get(dies.key(1)) is None
        assert [row["status"] for row in finished.get(survives.key(1))] == [CRASHED, "ok"]


EDITED = """
import numpy as np
from early import EARLY

class Edited:
    def fit(self, X, y):
        from late import LATE
        self.n_iter_ = 10 * EARLY + LATE
    def predict(self, X): return X[:, 0]
"""


def edit(name, digit):
    """Keep the size and the time, by which Python would recognise its cached bytecode."""
    Path(f"{name}.py").write_text(f"{name.upper()} = {digit}\n")
    os.utime(f"{name}.py", (1e9, 1e9))


@pytest.fixture
def edited(folder):
    (folder / "edited.py").write_text(EDITED)
    write_study("edited:Edited")
    edit("early", 1)
    edit("late", 1)
    assert compileall.compile_dir(".", quiet=1)


def test_an_edit_is_measured_again_between_runs_and_refused_during_one(edited):
    assert measure()["n_iter"].tolist() == [11]
    edit("late", 2)  # which is imported in fit
    study = read_study(Path("s.toml"))
    rows = measure(study)
    assert (rows["n_iter"].tolist(), sources.USER_CODE in rows) == ([12], False)

    isolation.SolverProcess.stop()  # as after a crash
    edit("early", 2)
    with pytest.raises(ValueError, match=r"other code.*: early\."):
        measure(study, fresh=True)


def test_a_worker_with_other_libraries_is_refused(monkeypatch):
    monkeypatch.setitem(sources.own_code(), "numpy", "1.0")
    with pytest.raises(ValueError, match=r"other code.*: numpy\."):
        list(run_cells({"key": cell(dying, dies=False)}, threads=1, jobs=2))


@pytest.fixture
def cluster():
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **local) as cluster:
        yield cluster


def test_a_dask_worker_runs_edited_code_and_survives_a_crash(edited, cluster):
    assert measure(scheduler=cluster.scheduler_address)["n_iter"].tolist() == [11]
    edit("early", 2)
    write_study("edited:Edited", "odd:Segfault")
    rows = measure(scheduler=cluster.scheduler_address)
    assert (rows.loc[0, "n_iter"], rows["status"].tolist()) == (21, ["ok", CRASHED])


def test_a_cluster_stops_the_solvers_of_a_killed_command(folder, cluster):
    write_study("odd:Stuck")
    command = subprocess.Popen([*COMMAND, "run", "s.toml", "--scheduler", cluster.scheduler_address])
    try:
        started = stuck_processes()
    finally:
        command.kill()
        command.wait()
    wait_for(lambda: all(map(ended, started)))
    assert cluster.scheduler.workers


def sleeping():
    Path("began").touch()
    time.sleep(600)


def test_a_cluster_that_loses_its_last_worker_is_reported(folder, cluster, monkeypatch, capsys):
    monkeypatch.setattr("sparsebench.harness.cluster.PATIENCE", 0.2)

    def run():
        return list(run_cells({"key": cell(sleeping)}, threads=1, scheduler=cluster.scheduler_address))

    with ThreadPoolExecutor() as pool:
        running = pool.submit(run)
        wait_for(Path("began").exists)
        cluster.sync(cluster.workers[0].close, executor_wait=False)
        with pytest.raises(OSError, match="No live Dask worker"):
            running.result(60)
    with pytest.raises(OSError, match="No live Dask worker"):
        run()
    assert capsys.readouterr().err.count("Waiting up to") == 2
