"""Default folds and holdouts."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from sparsebench.engines.folds import canonical_order, dealt_folds, random_holdout
from sparsebench.estimators.inputs import check_data

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 8)) * (RNG.random((60, 8)) < 0.8)
TARGETS = {"continuous": X[:, 0] + RNG.normal(size=60), "binary": 1.0 * (X[:, 0] + RNG.normal(size=60) > 0)}
SPLITTERS = [dealt_folds, lambda design, groups=None: [random_holdout(design, 0.2, 0, groups)]]


def design(X, y, weight=None):
    return check_data(None, X, y, weight).design(True, True)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_the_order_depends_on_content_alone(target, layout):
    y, rows = TARGETS[target], RNG.permutation(60)
    other = layout((X[rows] * np.geomspace(1e-5, 1e5, 8) * [1, -1, 1, 1, 1, 1, 1, -1])[:, ::-1])
    assert_array_equal(rows[canonical_order(design(other, 7 * y[rows] + 1))], canonical_order(design(X, y)))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("splitter", SPLITTERS)
def test_copies_of_a_row_stay_on_one_side(target, splitter):
    source = RNG.integers(60, size=200)
    copied = design(X[source], TARGETS[target][source])
    assert copied.n_samples == np.unique(source).size
    for train, test in splitter(copied):
        assert train.size + test.size == 200
        assert not set(source[train]) & set(source[test])


def test_rows_that_are_equal_by_chance_are_separate_observations():
    binary = RNG.integers(2, size=(400, 3))
    table = design(binary[:, :2], binary[:, 2])
    assert table.n_samples == 400
    assert [len(np.unique(binary[test], axis=0)) for _, test in dealt_folds(table)] == [8] * 5


@pytest.mark.parametrize("splitter", SPLITTERS)
def test_groups_stay_whole_and_rows_of_no_weight_are_left_out(splitter):
    groups, weight = np.array(list("abcdefghij") * 6), 1.0 * (np.arange(60) % 7 > 0)
    for train, test in splitter(design(X, TARGETS["continuous"], weight), groups=groups):
        assert len(set(groups[test])) == 2
        assert not set(groups[train]) & set(groups[test])
        assert_array_equal(np.sort(np.append(train, test)), np.flatnonzero(weight))


@pytest.mark.parametrize(("groups", "message"), [(np.zeros(60), "single group"), (np.arange(59), "inconsistent")])
def test_useless_groups_are_refused(groups, message):
    with pytest.raises(ValueError, match=message):
        dealt_folds(design(X, TARGETS["binary"]), groups=groups)
