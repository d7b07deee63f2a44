import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import ShuffleSplit

from sparsebench import HadamardGD, estimate_w_max, make_problem
from sparsebench.engines.descent import loop as descent
from sparsebench.engines.descent import watched
from sparsebench.engines.descent.dormant import descend_dormant, dormant_error
from sparsebench.estimators.inputs import check_data
from sparsebench.kernels.descent.hadamard import HadamardRule


def literal(schedule, alpha, eta, steps, engine="dense"):
    return HadamardGD(schedule, alpha, eta, max_iter=steps, engine=engine, **naive.PLAIN)


@pytest.fixture(scope="module")
def problem():
    return make_problem(61, 90, 4, signal="geometric", amplitude=4, noise=0.1)


@pytest.mark.parametrize("engine", ["dense", "auto"])
@pytest.mark.parametrize("schedule", ["constant", "increasing"])
def test_it_is_the_recursion_to_the_letter(problem, schedule, engine):
    model = literal(schedule, 1e-4, 0.01, 650, engine).fit(problem.X, problem.y)
    expected = naive.hadamard_path(problem.X, problem.y, 1e-4, 0.01, 650, schedule == "increasing")
    assert_allclose(model.coef_path_, expected, atol=1e-9)
    assert_array_equal(model.coef_, model.coef_path_[-1])
    assert model.n_iter_ == 650
    assert np.abs(model.coef_).max() > 3


def test_a_step_is_minus_eta_times_the_gradient_in_the_factors(problem):
    X, y, rng = problem.X, problem.y, np.random.default_rng(0)
    u, v = rng.random((2, 90))
    rule, w = HadamardRule(u.copy(), v.copy(), np.ones(90), 1.0, 10, 0), u * u - v * v
    g = X.T @ (X @ w - y) / len(y)
    rule.update(g, w, 1e-3, 1)

    def slope(du, dv):
        ahead, behind = (np.mean((X @ ((u + h * du) ** 2 - (v + h * dv) ** 2) - y) ** 2) for h in (1e-6, -1e-6))
        return (ahead - behind) / 2e-6

    assert_allclose(rule.u - u, [-1e-3 * slope(e, 0) for e in np.eye(90)], atol=1e-9)
    assert_allclose(rule.v - v, [-1e-3 * slope(0, e) for e in np.eye(90)], atol=1e-9)
    assert_allclose(rule.u * rule.v, u * v * (1 - (4e-3 * g) ** 2))


@pytest.mark.parametrize(("size", "alpha", "step"), [(1, 1e-6, 76), (0.1, 1e-12, 1337)])
def test_orthogonal_columns_follow_the_timing_law(size, alpha, step):
    X = linalg.hadamard(4).astype(float)
    path = literal("constant", alpha, 0.05, 1400).fit(X, size * X[:, 1]).coef_path_
    assert np.argmax(path[:, 1] > size / 2) == step


@pytest.mark.parametrize("schedule", ["constant", "increasing"])
def test_negating_y_negates_the_path(problem, schedule):
    up, down = (literal(schedule, 1e-4, 0.01, 500).fit(problem.X, y).coef_path_ for y in (problem.y, -problem.y))
    assert_array_equal(up, -down)


def test_scaling_y_scales_the_path(problem):
    path = literal("constant", 1e-4, 0.01, 300).fit(problem.X, problem.y).coef_path_
    scaled = literal("constant", 3e-4, 0.01 / 9, 300).fit(problem.X, 9 * problem.y).coef_path_
    assert_allclose(scaled, 9 * path, atol=1e-10)


def test_the_schedules_agree_for_two_phases(problem):
    constant, increasing = (literal(s, 1e-4, 0.01, 202).fit(problem.X, problem.y) for s in ("constant", "increasing"))
    assert_array_equal(constant.coef_path_[:201], increasing.coef_path_[:201])
    assert not np.array_equal(constant.coef_, increasing.coef_)


def test_multipliers_double_up_to_their_cap():
    rule = HadamardRule(np.array([1e-9, 1]), np.array([1e-9, 1e-9]), np.ones(2), 1.0, 3, 4)
    rates = [rule.update(np.zeros(2), np.zeros(2), 0.1, t) for t in range(1, 30)]
    assert rule.multiplier.tolist() == [16, 1]
    assert rates[:10] == [1] * 6 + [2] * 3 + [4]


def test_w_max_is_within_a_factor_of_two():
    problem = make_problem(500, 1000, 7, design="rademacher", signal="geometric", amplitude=64)
    assert 64 <= estimate_w_max(problem.X, problem.y) < 128


@pytest.mark.filterwarnings("ignore:The held-out error could still fall")
@pytest.mark.parametrize("seed", range(40))
def test_the_engines_give_the_same_iterates(seed):
    rng = np.random.default_rng(seed)
    design = ["gaussian", "toeplitz", "equicorrelated", "blocks", "sparse"][seed % 5]
    problem = make_problem(
        *(int(rng.integers(*limits)) for limits in [(120, 260), (600, 1200), (1, 7)]),
        design=design,
        density=0.3 if design == "sparse" else None,
        signal=rng.choice(["equal", "geometric"]),
        signs=rng.choice(["mixed", "positive"]),
        noise=rng.choice([0.1, 1]),
        random_state=seed,
    )
    options = {"schedule": rng.choice(["constant", "increasing"]), "store_path": True}
    if seed % 4 == 0:
        options |= {"early_stopping": False, "max_iter": int(rng.integers(20, 700))}
    elif seed % 4 == 1:
        options |= {"max_iter": 3000}
    else:
        options |= {"max_iter": 6000, "cv": ShuffleSplit(1, test_size=0.2, random_state=0)}
    dense, auto = (HadamardGD(engine=e, **options).fit(problem.X, problem.y) for e in ("dense", "auto"))
    assert_allclose(auto.coef_, dense.coef_, atol=1e-4 * np.abs(dense.coef_).max())
    assert_allclose(auto.coef_path_, dense.coef_path_, atol=1e-4 * np.abs(dense.coef_path_).max())


@pytest.mark.parametrize("small", [0.1, 0.003])
def test_a_small_effect_that_comes_after_the_watched_ones_is_found(small):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(250, 1500))
    y = X[:, :3].sum(axis=1) + small * (X[:, -1] + 0.3 * rng.normal(size=250))
    dense, auto = (HadamardGD(schedule="increasing", engine=e).fit(X, y).coef_ for e in ("dense", "auto"))
    assert_allclose(auto, dense, atol=1e-5)
    assert_allclose(auto[-1], small, rtol=0.2)


@pytest.mark.filterwarnings("ignore:The held-out error could still fall")
@pytest.mark.parametrize("steps", [20, 70, 110, 140])
@pytest.mark.parametrize("options", [{"early_stopping": False}, {"cv": ShuffleSplit(1, random_state=0)}])
def test_a_run_in_which_nothing_rises_needs_no_dense_engine(monkeypatch, steps, options):
    problem = make_problem(100, 1200, 3, design="toeplitz")
    model = HadamardGD(max_iter=steps, store_path=True, **options)
    dense = clone(model).set_params(engine="dense").fit(problem.X, problem.y)
    monkeypatch.setattr(watched, "descend_dense", None)
    model.fit(problem.X, problem.y)
    assert 0 < np.abs(dense.coef_path_).max() < 1e-5
    assert_allclose(model.coef_path_, dense.coef_path_, rtol=0, atol=1e-4 * np.abs(dense.coef_path_).max())
    assert_allclose(model.loss_path_, dense.loss_path_)


@pytest.mark.parametrize("steps", [100, 130, 160])
def test_the_bound_on_a_dormant_run_holds(steps):
    problem = make_problem(60, 40, 5, design="equicorrelated", correlation=0.8, signs="positive")
    design = check_data(None, problem.X, problem.y).design(fit_intercept=True, standardize=True)
    plan = HadamardGD(max_iter=1, early_stopping=False).fit(problem.X, problem.y)._plan(design)
    plan = plan.ending(max_iter=steps, null_loss=design.null)
    dense, dormant = descent.descend_dense(design, None, plan), descend_dormant(design, None, plan)
    assert 0 < np.abs(dormant.w / dense.w - 1).max() <= dormant_error(design, plan, dormant.records["time"][-1])


def test_a_coordinate_that_rises_and_falls_is_watched(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2000))
    X[:, 2] = X[:, 0] + X[:, 1] + X[:, 3]  # a decoy that correlates with y until columns 0 and 1 are fitted
    X[:, 2] /= 3**0.5
    y = X[:, 0] + X[:, 1]
    dense = literal("constant", 1e-12, 0.04, 400).fit(X, y).coef_path_
    assert dense[:, 2].max() > 0.1 > 10 * dense[-1, 2] or dense[:, 2].max() > 5 * dense[-1, 2]
    monkeypatch.setattr(watched, "_FIRST", 1)
    monkeypatch.setattr(watched, "descend_dense", None)
    assert_allclose(literal("constant", 1e-12, 0.04, 400, "auto").fit(X, y).coef_path_, dense, atol=1e-5)


@pytest.mark.parametrize("signs", ["mixed", "positive"])
@pytest.mark.parametrize("schedule", ["constant", "increasing"])
def test_defaults_are_stable_on_correlated_unscaled_columns(schedule, signs):
    problem = make_problem(300, 200, 15, design="equicorrelated", correlation=0.8, signs=signs)
    units = np.geomspace(1e-4, 1e4, 200)
    model = HadamardGD(schedule).fit(problem.X * units + 1000, problem.y)
    assert np.sum((model.coef_ * units - problem.coef) ** 2) < 0.25 * 15
    unstopped = HadamardGD(schedule, max_iter=3000, early_stopping=False).fit(problem.X, problem.y)
    assert np.diff(unstopped.loss_path_).max() <= 1e-9


def test_a_fixed_step_that_diverges_warns_and_keeps_the_best_iterate():
    problem = make_problem(200, 100, 20, design="equicorrelated", signs="positive")
    with pytest.warns(ConvergenceWarning, match="diverged"):
        model = literal("constant", 1e-6, 0.2, 500).fit(problem.X, problem.y)
    assert np.mean((model.predict(problem.X) - problem.y) ** 2) == pytest.approx(model.loss_path_.min())


@pytest.mark.parametrize("cv", [None, 4])
def test_early_stopping_waits_through_plateaus_and_reaches_the_minimax_error(cv):
    problem = make_problem(400, 800, 7, signal="geometric", amplitude=64)
    model = HadamardGD(cv=cv).fit(problem.X, problem.y)
    assert np.sum((model.coef_ - problem.coef) ** 2) < problem.minimax_error
    assert model.loss_path_[model.path_iter_ == model.best_iter_] == pytest.approx(model.loss_path_.min(), rel=1e-5)


@pytest.mark.parametrize("schedule", ["increasing", "constant"])
@pytest.mark.parametrize(("shape", "seed"), [((50, 20, 3), 7), ((200, 150, 100), 3), ((600, 400, 400), 2)])
def test_a_rise_in_the_error_before_its_fall_does_not_stop_it(shape, seed, schedule):
    problem = make_problem(*shape, random_state=seed)
    coef = HadamardGD(schedule).fit(problem.X, problem.y).coef_
    assert problem.excess_risk(coef) < 0.2 * problem.excess_risk(0 * coef)


def test_it_waits_for_effects_that_hide_behind_a_common_factor():
    problem = make_problem(60, 300, 2, design="equicorrelated", correlation=0.995, noise=0.01)
    assert HadamardGD().fit(problem.X, problem.y).score(*problem.test_rows()) > 0.9


def test_running_out_of_steps_warns_once(problem):
    with pytest.warns(ConvergenceWarning, match="Raise max_iter") as caught:
        HadamardGD(max_iter=50, cv=3).fit(problem.X, problem.y)
    assert len(caught) == 1


def test_threads_give_the_same_descent(problem, monkeypatch):
    model = HadamardGD(engine="dense", cv=ShuffleSplit(1, test_size=0.2, random_state=0))
    alone = model.fit(problem.X, problem.y).coef_
    monkeypatch.setattr(descent, "thread_count", lambda entries: 3)
    assert_allclose(model.fit(problem.X, problem.y).coef_, alone, atol=1e-9)


def test_a_positive_fit_does_not_wait_for_an_exact_one():
    problem = make_problem(150, 300, 5, design="toeplitz", correlation=0.999, signs="positive")
    assert HadamardGD(positive=True).fit(problem.X, problem.y).n_iter_ < 5000
