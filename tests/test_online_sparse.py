"""`OnlineSparseRegressor`: its sums, and its accuracy on streams of every kind."""

import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import norm
from sklearn.linear_model import Lasso
from sklearn.model_selection import KFold

import sparsebench as sb
from sparsebench.engines.online.sparse_stream import SparseStream
from sparsebench.kernels.online.concave_path import CONCAVE, LASSO, Quadratic, concave_path
from sparsebench.kernels.online.stream import SQUARED
from sparsebench.problems.mixture import MixedProblem
from sparsebench.problems.stream_mixture import MOVING_COLUMNS, mixed_stream
from sparsebench.studies.online.robust_streams import sgd_predictions

PROBLEM = sb.make_problem(600, 12, 3, signal="normal", noise=0.1)
X, Y = PROBLEM.X, PROBLEM.y
LOSSES = [{}, {"loss": "pinball", "quantile": 0.8}]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"design": "toeplitz", "correlation": 0.9},
        {"design": "equicorrelated"},
        {"design": "sparse", "density": 0.1},
    ],
)
def test_one_pass_of_the_default_is_as_good_as_the_batch_lasso(options):
    problems = [sb.make_problem(2000, 200, 5, signal="normal", noise=0.1, random_state=s, **options) for s in range(3)]
    online = [p.excess_risk(sb.OnlineSparseRegressor().partial_fit(p.X, p.y).coef_) for p in problems]
    assert sum(online) < 1.5 * sum(p.excess_risk(sb.LassoCV(alphas=30).fit(p.X, p.y).coef_) for p in problems)


def test_the_default_copes_with_rare_features_heavy_tails_and_a_quiet_start():
    rng = np.random.default_rng(0)
    X = np.hstack([rng.random((8000, 100)) < 0.01, rng.standard_t(3, (8000, 100))])
    coef = np.zeros(200)
    coef[[3, 50, 120, 180]] = 3, -3, 1, -1
    X[:40] = 0
    y = X @ coef + rng.standard_t(3, 8000) * X.any(axis=1)
    online, lasso = sb.OnlineSparseRegressor().partial_fit(X, y), sb.LassoCV(alphas=30).fit(X, y)
    assert np.mean((online.predict(X) - X @ coef) ** 2) < 1.5 * np.mean((lasso.predict(X) - X @ coef) ** 2)
    assert_allclose(online.coef_[coef != 0], coef[coef != 0], atol=0.6)


@pytest.mark.parametrize(
    ("shape", "options", "most"),
    [
        ((1000, 100, 100), {}, 0.002),
        ((300, 100, 100), {}, 0.01),
        ((2000, 2000, 20), {"design": "sparse", "density": 0.02}, 0.01),
        ((2000, 2000, 300), {"design": "sparse", "density": 0.02}, 0.01),
        ((4000, 40_000, 20), {"design": "sparse", "density": 0.003}, 0.05),
    ],
)
def test_the_default_is_stable_on_many_effects_and_on_rare_columns(shape, options, most):
    for seed in range(5):
        problem = sb.make_problem(*shape, **options, random_state=seed)
        assert problem.excess_risk(sb.OnlineSparseRegressor().partial_fit(problem.X, problem.y).coef_) < most * shape[2]


@pytest.mark.parametrize("seed", [0, 27, 31, 59])
def test_a_rare_column_of_the_first_row_does_not_join_on_one_residual(seed):
    problem = sb.make_problem(4000, 40_000, 20, design="sparse", density=0.003, random_state=seed)
    model = sb.OnlineSparseRegressor()
    for start in range(0, 1500, 250):
        model.partial_fit(problem.X[start : start + 250], problem.y[start : start + 250])
        assert problem.excess_risk(model.coef_) < 1.3 * problem.excess_risk(0 * model.coef_)
        assert np.abs(model.coef_[np.setdiff1d(problem.X[[0]].indices, problem.support)]).max() < 0.1
    model.partial_fit(problem.X[1500:], problem.y[1500:])
    assert np.array_equal(np.flatnonzero(model.coef_), problem.support)
    assert np.abs(model.coef_ - problem.coef).max() < 0.1


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("seen", [1, 2, 5])
def test_a_strong_effect_is_kept_however_few_rows_show_it(seen, layout):
    rng = np.random.default_rng(seen)
    X = rng.standard_normal((3000, 200)) * (rng.random((3000, 200)) < 0.3)
    X[:, 1] = rng.permutation(3000) < seen
    model = sb.OnlineSparseRegressor().partial_fit(layout(X), X[:, 0] + 30 * X[:, 1] + rng.standard_normal(3000))
    assert model.coef_[1] == pytest.approx(30, abs=3)


def test_the_first_rows_are_kept_though_the_caller_reuses_its_buffer():
    model, row, target = sb.OnlineSparseRegressor(), np.empty_like(X[:1]), np.empty(1)
    for i in range(100):
        row[:], target[:] = X[i], Y[i]
        model.partial_fit(row, target)
        if i < 2:
            assert_allclose(model.predict(X), Y[: i + 1].mean())
    assert_allclose(model.coef_, sb.OnlineSparseRegressor().partial_fit(X[:100], Y[:100]).coef_, atol=1e-9)


@pytest.mark.parametrize("quantile", [None, 0.1, 0.8])
def test_fit_ignores_the_order_and_partial_fit_carries_on(quantile):
    problem, loss = sb.make_problem(2000, 200, 5), {"loss": "pinball", "quantile": quantile} if quantile else {}
    order, (X, y) = np.argsort(problem.y), problem.test_rows(8000)
    model = sb.OnlineSparseRegressor(**loss).fit(problem.X[order], problem.y[order])
    assert np.mean(y < model.predict(X)) == pytest.approx(quantile or 0.5, abs=0.03)
    before = problem.excess_risk(model.coef_)
    assert problem.excess_risk(model.partial_fit(X, y).coef_) < before < 0.05


def half_empty_rows(n, d):
    """Some columns are mostly zeros, and the others have a large mean."""
    rng = np.random.default_rng(0)
    X = (rng.standard_normal((n, d)) + 3) * (rng.random((n, d)) < np.resize([0.9, 0.1, 0.02], d))
    return X, X[:, :4] @ [1, -1, 2, 0.5] + rng.standard_normal(n)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_the_kept_rows_and_the_sums_account_for_every_row(layout):
    (X, y), coef = half_empty_rows(3000, 300), np.linspace(-0.01, 0.01, 300)
    stream = SparseStream(300, SQUARED, fit_intercept=True)
    stream.give_mean(coef, 0.5)
    stream.feed(layout(X), y)
    kept, forgotten = stream._kept, ~np.isin(y, stream._kept.targets())
    assert 1000 < forgotten.sum() == 3000 - kept.size
    assert_array_equal(sparse.csr_array(kept.matrix()).toarray(), X[~forgotten])
    assert kept.entries == np.count_nonzero(X[~forgotten])
    assert kept.weights().sum() == pytest.approx(3000, rel=0.05)
    x, residuals = X[forgotten] - stream._pivot.values, (y - X @ coef - 0.5)[forgotten]
    assert_allclose(stream._forgotten.squares, np.sum(x * x, axis=0))
    assert_allclose(stream._forgotten.gradients[0], np.append(residuals @ x, residuals.sum()))


def test_the_path_is_the_lassos_and_its_concave_models_are_unshrunk():
    A, start = X / np.linalg.norm(X, axis=0), np.linspace(-1, 1, 12)
    residuals = Y - A @ start
    problem = Quadratic(A.T @ A, start, residuals @ A, residuals @ residuals, 600.0)
    penalties, solutions, changes = concave_path(problem, 13, 12)
    assert_allclose(changes, np.sum((Y - solutions @ A.T) ** 2, axis=2) - problem.loss)
    for penalty, w in zip(penalties, solutions[:, LASSO], strict=True):
        assert_allclose(w, Lasso(penalty / 600, fit_intercept=False, tol=1e-12).fit(A, Y).coef_, atol=0.2 * penalty)
    oracle = np.zeros(12)
    oracle[PROBLEM.support] = np.linalg.lstsq(A[:, PROBLEM.support], Y)[0]
    assert np.abs(solutions[:, CONCAVE] - oracle).max(axis=1).min() < 0.01


@pytest.mark.parametrize("loss", LOSSES)
def test_chunks_pickles_sparse_rows_and_units_change_nothing_once_rows_are_forgotten(loss):
    (X, y), units = half_empty_rows(12_000, 90), np.geomspace(1e-6, 1e6, 90)
    whole, pieces = sb.OnlineSparseRegressor(**loss).partial_fit(X, y), sb.OnlineSparseRegressor(**loss)
    cuts = [0, *np.sort(np.random.default_rng(0).choice(np.arange(1, 12_000), 9, replace=False)), 12_000]
    for layout, (start, stop) in zip(itertools.cycle([sparse.csr_array, np.asarray]), itertools.pairwise(cuts)):
        pieces.partial_fit(layout(X[start:stop]), y[start:stop]).predict(X[:1])
        pieces = pickle.loads(pickle.dumps(pieces))
    scaled = sb.OnlineSparseRegressor(**loss).partial_fit(X * units, (y - 7) * 1e4)
    assert_allclose(pieces.predict(X), whole.predict(X), atol=1e-7)
    assert_allclose(scaled.predict(X * units) / 1e4 + 7, whole.predict(X), atol=1e-6)
    assert_array_equal(np.flatnonzero(whole.coef_), range(4))


def moving_stream(kind, order, n=8000, d=40):
    rng = np.random.default_rng(0)
    X = MOVING_COLUMNS[kind](rng, n + 1000, d)
    signal = X[:, ::4] @ rng.choice([-1.0, 1.0], d // 4)
    y, (test, train) = signal + rng.standard_normal(n + 1000), np.split(rng.permutation(n + 1000), [1000])
    train = train[np.argsort({"time": train, "y": y[train], "column": X[train, 0]}[order], kind="stable")]
    return MixedProblem(X[train], y[train], None, np.empty(0), X[test], signal[test], 1.0, {})


@pytest.mark.parametrize("order", ["time", "y", "column"])
@pytest.mark.parametrize("kind", MOVING_COLUMNS)
def test_the_order_of_a_stream_matters_little(kind, order):
    stream = moving_stream(kind, order)
    model = sb.OnlineSparseRegressor().partial_fit(stream.X, stream.y)
    assert stream.test_mse(model.predict(stream.X_test)) < 1.05
    upper = sb.OnlineSparseRegressor(loss="pinball", quantile=0.9).partial_fit(stream.X, stream.y)
    margins = upper.predict(stream.X_test) - stream.signal_test
    assert norm.cdf(margins).mean() == pytest.approx(0.9, abs=0.02)
    assert margins.std() < 0.3


@pytest.mark.parametrize("seed", [3, 122, 246, 253])
def test_outage_codes_cost_no_more_than_they_cost_the_batch_lasso(seed):
    stream = mixed_stream(seed)
    assert stream.traits["columns"] == "outages"
    online = sb.OnlineSparseRegressor().partial_fit(stream.X, stream.y)
    batch = sb.LassoCV(alphas=15, eps=1e-4, cv=KFold(3, shuffle=True, random_state=0)).fit(stream.X, stream.y)
    assert stream.test_mse(online.predict(stream.X_test)) < 1.15 * stream.test_mse(batch.predict(stream.X_test))


@pytest.mark.parametrize(("n", "d", "noise"), [(2000, 20, 1), (2000, 300, 0.1), (2000, 300, 30)])
def test_a_dense_signal_is_learned_better_than_by_sgd(n, d, noise):
    problem = sb.make_problem(n, d, d, noise=noise)
    X_test = problem.test_rows(1000)[0]
    stream = MixedProblem(problem.X, problem.y, None, problem.coef, X_test, X_test @ problem.coef, noise**2, {})
    model = sb.OnlineSparseRegressor().partial_fit(stream.X, stream.y)
    assert stream.test_mse(model.predict(X_test)) < stream.test_mse(sgd_predictions(stream))


def test_gradient_descent_takes_over_where_the_sample_is_too_small(monkeypatch):
    monkeypatch.setattr("sparsebench.engines.online.sparse_stream._MOST_ENTRIES", 1 << 15)
    problem = sb.make_problem(8000, 400, 400)
    model = sb.OnlineSparseRegressor().partial_fit(problem.X, problem.y)
    assert model._state._kept.size <= 256
    assert problem.excess_risk(model.coef_, model.intercept_) < 0.5


@pytest.mark.parametrize("quantile", [0.01, 0.05, 0.5, 0.99])
@pytest.mark.parametrize("shape", [(2000, 200, 5), (3000, 100, 100)])
def test_extreme_quantiles_are_covered(shape, quantile):
    problem = sb.make_problem(*shape, noise=0.1)
    model = sb.OnlineSparseRegressor(loss="pinball", quantile=quantile).partial_fit(problem.X, problem.y)
    X, y = problem.test_rows(10_000)
    assert np.mean(y < model.predict(X)) == pytest.approx(quantile, abs=0.02 if quantile == 0.5 else 0.012)


def test_a_quantile_has_slopes_of_its_own_and_resists_wild_targets():
    rng = np.random.default_rng(0)
    X = rng.random((30_000, 20))
    uneven, wild = X[:, 0] + (0.2 + X[:, 1]) * rng.standard_normal(30_000), X[:, 0] + rng.standard_cauchy(30_000)
    upper = sb.OnlineSparseRegressor(loss="pinball", quantile=0.9).partial_fit(X, uneven)
    assert_allclose(upper.coef_, [1, norm.ppf(0.9), *np.zeros(18)], atol=0.1)
    assert_allclose(sb.OnlineSparseRegressor(loss="pinball").partial_fit(X, wild).coef_, np.eye(20)[0], atol=0.1)


@pytest.mark.parametrize("loss", LOSSES)
def test_fit_gives_one_model_for_any_order(loss):
    X, y = half_empty_rows(6000, 30)
    order = np.argsort(y)
    plain, ordered = (sb.OnlineSparseRegressor(**loss).fit(*rows) for rows in ((X, y), (X[order], y[order])))
    assert_allclose(ordered.predict(X), plain.predict(X), atol=1e-7)


@pytest.mark.parametrize("loss", LOSSES)
def test_partial_fit_carries_on_from_a_dense_model(loss):
    problem, risks = sb.make_problem(1000, 200, 200), []
    model = sb.OnlineSparseRegressor(**loss).fit(problem.X, problem.y)
    before = problem.excess_risk(model.coef_)
    for X, y in zip(*(np.split(rows, [1, 50]) for rows in problem.test_rows(3000)), strict=True):
        risks.append(problem.excess_risk(model.partial_fit(X, y).coef_))
    assert max(risks) < 1.2 * before
    assert risks[-1] < 0.4 * before


@pytest.mark.parametrize("call", ["fit", "partial_fit"])
def test_float32_epoch_seconds_are_not_taken_for_a_constant(call):
    rng, ticks = np.random.default_rng(0), np.arange(9000) * 26 // 9000
    X = np.column_stack([1.7e9 + 128.0 * ticks, rng.standard_normal((9000, 3))]).astype(np.float32)
    model = getattr(sb.OnlineSparseRegressor(), call)(X, ticks + rng.standard_normal(9000))
    assert 128 * model.coef_[0] == pytest.approx(1, abs=0.01)


def test_the_sample_stays_bounded_when_empty_rows_give_way_to_full_ones(monkeypatch):
    monkeypatch.setattr("sparsebench.engines.online.sparse_stream._MOST_ENTRIES", 1 << 16)
    problem, model = sb.make_problem(3000, 200, 3), sb.OnlineSparseRegressor()
    model.partial_fit(np.zeros((700, 200)), np.zeros(700))
    for X, y in zip(np.split(problem.X, 10), np.split(problem.y, 10), strict=True):
        assert model.partial_fit(X, y)._state._kept.entries <= 1 << 17
    assert problem.excess_risk(model.coef_) < 0.05


def test_many_effects_on_nearly_collinear_columns_are_found_in_rows_sorted_by_y():
    stream = mixed_stream(1039)
    assert [stream.traits[name] for name in ("columns", "effects", "order")] == [
        "nearly collinear",
        "all",
        "sorted by y",
    ]
    model = sb.OnlineSparseRegressor().partial_fit(stream.X, stream.y)
    assert stream.test_mse(model.predict(stream.X_test)) < 1.2


@pytest.mark.parametrize("seed", [6, 7, 8])
def test_many_equal_effects_are_found_though_no_column_stands_out(seed):
    problem = sb.make_problem(600, 400, 400, random_state=seed)
    assert problem.excess_risk(sb.OnlineSparseRegressor().partial_fit(problem.X, problem.y).coef_) < 10
