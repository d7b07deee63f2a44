"""Newton's steps on a large support, against dense linear algebra and the conditions of optimality."""

import numpy as np
import pytest
from scipy import sparse

from sparsebench import make_problem
from sparsebench.engines.penalised import newton, on_gram
from sparsebench.engines.penalised.methods import largest_alpha, solve_path
from sparsebench.engines.penalised.path import LassoSolver
from sparsebench.engines.penalised.penalty import Penalty
from sparsebench.engines.penalised.tolerance import Tolerance
from sparsebench.engines.working_set import GrowingGram, WorkingSet
from sparsebench.estimators.inputs import check_data
from sparsebench.kernels.coordinates import GramView


def design_of(X, y):
    return check_data(None, X, y).design(fit_intercept=True, standardize=False)


def test_the_inverse_stays_that_of_the_support_and_each_step_descends(monkeypatch):
    monkeypatch.setattr(newton, "_TERMS", 8)
    monkeypatch.setattr(newton, "_CANDIDATES", 5)
    monkeypatch.setattr(newton, "_SPARE", 6)
    problem = make_problem(60, 50, 25, design="toeplitz", correlation=0.9)
    gram, z = problem.X.T @ problem.X / 60, problem.y @ problem.X / 60
    view, w, solver, sizes = GramView(z.copy(), gram, z, 0.0), np.zeros(50), newton.Newton(), []
    for alpha in 0.01, 0.3, 0.003:
        objective, values = Penalty().objective(alpha, np.arange(50), gram.diagonal()), []
        for _ in range(20):
            assert solver.take_up(view, objective, w)
            solver.step(view, objective, w, 0.0)
            values.append(w @ gram @ w / 2 - z @ w + alpha * np.abs(w).sum())
        assert np.diff(values).max() < 1e-12
        assert np.abs(z - gram @ w).max() == pytest.approx(alpha)
        slots = np.flatnonzero(solver._inverse.members >= 0)
        members, inverse = solver._inverse.members[slots], solver._times(np.eye(solver._inverse.members.size))
        np.testing.assert_allclose(inverse[slots][:, slots] @ gram[members][:, members], np.eye(slots.size), atol=1e-4)
        sizes.append(slots.size)
    assert sizes[0] > sizes[1] < sizes[2]


@pytest.mark.parametrize("seed", range(12))
def test_a_path_by_newtons_steps_is_optimal(seed, monkeypatch):
    monkeypatch.setattr(on_gram, "_NEWTON_FROM", 3)
    steps, step = [], newton.Newton.step
    monkeypatch.setattr(newton.Newton, "step", lambda *given: steps.append(step(*given)))
    rng, (n, d) = np.random.default_rng(seed), [(50, 300), (120, 60)][seed % 2]
    problem = make_problem(n, d, 12, design="blocks", correlation=[0.95, 0.9999][seed % 4 // 2], random_state=seed)
    X = problem.X * rng.lognormal(0, 1, d)
    X[:, -10:] = X[:, :10]  # twins
    factor = rng.uniform(0.5, 2, d) * (rng.random(d) > 0.03) if seed % 3 == 0 else np.ones(d)
    design, penalty = design_of(X, problem.y), Penalty([1.0, 0.5, 0.05][seed // 4], factor, positive=seed % 5 == 0)
    alphas = largest_alpha(design, penalty) * np.geomspace(1, 1e-3, 30)
    path = solve_path(LassoSolver(design, Tolerance.of(design, 1e-9), 1000, penalty), alphas)
    assert (len(steps) > 10, path.missed().size) == (True, 0)

    w, centred = path.last(d), X - X.mean(axis=0)
    slopes = (problem.y - centred @ w) @ centred / n / alphas[-1] - (1 - penalty.l1_ratio) * factor * w
    thresholds = penalty.l1_ratio * factor
    np.testing.assert_allclose(slopes[w != 0], (thresholds * np.sign(w))[w != 0], atol=1e-4)
    assert np.all((slopes if penalty.positive else np.abs(slopes)) <= thresholds + 1e-4)
    assert not penalty.positive or w.min() >= 0


@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
def test_a_growing_gram_matrix_is_the_covariance(store):
    X = np.random.default_rng(0).poisson(0.5, (40, 30)).astype(float)
    working = WorkingSet(design_of(store(X), X[:, 0]))
    growing = GrowingGram(working)
    for columns in np.split(np.arange(30)[::-1], [4, 8, 9, 10, 25]):
        working.add(columns)
        expected = np.cov(X[:, working.columns].T, bias=True)
        np.testing.assert_allclose(growing.rows()[:, : working.size], expected, atol=1e-12)


def test_solutions_that_rest_within_the_tolerance_do_not_swell_the_working_set():
    problem = make_problem(500, 10_000, 25, random_state=5)
    design = check_data(None, problem.X, problem.y).design(fit_intercept=True, standardize=False)
    solver = LassoSolver(design, Tolerance.of(design, 1e-4)._replace(relative=0.1), 1000, Penalty(), check_every=4)
    path = solver.solve(largest_alpha(design, Penalty()) * np.geomspace(1, 1e-3, 100))
    assert not path.missed().size
    assert path.columns.size < 3 * np.count_nonzero(path.coefs[-1])
