"""Claims are judged on every measurement that they read, and on what the estimators return."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sparsebench import Boosting, MirrorDescent, make_problem
from sparsebench.harness.store import read_table
from sparsebench.studies import all_studies, mirror, relatives
from sparsebench.studies.study import Claim, every

REFERENCE = Path(__file__).parents[1] / "results/reference"


def judge(study, rows):
    return {claim.name: claim for claim in all_studies()[study].claims(rows)}


def test_an_infinite_measurement_fails():
    assert Claim("ratio", "", np.inf, low=8).verdict == Claim("log", "", -np.inf, high=-9).verdict == "fails"


@pytest.mark.parametrize(
    ("values", "verdict"),
    [([1, 1.2], "holds"), ([1.15, 0.88], "fails"), ([0.95, 1.3], "fails"), ([1, np.nan], "fails"), ([], "fails")],
)
def test_every_value_must_be_in_the_band(values, verdict):
    assert every("", "", values, 0.9, 1.2).verdict == verdict


@pytest.mark.parametrize(
    ("study", "claim", "column", "where"),
    [
        ("acceleration", "1 runs", "log_error", "part == 'main' and solver == 'boa'"),
        ("acceleration", "4 first", "first_restart", "part == 'main' and solver == 'saew'"),
        ("acceleration", "12 SAEW", "cumulative_risk", "n_features == 50 and solver == 'saew'"),
        ("acceleration", "1 SAEW", "log_error", "part == 'main' and solver == 'saew'"),
        ("acceleration", "6 step", "cumulative_risk", "part == 'long' and solver == 'saew' and n_samples == 100000"),
        ("quantile", "9 BOA", "log_error", "part == 'd = 500' and solver == 'boa'"),
        ("robustness", "hadamard-cv tail", "over_counterpart", "solver == 'hadamard-cv' and n_samples >= 40"),
        ("robustness", "stream coverage", "miss", "solver == 'online, pinball'"),
        ("streaming", "lasso", "log_error", "part == 'correlation 0.5' and solver == 'online'"),
        ("correlated", "C15 guard", "diverged", "step == 'guarded'"),
        ("correlated", "C16", "squared_error", "n_samples == 4000"),
        ("everywhere", "error", "mse_over_peer", "solver == 'hadamard-cv' and call == 'fit'"),
        ("kernel", "memory", "copies", "part == 'growth'"),
        ("mirror", "C18 stop", "ratio", "part == 'offset'"),
        ("mirror", "C19", "gap", "step_size == 1e-4"),
        ("paths", "C10 support", "leak", "part == 'start' and n_samples == 500"),
        ("paths", "C11 excess", "loss", "n_nonzero == 15 and init_scale == 1e-8"),
        ("procedures", "15", "ratio", "part == 'regret'"),
        ("recovery", "C13", "squared_error", "part == 'linear'"),
        ("relatives", "C23", "gap", "method == 'fista'"),
        ("relatives", "C5 ISTA", "n_iter", "solver == 'lasso-ista'"),
        ("scaling", "C4", "error_over_target", "setting == 'holdout'"),
    ],
)
def test_one_missing_measurement_fails_its_claim(study, claim, column, where):
    rows = read_table(REFERENCE / f"{study}.csv")
    assert np.isfinite(judge(study, rows)[claim].measured)
    rows.loc[rows.query(where).index[0], column] = np.nan
    assert judge(study, rows)[claim].verdict == "fails"


def test_the_risks_from_fits_are_those_of_the_spectral_filters():
    risks = pd.DataFrame(mirror.ridge(50, 0, 0)).pivot_table("risk", "penalty", "method")
    _, singular_values, V = np.linalg.svd(make_problem(100, 50, 0, design="equicorrelated", correlation=0).X)
    truth, s = np.random.default_rng(0).normal(0, 50**-0.5, 50), singular_values**2 / 100
    penalties = risks.index.to_numpy()[:, None]
    for method, kept in {"gradient descent": 1 - np.exp(-s / penalties), "ridge": s / (s + penalties)}.items():
        exact = ((1 - kept) ** 2 * (V @ truth) ** 2 + kept**2 / (100 * s)).sum(axis=1)
        np.testing.assert_allclose(risks[method], exact, rtol=0.01)


def test_a_descent_that_runs_twice_as_long_is_not_near_ridge(monkeypatch):
    def too_long(mirror, max_iter, **options):
        return MirrorDescent(mirror, max_iter=2 * max_iter, **options)

    monkeypatch.setattr(mirror, "MirrorDescent", too_long)
    assert mirror.ridge(50, 0, 0)[0]["ratio"] > 1.69


def test_a_stagewise_fit_that_stalls_does_not_follow_the_lasso(monkeypatch):
    monkeypatch.setattr(relatives, "Boosting", lambda *given, **options: Boosting(*given, **options | {"max_iter": 1}))
    assert np.isnan(relatives.stagewise(0.1)[0]["gap"])
