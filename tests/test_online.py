"""The online learners against their formulas, and what all streaming estimators promise."""

import itertools
import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone

import sparsebench as sb
from sparsebench.kernels.online.balls import new_aggregation, weigh_experts
from sparsebench.kernels.online.elementary import exp_bounded
from sparsebench.studies.averaging import procedures

PROBLEM = sb.make_problem(600, 12, 3, signal="normal", noise=0.1)
X, Y = PROBLEM.X, PROBLEM.y
LITERAL = {"fit_intercept": False, "store_plays": True}
LOSSES = [{}, {"loss": "pinball", "quantile": 0.8}]


def gradients(model, X=X, y=Y):
    predictions = np.sum(model.plays_ * X, axis=1)
    return X * (np.where(y < predictions, 0.2, -0.8) if model.loss == "pinball" else 2 * (predictions - y))[:, None]


def test_the_vectorised_exponential_is_accurate():
    for x in np.linspace(-700, 0, 997):
        assert exp_bounded(x) == pytest.approx(math.exp(x), rel=2e-13)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("rate", ["fixed", "doubling", "adaptive"])
def test_eg_is_a_softmax_over_the_corners(rate, loss):
    model = sb.ExponentiatedGradient(2, rate, gradient_bound=3, horizon=600, **LITERAL, **loss).fit(X, Y)
    g, log = gradients(model), np.log(24)
    for t in range(1, 600):
        block = 2 ** int(np.log2(t + 1))
        squares = np.sum(np.abs(g[:t]).max(axis=1) ** 2)
        eta = (
            3 * np.sqrt(log / (9 + squares))
            if rate == "adaptive"
            else np.sqrt(2 * log / (600 if rate == "fixed" else block)) / 3
        )
        total = g[block - 1 if rate == "doubling" else 0 : t].sum(axis=0)
        weights = softmax(-eta * np.append(total, -total))
        assert_allclose(model.plays_[t], 2 * (weights[:12] - weights[12:]), atol=1e-10)
    assert_allclose(model.coef_, model.plays_.mean(axis=0))


def test_eg_in_one_dimension_is_a_tanh():
    model = sb.ExponentiatedGradient(1, "fixed", gradient_bound=1, horizon=50, **LITERAL).fit(X[:, :1], Y)
    assert model.play_[0] == pytest.approx(-np.tanh(np.sqrt(np.log(2) / 25) * gradients(model, X[:, :1]).sum()))


@pytest.mark.parametrize("learner", [sb.ExponentiatedGradient, sb.BOA])
def test_scaling_the_gradients_changes_nothing(learner):
    plays = [learner(1, **LITERAL).fit(X[:100] * unit, Y[:100] * unit).plays_ for unit in (1, 1024)]
    assert_allclose(*plays, atol=1e-9)
    assert np.abs(plays[0]).sum(axis=1).max() <= 1 + 1e-12


@pytest.mark.parametrize("rate", ["fixed", "doubling", "adaptive"])
def test_the_regret_bounds_hold(rate):
    assert 0.1 < procedures.eg_regret(rate, 2)[0]["ratio"] <= 1


@pytest.mark.parametrize(("factor", "shift"), [(1, 0), (7, -3)])
def test_boa_gives_the_known_weights(factor, shift):
    boa = new_aggregation(3)
    expected = [(0.171371, 0.465836, 0.362793), (0.342140, 0.200755, 0.457105), (0.437026, 0.313185, 0.249789)]
    for losses, after in zip([(1, 0, 0.5), (0, 2, 1), (0.5, 0, 1)], expected, strict=True):
        weigh_experts(boa, factor * np.array(losses, float) + shift)
        assert_allclose(boa.weights, after, atol=1e-6)


@pytest.mark.parametrize("loss", LOSSES)
def test_boa_on_the_ball_is_boa_on_its_corners(loss):
    model, p = sb.BOA(1.5, **LITERAL, **loss).fit(X, Y), np.full(24, 1 / 24)
    R, V, E = np.zeros((3, 24))
    for play, g in zip(model.plays_, gradients(model), strict=True):
        assert_allclose(play, 1.5 * (p[:12] - p[12:]), atol=1e-8)
        r = p @ np.append(g, -g) - np.append(g, -g)
        V, E = V + r**2, np.maximum(E, np.abs(r))
        eta = np.minimum(1 / (2 * E), np.sqrt(np.log(24) / V))
        R = R + r - eta * r**2
        p = softmax(eta * R)


@pytest.mark.parametrize(("name", "plain"), [("boa", sb.BOA), ("eg", sb.ExponentiatedGradient)])
def test_saew_that_never_restarts_is_its_learner(name, plain):
    model, expected = sb.SAEW(3, 1e-9, 1, learner=name, **LITERAL).fit(X, Y), plain(1, **LITERAL).fit(X, Y)
    assert_array_equal(model.plays_, expected.plays_)
    assert_array_equal(model.coef_, expected.coef_)


def test_saew_without_truncation_is_saew_that_keeps_everything():
    whole, kept = sb.SAEW(3, 5, 1, truncate=False, **LITERAL).fit(X, Y), sb.SAEW(12, 40, 1, **LITERAL).fit(X, Y)
    assert_array_equal(whole.plays_, kept.plays_)
    assert whole.restarts_.size


def test_saew_restarts_when_its_confidence_radius_says_and_keeps_the_truth_in_its_ball():
    problem, model = sb.make_problem(1, 100, 5, signal="normal", noise=0.1), sb.SAEW(5, 30, 1, **LITERAL)
    centre, radius, best, squares, length, log = np.zeros(100), 1.0, 1.0, 0.0, 0, np.log(200)
    for x, y in problem.stream(6000, 1):
        model.partial_fit(x, y)
        squares, length = squares + np.abs(gradients(model, x, y)).max() ** 2, length + 1
        h = np.log(1 + np.log(max(length, 2) / 2) / 2) + np.log((2 - 2 * np.log2(radius)) ** 2 / 0.95)
        eps = np.sqrt(8 * 5 * radius * ((log**0.5 + (2 * h) ** 0.5) * squares**0.5 + log + 0.5 + h) / (30 * length))
        best = min(best, eps)
        assert np.abs(model.plays_[0] - centre).sum() <= radius * (1 + 1e-9)
        assert (model.radius_ < radius) == (eps <= radius / 2**0.5)
        assert model.confidence_radius_ == pytest.approx(best)
        if model.radius_ < radius:
            centre, radius, squares, length = model.center_, model.radius_, 0.0, 0
            assert np.count_nonzero(centre) == 5
            assert np.abs(centre - problem.coef).sum() <= radius
    lengths = np.diff(model.restarts_)
    assert 1.3 < lengths[-1] / lengths[-2] < 2.5
    assert_array_equal(np.flatnonzero(model.truncated_coef_), problem.support)


def test_rda_plays_the_minimiser_of_its_objective():
    model = sb.RDA(8, 0.01, 0.1, **LITERAL).fit(X, Y)
    play, penalty = model.play_[0], 0.01 + 0.8 / 600**0.5
    slope = gradients(model).mean(axis=0) + 8 * play / 600**0.5
    assert_allclose(slope[play != 0], -penalty * np.sign(play[play != 0]))
    assert np.abs(slope[play == 0]).max() <= penalty


@pytest.mark.parametrize("unit", [1e-4, 1, 1e4])
def test_rda_with_a_number_for_gamma_has_no_threshold_of_its_own(unit):
    model = sb.RDA(8, **LITERAL).fit(X, Y * unit)
    assert_allclose(model.play_[0], -gradients(model, X, Y * unit).sum(axis=0) / (8 * 600**0.5))


def test_rda_reports_divergence():
    problem = sb.make_problem(500, 200, 3)
    with pytest.raises(FloatingPointError, match="diverged"):
        sb.RDA(0.5, 0, 0).fit(problem.X, problem.y)


@pytest.mark.parametrize("learner", [sb.ExponentiatedGradient, sb.BOA, sb.SAEW, sb.RDA])
@pytest.mark.parametrize("row", [3, 15, 40])
def test_no_play_depends_on_its_own_y(learner, row):
    plain, changed = (learner(store_plays=True).fit(X[:50], y[:50]) for y in (Y, Y + 9 * (np.arange(600) == row)))
    assert_array_equal(plain.plays_[: row + 1], changed.plays_[: row + 1])
    assert_array_equal(plain.play_intercepts_[: row + 1], changed.play_intercepts_[: row + 1])


STREAMING = [sb.CalibratedSAEW(), sb.SeqSEW(n_sweeps=40)] + [
    model(**loss)
    for model in (sb.ExponentiatedGradient, sb.BOA, sb.SAEW, sb.RDA, sb.OnlineSparseRegressor)
    for loss in LOSSES
]


@pytest.mark.parametrize("model", STREAMING, ids=repr)
def test_chunks_pickles_sparse_rows_predictions_and_refusals_change_nothing(model):
    whole, pieces = clone(model).partial_fit(X, Y), clone(model)
    cuts = [0, 1, 2, *np.sort(np.random.default_rng(0).choice(np.arange(3, 600), 12, replace=False)), 600]
    for start, stop in itertools.pairwise(cuts):
        pieces.partial_fit(sparse.csr_array(X[start:stop]) if start % 2 else X[start:stop], Y[start:stop]).predict(X)
        pieces = pickle.loads(pickle.dumps(pieces))
        with pytest.raises(ValueError, match="NaN"):
            pieces.partial_fit(np.vstack([X[:1], X[:1] * np.nan]), Y[:2])
    assert_allclose(pieces.predict(X), whole.predict(X), atol=1e-8)
    assert whole.score(X, Y) > 0.7


@pytest.mark.parametrize("model", STREAMING, ids=repr)
def test_the_model_follows_the_units(model):
    units = np.geomspace(1e-5, 1e5, 12)
    plain, scaled = clone(model).partial_fit(X, Y), clone(model).partial_fit((X + 50) * units, (Y - 7) * 1e4)
    assert_allclose(scaled.coef_ * units / 1e4, plain.coef_, atol=1e-5)


@pytest.mark.parametrize("model", [m for m in STREAMING if not isinstance(m, sb.SeqSEW)], ids=repr)
def test_the_state_does_not_grow(model):
    model = clone(model).partial_fit(X, Y)
    size = len(pickle.dumps(model))
    for chunk in PROBLEM.stream(20_000):
        model.partial_fit(*chunk)
    assert len(pickle.dumps(model)) < 1.05 * size


def test_the_calibrated_mixture_is_clipped_and_near_its_best_expert():
    model = sb.CalibratedSAEW(fit_intercept=False).fit(X, Y)
    assert np.abs(model.predict(100 * X)).max() <= np.abs(Y).max() * (1 + 1e-12)
    assert procedures.calibration(0)[1]["gap"] < 0.6


@pytest.mark.parametrize("learner", [sb.ExponentiatedGradient, sb.BOA, sb.SAEW, sb.RDA, sb.CalibratedSAEW])
def test_a_rare_column_whose_first_entry_is_small_gets_no_huge_slope(learner):
    for seed in range(4):
        problem = sb.make_problem(2000, 1000, 20, design="sparse", density=0.02, random_state=seed)
        coef = learner().fit(problem.X, problem.y).coef_
        assert np.abs(coef[problem.coef == 0]).max() < 0.5  # the true slopes are 1 in size
        assert np.all(coef[problem.support] * problem.coef[problem.support] >= 0)
        assert problem.excess_risk(coef) < 0.75 * problem.excess_risk(0 * coef)


@pytest.mark.parametrize("design", ["gaussian", "toeplitz", "equicorrelated", "blocks"])
@pytest.mark.parametrize("quantile", [None, 0.8])
def test_the_exact_excess_risk_is_the_streams(design, quantile):
    problem, w = sb.make_problem(1, 12, 3, design=design, noise=0.5), np.linspace(-0.2, 0.4, 12)

    def loss(u):
        return np.mean(u**2 if quantile is None else u * (quantile - (u < 0)))

    best = 0.5 * 0.841621 * (quantile is not None)
    measured = np.mean(
        [loss(y - X @ w - 0.3) - loss(y - X @ problem.coef - best) for X, y in problem.stream(100_000, 10_000)]
    )
    assert problem.excess_risk(w, 0.3, quantile) == pytest.approx(measured, rel=0.02)
