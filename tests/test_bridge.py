"""glmnet and adelie, through their own interpreters."""

import os
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import PredefinedSplit

from sparsebench import SOLVERS, ElasticNet, ElasticNetCV, Lasso, compare, lasso_path, make_problem
from sparsebench.harness.bridge.installs import ADELIE, ADELIE_VARIABLE, GLMNET, bridged_versions
from sparsebench.harness.bridge.regressors import GlmnetElasticNet
from sparsebench.harness.bridge.server import server_for
from sparsebench.harness.environment import library_versions
from sparsebench.harness.generalised_peers import peer_path
from sparsebench.harness.timing import timed

PROBLEM = make_problem(60, 90, 4, random_state=1)
X, Y = PROBLEM.X * (np.abs(PROBLEM.X) > 0.5) * np.linspace(0.5, 2, 90), PROBLEM.y + 3


def require(install):
    try:
        server_for(install, 1)
    except ModuleNotFoundError as error:
        required = install.name in os.environ.get("SPARSEBENCH_REQUIRED_PEERS", "").split(",")
        (pytest.fail if required else pytest.skip)(str(error))
    return install


@pytest.fixture(params=[GLMNET, ADELIE], ids=lambda install: install.name)
def install(request):
    return require(request.param)


def lasso(install, **parameters):
    return SOLVERS[f"{install.name}-lasso"].make(**{"alpha": 0.05, "tol": 1e-10} | parameters)


@pytest.mark.parametrize("form", [np.ascontiguousarray, np.asfortranarray, np.float32, sparse.csr_array])
def test_the_lasso_is_ours_at_the_same_alpha(install, form):
    theirs, ours = lasso(install).fit(form(X), Y), Lasso(alpha=0.05, tol=1e-12).fit(X, Y)
    assert np.count_nonzero(ours.coef_) > 10
    np.testing.assert_allclose(theirs.coef_, ours.coef_, atol=1e-5)
    np.testing.assert_allclose(theirs.predict(form(X)), ours.predict(X), atol=1e-5)


def test_the_path_is_ours(install):
    alphas = np.geomspace(10, 0.02, 12)
    theirs = lasso(install, fit_intercept=False).fit_path(X, Y, alphas).coef_path_
    np.testing.assert_allclose(theirs, lasso_path(X, Y, alphas=alphas, tol=1e-12)[1], atol=1e-5)


@pytest.mark.parametrize("l1_ratio", [1, 0.4, 0])
@pytest.mark.parametrize("positive", [False, True])
def test_glmnets_elastic_net_with_factors_is_ours(l1_ratio, positive):
    require(GLMNET)
    penalty = {"l1_ratio": l1_ratio, "penalty_factor": np.arange(90) % 20 / 4, "positive": positive}
    theirs = GlmnetElasticNet(**penalty, tol=1e-10).fit_path(X, Y, np.array([1, 0.3, 0.1]))
    ours = ElasticNet(0.1, **penalty, tol=1e-12).fit(X, Y)
    assert np.count_nonzero(ours.coef_) > 10
    np.testing.assert_allclose([*theirs.coef_, theirs.intercept_], [*ours.coef_, ours.intercept_], atol=1e-5)


def test_glmnet_tunes_as_we_do_on_the_same_alphas_and_folds():
    require(GLMNET)
    alphas, folds = np.geomspace(2, 0.01, 8), np.arange(60) % 3
    theirs = GlmnetElasticNet(0.5, tol=1e-10).tune(X, Y, alphas, folds)
    ours = ElasticNetCV(alphas=alphas, cv=PredefinedSplit(folds), tol=1e-12).fit(X, Y)
    assert alphas[-1] < ours.alpha_ == pytest.approx(theirs.alpha_)
    np.testing.assert_allclose(theirs.coef_, ours.coef_, atol=1e-5)


@pytest.mark.parametrize(("columns", "alpha"), [(1, 1e-3), (90, 100)])
def test_one_column_and_an_empty_model(install, columns, alpha):
    theirs, ours = (model.fit(X[:, :columns], Y) for model in (lasso(install, alpha=alpha), Lasso(alpha=alpha)))
    np.testing.assert_allclose([*theirs.coef_, theirs.intercept_], [*ours.coef_, ours.intercept_], atol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_matrix])
def test_a_tuned_fit_is_our_lasso_at_its_alpha(install, form):
    scaled = X / X.std(axis=0)
    theirs = SOLVERS[f"{install.name}-cv"].make().fit(form(scaled), Y)
    ours = Lasso(alpha=theirs.alpha_, tol=1e-10).fit(scaled, Y)
    assert ours.coef_[PROBLEM.support].all()
    np.testing.assert_allclose(theirs.coef_, ours.coef_, atol=5e-3)


def test_the_relaxed_lasso_shrinks_less():
    require(GLMNET)
    table = compare(make_problem(100, 60, 4, amplitude=3), solvers=["glmnet-relaxed", "glmnet-cv"])
    assert table.loc[0, "squared_error"] < table.loc[1, "squared_error"] / 2


def test_adelie_searches_below_its_default_range():
    require(ADELIE)
    assert compare(make_problem(100, 20, 4, noise=0.01), solvers="adelie-cv").loc[0, "squared_error"] < 1e-3


def test_the_harness_takes_the_time_from_inside(install):
    timing = timed(lambda: lasso(install).fit(X, Y), 1)
    assert timing.seconds == timing.result.seconds_ > 0


def test_the_stored_version_is_that_which_runs(install):
    assert server_for(install, 1).ask("version", {})["version"] in library_versions()[install.name].split(", ")


def test_an_error_or_a_crash_spoils_no_later_fit(install):
    expected = lasso(install).fit(X, Y).coef_
    with pytest.raises(RuntimeError):
        lasso(install).fit_path(X, Y[:-1], np.array([0.1]))
    server = server_for(install, 1)
    server.process.kill()
    with pytest.raises(ChildProcessError, match="its process ended"):
        server.ask("version", {})
    np.testing.assert_array_equal(lasso(install).fit(X, Y).coef_, expected)


def test_running_out_of_iterations_is_told(install):
    rng = np.random.default_rng(0)
    twins = rng.normal(size=(10, 1)) + 1e-4 * rng.normal(size=(10, 2))
    y = twins @ [1e4, 1 - 1e4]
    with pytest.warns(ConvergenceWarning):
        model = lasso(install).fit_path(twins, y, np.array([0.1, 1e-9]))
    assert model.coef_path_.shape == (2, 2)


def test_an_interpreter_does_not_outlive_its_parent(install):
    script = (
        "from sparsebench.harness.bridge import installs, server\n"
        f"print(server.server_for(installs.{install.name.upper()}, 1).process.pid, flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()

    def alive():
        try:
            return child.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 60
    while alive() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not alive()


@pytest.mark.parametrize("python", ["no-such-python", sys.executable])
def test_what_is_absent_is_skipped_with_the_command_that_installs_it(monkeypatch, tmp_path, python):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv(ADELIE_VARIABLE, python)
    glmnet, adelie, mean = compare(PROBLEM, solvers=["glmnet-cv", "adelie-cv", "mean"])["status"]
    assert glmnet.startswith("skipped") and "apt-get install r-cran-glmnet" in glmnet
    assert adelie.startswith("skipped") and "pip install adelie" in adelie
    assert mean == "ok"
    assert bridged_versions() == {}


def test_versions_are_read_without_starting_anything(monkeypatch, tmp_path):
    files = {
        "bin/Rscript": "",
        "bin/python": "",
        "lib/R/library/glmnet/DESCRIPTION": "Package: glmnet\nVersion: 9.1-2\n",
        "lib/python3.11/site-packages/adelie-7.0.dist-info/METADATA": "Name: adelie\nVersion: 7.0\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    for name in ("R_LIBS", "R_LIBS_USER", "R_LIBS_SITE", "HOME", "PATH"):
        monkeypatch.setenv(name, str(tmp_path / "bin"))
    monkeypatch.setenv(ADELIE_VARIABLE, str(tmp_path / "bin/python"))
    assert bridged_versions() == {"glmnet": "9.1-2", "adelie": "7.0"}


@pytest.mark.parametrize(("outcome", "ours"), [("binary", "logistic"), ("count", "poisson")])
def test_logistic_and_poisson_paths_are_ours(install, outcome, ours):
    y = make_problem(60, 90, 4, outcome=outcome, snr=1, random_state=1).y
    path = SOLVERS[ours].make_for(X, y).set_params(tol=1e-10).path(X, y, alphas=8, eps=0.1)
    theirs = peer_path(install.name, X, y, path.alphas[1:], outcome, 1e-7)
    np.testing.assert_allclose(theirs.coef_path_, path.coefs[:, 1:], atol=1e-4)
