"""Claims are judged on every measurement that they read, and on what the estimators return."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sparsebench import Boosting, MirrorDescent, make_problem
from sparsebench.harness.store import read_table
from sparsebench.studies import all_studies
from sparsebench.studies.descent import mirror, relatives
from sparsebench.studies.study import Claim, every

REFERENCE = Path(__file__).parents[1] / "results/reference"
PAPERS = ["recovery", "paths", "correlated", "mirror", "relatives", "acceleration", "quantile", "procedures"]


def judge_with_a_gap(study, column, where):
    """Each claim, before and after one of the stored measurements goes missing."""
    rows, judge = read_table(REFERENCE / f"{study}.csv"), all_studies()[study].claims
    before = judge(rows)
    rows.loc[rows.query(where).index[0], column] = np.nan
    return list(zip(before, judge(rows), strict=True))


def test_an_infinite_measurement_fails():
    assert Claim("ratio", "", np.inf, low=8).verdict == Claim("log", "", -np.inf, high=-9).verdict == "fails"


@pytest.mark.parametrize(
    ("values", "verdict"),
    [([1, 1.2], "holds"), ([1.15, 0.88], "fails"), ([0.95, 1.3], "fails"), ([1, np.nan], "fails"), ([], "fails")],
)
def test_every_value_must_be_in_the_band(values, verdict):
    assert every("", "", values, 0.9, 1.2).verdict == verdict


@pytest.mark.parametrize(
    ("study", "words", "column", "where"),
    [
        ("acceleration", "in nearly every run of 2000 rows", "log_error", "part == 'main' and solver == 'boa'"),
        ("acceleration", "first restarts in a smaller ball", "first_restart", "part == 'main' and solver == 'saew'"),
        (
            "acceleration",
            "logarithm of the number of columns",
            "cumulative_risk",
            "n_features == 50 and solver == 'saew'",
        ),
        ("acceleration", "SAEW's squared error after 2000 rows", "log_error", "part == 'main' and solver == 'saew'"),
        (
            "acceleration",
            "500 columns, the risk of SAEW's",
            "cumulative_risk",
            "part == 'long' and solver == 'saew' and n_samples == 100000",
        ),
        ("quantile", "BOA's squared error after 2000 rows", "log_error", "part == 'd = 500' and solver == 'boa'"),
        ("correlated", "never diverges", "diverged", "step == 'guarded'"),
        ("correlated", "beats the best Lasso", "squared_error", "n_samples == 4000"),
        ("mirror", "nearly the least error", "ratio", "part == 'offset'"),
        ("mirror", "becomes hyperbolic mirror descent", "gap", "step_size == 1e-4"),
        ("paths", "With 500 rows", "leak", "part == 'start' and n_samples == 500"),
        ("paths", "within 0.6% of the least l1 norm", "loss", "n_nonzero == 15 and init_scale == 1e-8"),
        ("procedures", "meets its regret bounds", "ratio", "part == 'regret'"),
        ("recovery", "rows are enough", "squared_error", "part == 'linear'"),
        ("relatives", "ISTA and FISTA find the exact", "gap", "method == 'fista'"),
        ("relatives", "at most 150 iterations", "n_iter", "solver == 'lasso-ista'"),
    ],
)
def test_one_missing_measurement_fails_its_claim(study, words, column, where):
    ((before, after),) = [pair for pair in judge_with_a_gap(study, column, where) if words in pair[0].name]
    assert np.isfinite(before.measured)
    assert after.verdict == "fails"


@pytest.mark.parametrize(
    ("study", "column", "where"),
    [
        ("robustness", "over_counterpart", "solver == 'hadamard-cv' and n_samples >= 40"),
        ("robustness", "miss", "solver == 'online, pinball'"),
        ("streaming", "log_error", "part == 'correlation 0.5' and solver == 'online'"),
        ("everywhere", "mse_over_peer", "solver == 'hadamard-cv' and call == 'fit'"),
        ("kernel", "copies", "part == 'growth'"),
        ("scaling", "error_over_target", "setting == 'holdout'"),
    ],
)
def test_one_missing_measurement_is_not_passed_over(study, column, where):
    pairs = judge_with_a_gap(study, column, where)
    lost = [after for before, after in pairs if np.isfinite(before.measured) and not np.isfinite(after.measured)]
    assert {claim.verdict for claim in lost} == {"fails"}


@pytest.mark.parametrize("study", PAPERS)
def test_a_papers_claims_are_named_in_words_and_its_figures_are_labelled(study):
    rows, declared = read_table(REFERENCE / f"{study}.csv"), all_studies()[study]
    names = [claim.name for claim in declared.claims(rows)]
    assert len(set(names)) == len(names)
    assert all(len(name.split()) >= 5 and not re.match(r"C?\d|Its? ", name) for name in names)
    assert re.search(r"\d", declared.finding(rows))
    assert not re.search(r"\bnan\b", declared.finding(rows))
    assert all(plot.title and plot.x_label for plot in declared.plots)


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
