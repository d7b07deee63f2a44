"""How many threads a fit may use, and that it leaves Numba's own threads alone."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.dummy import DummyRegressor
from test_compilation import python
from threadpoolctl import ThreadpoolController, threadpool_limits

from sparsebench import SOLVERS, compare, make_problem
from sparsebench.engines import threads
from sparsebench.harness.cells import cell, run_cells

LARGE = 10**9


def test_nothing_starts_numbas_threading_layer():
    code = """
import numba
from sparsebench import HadamardGDCV, Lasso, compare, make_problem
from sparsebench.engines.threads import thread_count
from sparsebench.harness.environment import describe_environment
problem = make_problem(200, 10_000, 3)
HadamardGDCV().fit(problem.X, problem.y)
Lasso(0.3).fit(problem.X, problem.y)
compare(make_problem(40, 60, 3), solvers=["hadamard-cv"], threads=2)
describe_environment(1)
try:
    print(numba.threading_layer())
except ValueError:
    print("unstarted")
numba.set_num_threads(1)
print(thread_count(10**9))
"""
    assert python(code) == ["unstarted", "1"]


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr(threads, "_numba_limit", lambda: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


def show_only(monkeypatch, user_api):
    """Hide the other libraries, as Apple's BLAS is hidden from threadpoolctl."""
    visible = ThreadpoolController().select(user_api=user_api)
    monkeypatch.setattr(threads, "thread_pools", lambda: visible)


@pytest.mark.parametrize("variable", ["NUMBA_NUM_THREADS", "OMP_NUM_THREADS"])
def test_each_variable_caps_the_threads(variable):
    code = "from sparsebench.engines.threads import thread_count; print(thread_count(10**9))"
    generous = dict.fromkeys(["NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "2")
    assert python("import sklearn; " + code, **generous | {variable: "1"}) == ["1"]


@pytest.mark.parametrize("user_api", ["blas", "openmp"])
@pytest.mark.parametrize("limit", [1, 2])
def test_threadpool_limits_caps_them_through_either_library(eight_cores, monkeypatch, user_api, limit):
    show_only(monkeypatch, user_api)
    if not threads.thread_pools().info():
        pytest.skip("threadpoolctl sees no such library here")
    with threadpool_limits(limit):
        assert threads.thread_count(LARGE) == limit


@pytest.mark.parametrize(("value", "expected"), [("3", 3), ("2,1", 2), ("", 8), ("many", 8)])
def test_with_no_library_to_ask_the_variable_is_read(eight_cores, monkeypatch, value, expected):
    show_only(monkeypatch, "none")
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert threads.thread_count(LARGE) == expected


class ThreadCounter(DummyRegressor):
    def fit(self, X, y):
        self.n_iter_ = threads.thread_count(LARGE)
        return super().fit(X, y)


def count_threads():
    return [{"threads": threads.thread_count(LARGE)}]


@pytest.mark.parametrize("limit", [1, 3])
def test_the_harness_limits_us_with_no_library_to_ask(eight_cores, monkeypatch, limit):
    show_only(monkeypatch, "none")
    table = compare(np.eye(10), np.arange(10.0), [ThreadCounter()], cv=2, threads=limit)
    assert table.loc[0, "n_iter"] == limit
    assert dict(run_cells({"key": cell(count_threads)}, limit))["key"][0]["threads"] == limit
    assert threads.thread_count(LARGE) == 8


@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, sparse.csr_array, np.int8])
@pytest.mark.parametrize(
    "name", ["hadamard-cv", "hadamard-increasing", "spike-slab", "lasso", "lasso-cv", "lasso-lars", "logistic"]
)
def test_three_threads_give_one_threads_model(name, layout, monkeypatch):
    problem = make_problem(90, 400, 3, design="rademacher", noise=0.5)
    X, y = layout(problem.X), (problem.y > 0) * 1.0 if name == "logistic" else problem.y

    def predictions():
        return SOLVERS[name].make_for(X, y).fit(X, y)._predict(X)

    expected, pools = predictions(), []
    monkeypatch.setattr(threads, "_ENTRIES_PER_THREAD", 1000)
    monkeypatch.setattr(threads, "_allowed", lambda: 3)
    monkeypatch.setattr(threads, "side_by_side", lambda *job, run=threads.side_by_side: pools.append(1) or run(*job))
    np.testing.assert_allclose(predictions(), expected, atol=1e-6)
    assert pools
