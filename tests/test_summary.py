import numpy as np
import pandas as pd
import pytest
from scipy import stats

from sparsebench.harness.summary import summarise
from sparsebench.harness.uncertainty import is_larger, is_larger_in_pairs, median_standard_error
from sparsebench.report.answer import finding

HARDNESS = np.array([1.0, 3, 9, 27, 81])
WOBBLE = np.array([1.1, 0.9, 1.1, 0.9, 1.02])


def rows_of(solver, errors, seconds, draw="seed", **labels):
    columns = {"solver": solver, draw: range(len(errors)), "test_mse": errors, "seconds": seconds, "status": "ok"}
    return pd.DataFrame(columns | labels)


def race(**labels):
    return pd.concat(
        [
            rows_of("best", HARDNESS, 4.0, **labels),
            rows_of("close", HARDNESS * WOBBLE, 2.0, **labels),
            rows_of("lasso-cv", HARDNESS * 1.05, 8.0, **labels),
            rows_of("sklearn-lasso", HARDNESS * 3, 1.0, **labels),
            rows_of("oracle-least-squares", HARDNESS / 2, 0.1, **labels),
        ]
    )


def test_ties_are_paired_by_seed_whatever_the_order_of_the_rows():
    table = summarise(race().sample(frac=1, random_state=0)).set_index("solver")
    assert set(table.index[table["test_mse_best"]]) == {"best"}
    assert set(table.index[table["test_mse_tied"]]) == {"best", "close"}
    assert set(table.index[table["seconds_tied"]]) == {"sklearn-lasso"}
    assert table.loc["best", "test_mse_se"] == median_standard_error(HARDNESS)


def test_the_finding_names_the_fastest_of_the_most_accurate():
    expected = (
        "best is the most accurate by test MSE, tied with close. The fastest of these is close: against best, it has "
        "1.1x higher error and is 2x faster; against lasso-cv, it has 1.05x higher error and is 4x faster."
    )
    assert finding(summarise(race())) == expected
    both = summarise(pd.concat([race(design="a"), race(design="b")]), ["design"])
    assert finding(both) == f"Over 2 problems, {expected}"
    assert finding(summarise(rows_of("alone", HARDNESS, 1.0))) == finding(pd.DataFrame({"x": [1]})) == ""


@pytest.mark.parametrize("status", ["failed: no", "not converged"])
def test_each_problem_has_the_best_lasso_that_ran_as_its_baseline(status):
    rows = [race(design="a"), rows_of("sklearn-lasso-cv", HARDNESS, 9.0, design="a", status=status)]
    rows += [race(design="b").query("solver != 'lasso-cv'")]
    best = summarise(pd.concat(rows), ["design"]).query("solver == 'best'")
    assert best["baseline"].tolist() == ["lasso-cv", "sklearn-lasso"]
    assert best["seconds_vs_baseline"].tolist() == [0.5, 4]
    assert best["seconds_vs_lasso"].tolist() == [4, 4]


def test_shuffling_the_folds_again_does_not_shrink_their_standard_error():
    once = summarise(rows_of("a", HARDNESS, 1.0, "fold"))
    assert once.loc[0, ["test_mse", "test_mse_se"]].tolist() == pytest.approx([HARDNESS.mean(), stats.sem(HARDNESS)])
    again = summarise(pd.concat(rows_of("a", HARDNESS, 1.0, "fold", seed=seed) for seed in range(9)))
    assert again.loc[0, "test_mse_se"] == pytest.approx(once.loc[0, "test_mse_se"], rel=0.15)


@pytest.mark.parametrize("pairs", [3, 10])
def test_the_tests_agree_with_scipy_and_hold_their_level(pairs):
    first, second = np.random.default_rng(0).lognormal(size=(2, 1000, pairs))
    logs = np.log(first), np.log(second)
    paired = [stats.ttest_rel(*scale, axis=1, alternative="greater").pvalue for scale in ((first, second), logs)]
    verdicts = np.array(list(map(is_larger_in_pairs, first, second)))
    assert (verdicts == (np.minimum(*paired) < 0.025)).all()
    assert 0.01 < verdicts.mean() < 0.05
    unpaired = stats.ttest_ind(*logs, axis=1, alternative="greater").pvalue
    assert list(map(is_larger, first, second)) == list(unpaired < 0.025)
