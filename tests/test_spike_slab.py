"""The spike-and-slab sampler against enumeration and its own prior, and what the estimator promises."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, sparse, special, stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression, RidgeCV

from sparsebench import SpikeSlabRegressor, compare, make_problem
from sparsebench.engines.averaging import spike_slab as engine
from sparsebench.engines.averaging import subsets
from sparsebench.estimators.inputs import check_data
from sparsebench.kernels.averaging import slab as prior
from sparsebench.kernels.averaging.slab import Parameters, slab_of
from sparsebench.problems.genotypes import mosaic_genotypes
from sparsebench.problems.mixture import mixed_problem

NONE = np.empty(0, np.int64)


@pytest.mark.parametrize(("precision", "score"), [(4.0, 0.0), (30.0, -25.0), (0.0, 0.0), (9.0, 40.0)])
def test_one_effects_posterior_is_the_integral(precision, score):
    slab, w = slab_of(Parameters(0.1, 0.8, 1.5, 1.0)), np.linspace(-40, 40, 40_001)
    density = sum(weight * stats.norm.pdf(w, mean, np.sqrt(var)) for weight, mean, var in zip(*slab, strict=True))
    density *= np.exp(score * w - precision * w**2 / 2)
    factor, first, second = (integrate.trapezoid(density * w**power, w) for power in range(3))
    effect = prior.effect_given(prior.shrinkage_of(slab, precision), score)
    assert prior.inclusion_probability(effect, 0.2) == pytest.approx(0.2 * factor / (1 + 0.2 * factor))
    assert_allclose(prior.moments(effect), [first / factor, second / factor], atol=1e-9)


def draw_parameters(rng, d, count=None):
    """From the prior, with a noise of 1: only its ratio to the size matters."""
    shares = (np.arange(10_000) + 0.5) / 10_000
    density = (1 - shares) / (shares + 1 / d)
    share, explained = rng.choice(shares, count, p=density / density.sum()), rng.random(count)
    spread = 1 + prior.WIDE_WEIGHT * (prior.WIDE_VARIANCE - 1)
    size = np.sqrt(explained / (1 - explained) / (share * d * spread))
    return Parameters(share, size, rng.uniform(0, prior.MOST_EVEN, count), 1.0)


def enumerated(design, rng, per_support=300):
    """Inclusion probabilities and means from every support. On each, the coefficients and the noise are integrated
    exactly, and the prior's parameters and the slab's parts by draws from the prior."""
    d, n = design.n_features, design.rows.size
    A = design.copy_columns(np.arange(d), np.empty((d, n)))
    gram, drawn = A @ A.T, draw_parameters(rng, d, 500_000)
    slab = slab_of(drawn)
    centres, variances = (np.column_stack(np.broadcast_arrays(*parts)) for parts in (slab.means, slab.variances))
    chances = [drawn.share**k * (1 - drawn.share) ** (d - k) for k in range(d + 1)]  # of one support of size k
    given_size = [rng.choice(500_000, 50_000, p=chance / chance.sum()) for chance in chances]
    log_priors = np.log(np.mean(chances, axis=1))
    noise = design.null * np.geomspace(0.05, 2, 25)  # a grid, even in the logarithm as its prior is
    supports, weights, means = np.array(list(product([False, True], repeat=d))), [], []
    for support in supports:
        k = support.sum()
        rows, labels = rng.choice(given_size[k], (per_support, 1)), rng.choice(3, (per_support, k), p=slab.weights)
        centre, variance = centres[rows, labels], variances[rows, labels]
        precision = n * gram[support][:, support] + np.eye(k) / variance[:, None]
        sides = np.stack([np.broadcast_to(n * design.z[support], centre.shape), centre / variance], axis=2)
        solved = np.linalg.solve(precision, sides)
        forms, unit = sides.transpose(0, 2, 1) @ solved, np.sqrt(noise)[:, None]
        fit = (forms[:, 0, 0] - n * design.null) / unit**2 + 2 * forms[:, 0, 1] / unit + forms[:, 1, 1]
        cost = (centre**2 / variance + np.log(variance)).sum(axis=1) + np.linalg.slogdet(precision)[1]
        logs = (fit - cost) / 2 - (n - 1) * np.log(unit)
        relative = np.exp(logs - logs.max())
        weights.append(logs.max() + np.log(relative.sum()) + log_priors[k])
        posterior, mean = relative / relative.sum(), np.zeros(d)
        mean[support] = posterior.sum(axis=0) @ solved[..., 0] + (posterior * unit).sum(axis=0) @ solved[..., 1]
        means.append(mean)
    weights = special.softmax(weights)
    return weights @ supports, weights @ np.array(means)


@pytest.fixture(scope="module")
def dozen():
    problem = make_problem(30, 12, 2, design="toeplitz", correlation=0.85, snr=1, random_state=3)
    X = problem.X * (np.abs(problem.X) > 0.2)
    design = check_data(None, X, problem.y).design(fit_intercept=True, standardize=True)
    return X, problem.y, *enumerated(design, np.random.default_rng(0))


def chain_means(X, y, n_rounds, on_subsets):
    design = check_data(None, X, y).design(True, standardize=True)
    chain = engine.Chain(design, NONE, np.zeros(12), design.null, np.random.default_rng(1))
    if on_subsets:
        chain.subsets._rates = np.linspace(0.25, 1, 12)
    return engine.Sums(*chain.run(n_rounds).means)


@pytest.mark.parametrize("way", ["all columns", "subsets", "part core"])
def test_the_chain_agrees_with_enumeration_on_a_dozen_columns(dozen, way, monkeypatch):
    X, y, inclusion, mean = dozen
    if way == "part core":
        monkeypatch.setattr(subsets, "_WHOLE_CORE", 4)
        monkeypatch.setattr(subsets, "_PART_CORE", 4)
    found = chain_means(X, y, 4000, on_subsets=way != "all columns")
    assert 0.3 < inclusion.max() < 0.95
    assert_allclose(found.inclusion, inclusion, atol=0.025)
    assert_allclose(found.mean, mean, atol=0.025 * y.std())


def test_on_sparse_columns_it_is_the_same_chain(dozen):
    X, y, *_ = dozen
    assert_allclose(*(chain_means(given, y, 200, on_subsets=True) for given in (sparse.csc_array(X), X)), atol=1e-9)


def test_simulation_based_calibration():
    """The truth, drawn from the prior, ranks uniformly among the posterior's draws (Talts and others, 2018)."""
    rng, (n, d), ranks = np.random.default_rng(0), (25, 8), []
    X = make_problem(n, d, 1, design="toeplitz", correlation=0.8).X
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    for _ in range(300):
        parameters = draw_parameters(rng, d)
        weights, means, variances = map(np.array, slab_of(parameters))
        labels = rng.choice(3, d, p=weights)
        w = rng.normal(means[labels], np.sqrt(variances[labels])) * (rng.random(d) < parameters.share)
        design = check_data(None, X, X @ w + rng.standard_normal(n)).design(True, standardize=True)
        draws = engine.sample_posterior(design, NONE, np.zeros(d), design.null, 0.1, 480, rng).draws.toarray()
        both = np.vstack([w, draws])
        statistics = both[:, 0], np.count_nonzero(both, axis=1), np.sum((design.y - both @ X.T) ** 2, axis=1)
        ranks.append([(np.sum(s < s[0]) + rng.random() * np.sum(s == s[0])) / s.size for s in statistics])
    assert min(stats.kstest(column, "uniform").pvalue for column in np.transpose(ranks)) > 0.005


def test_a_clear_signal_gets_the_oracles_error_and_standard_errors():
    problem = make_problem(200, 3000, 8, design="toeplitz", random_state=1)
    model, held = SpikeSlabRegressor().fit(problem.X, problem.y), problem.X[:, problem.support]
    oracle = LinearRegression().fit(held, problem.y).coef_ - problem.coef[problem.support]
    assert_array_equal(model.support_, problem.support)
    assert np.sum((model.coef_ - problem.coef) ** 2) < 1.2 * oracle @ oracle
    errors = model.noise_std_ * np.sqrt(np.linalg.inv(200 * np.cov(held.T)).diagonal())
    assert_allclose(model.coef_std_[problem.support], errors, rtol=0.15)


def test_a_dense_signal_gets_ridges_error():
    rng = np.random.default_rng(0)
    X, coef = rng.standard_normal((200, 150)), rng.normal(0, 0.12, 150)
    y = X @ coef + rng.standard_normal(200)
    ours, ridge = (m.fit(X, y).coef_ - coef for m in (SpikeSlabRegressor(), RidgeCV(np.geomspace(1, 1e4, 30))))
    assert ours @ ours < 1.15 * ridge @ ridge


@pytest.mark.parametrize("n_features", [20, 3000])
def test_exact_duplicates_share_their_probability(n_features):
    problem = make_problem(150, n_features, 3)
    first = problem.support[0]
    X = np.column_stack([problem.X, problem.X[:, first], -2 * problem.X[:, first]])
    chances = SpikeSlabRegressor().fit(X, problem.y).inclusion_probability_[[first, -2, -1]]
    assert chances.sum() == pytest.approx(1, abs=0.25)
    assert_allclose(chances, chances.mean(), atol=0.08)


def test_pure_noise_has_no_support_and_an_exact_fit_is_found():
    problem = make_problem(80, 400, 4, noise=0)
    assert not SpikeSlabRegressor().fit(problem.X, np.random.default_rng(0).normal(size=80)).support_.size
    assert_allclose(SpikeSlabRegressor().fit(problem.X, problem.y).coef_, problem.coef, atol=1e-5)


def test_precision_weights_count_every_row_and_unrelated_ones_count_fewer():
    rng = np.random.default_rng(0)
    X, weight, noise = rng.normal(size=(4000, 2)), rng.lognormal(0, 0.7, 4000), rng.normal(size=4000)
    for y, expected in (noise / np.sqrt(weight), 4000), (noise, weight.sum() ** 2 / (weight @ weight)):
        design = check_data(None, X, y, weight).design(fit_intercept=True, standardize=True)
        assert engine.informative_rows(design, np.zeros(2)) == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize("seed", [100_396, 101_478])
def test_very_uneven_weights_do_not_hide_a_clear_signal(seed):
    problem = mixed_problem(seed)
    model = SpikeSlabRegressor().fit(problem.X, problem.y, problem.weight)
    assert problem.test_mse(model.predict(problem.X_test)) < 3


def test_with_only_covariates_it_is_least_squares_with_its_intervals():
    problem = make_problem(40, 4, 4, design="toeplitz")
    X, y, new = problem.X + 50, problem.y, 50 + 4 * np.eye(4)
    model = SpikeSlabRegressor(unpenalized=range(4), tol=0.02).fit(X, y)
    with_ones, new_with_ones = (np.column_stack([rows, np.ones(len(rows))]) for rows in (X, new))
    solution, (squares,) = np.linalg.lstsq(with_ones, y)[:2]
    leverage = np.sum(new_with_ones @ np.linalg.inv(with_ones.T @ with_ones) * new_with_ones, axis=1)
    for layout in np.asarray, sparse.csc_array:
        mean, std = model.predict(layout(new), return_std=True)
        assert_allclose(mean, new_with_ones @ solution, atol=0.05)
        assert_allclose(std, np.sqrt(squares / (40 - 5 - 2) * (1 + leverage)), rtol=0.12)


def test_covariates_go_by_name_may_be_collinear_and_absorb_their_part_of_y():
    problem = make_problem(100, 200, 3, noise=0.5, random_state=1)
    frame = pd.DataFrame(problem.X).add_prefix("x").assign(age=np.linspace(20, 70, 100))
    frame["months"] = 12 * frame["age"]
    plain, moved = (
        SpikeSlabRegressor(unpenalized=["age", "months"]).fit(frame, problem.y + slope * frame["age"])
        for slope in (0, 30)
    )
    assert_array_equal(plain.support_, [*problem.support, 200, 201])
    assert_allclose(moved.predict(frame), plain.predict(frame) + 30 * frame["age"], atol=1e-6)
    assert_allclose(moved.predict(frame, return_std=True)[1], plain.predict(frame, return_std=True)[1], rtol=1e-6)


def test_integers_give_the_model_of_their_values_even_without_a_whole_gram(monkeypatch):
    monkeypatch.setattr(subsets, "_WHOLE_CORE", 20)
    monkeypatch.setattr(subsets, "_PART_CORE", 20)
    X = mosaic_genotypes(200, 1500, switch=0.5)
    y = X[:, [10, 700]] @ [1.0, -1.0] + np.random.default_rng(0).normal(0, 0.5, 200)
    small, large = (SpikeSlabRegressor().fit(values, y) for values in (X, X.astype(float)))
    assert_array_equal(small.support_, [10, 700])
    assert_allclose(small.predict(X, return_std=True), large.predict(X, return_std=True), atol=0.02)


def test_a_chain_runs_on_until_it_is_precise_or_says_that_it_is_not():
    problem = make_problem(60, 100, 10, snr=1)
    models = [SpikeSlabRegressor(tol=0.02, random_state=seed).fit(problem.X, problem.y) for seed in (0, 1)]
    assert models[0].n_iter_ > SpikeSlabRegressor().fit(problem.X, problem.y).n_iter_
    assert 0 < np.linalg.norm(models[0].coef_ - models[1].coef_) < 3 * 0.02 * np.linalg.norm(models[0].coef_std_)
    with pytest.warns(ConvergenceWarning, match="Monte Carlo error"):
        SpikeSlabRegressor(tol=0.001, max_iter=500).fit(problem.X, problem.y)


def test_a_comparison_counts_the_features_that_it_selects():
    table = compare(make_problem(200, 60, 3, noise=0.3), solvers=["spike-slab"])
    assert table[["n_nonzero", "precision", "recall"]].to_numpy().tolist() == [[3, 1, 1]]
