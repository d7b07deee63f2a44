"""The gate's statistics, its verdicts and its loop, on simulated machines."""

import math
from contextlib import contextmanager
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import binom

from sparsebench.gate import pairs, sampling
from sparsebench.gate.judge import THRESHOLDS, exit_status, judge, read_thresholds
from sparsebench.gate.pairs import Pairs, median_interval

TIME, ERROR, STEPS, MEMORY = (
    f"gate.Solver_lasso.{m}" for m in ("time_fit", "track_squared_error", "track_n_iter", "track_peak_bytes")
)


@pytest.mark.parametrize("n", [6, 8, 9, 17, 40, 1500])
def test_the_interval_is_the_narrowest_that_holds_the_median(n):
    low, median, high = median_interval(list(np.random.default_rng(n).permutation(n)))
    assert (median, high) == ((n - 1) / 2, n - 1 - low)
    assert binom.cdf(low, n, 0.5) <= 0.025 < binom.cdf(low + 1, n, 0.5)


def test_a_block_cancels_drift_and_the_cost_of_taking_turns():
    ticks, order = count(), []

    def fit(side):
        cold = not order or order[-1] != side
        order.append(side)
        return 1 + next(ticks) / 10 + (0.5 if cold else 0)

    fit("a")
    taken = Pairs()
    taken.take_round(lambda: fit("a"), lambda: fit("b"), timing=True)
    assert "".join(order[1:9]) == "abbaabba"
    assert taken.ratio(0) == pytest.approx((1, 1, 1))


@pytest.fixture
def simulate(monkeypatch):
    """The gate's loop on one benchmark. `head(round)` and `base(round)` give a call's value."""

    def run(head, base, name=TIME, most=20):
        clock, rounds = SimpleNamespace(now=0.0), count(1)

        def spend(value):
            clock.now += 0.05
            return value

        @contextmanager
        def processes(*_):
            number = next(rounds)
            yield [SimpleNamespace(call=lambda _, side=side: spend(side(number))) for side in (base, head)]

        monkeypatch.setattr(pairs, "time", SimpleNamespace(monotonic=lambda: clock.now))
        monkeypatch.setattr(sampling, "processes", processes)
        monkeypatch.setattr(sampling, "idlest_core", lambda: None)
        once = {name: Pairs([base(0)], [head(0)])}
        measured = sampling.sample_until_decided(None, None, once, THRESHOLDS, most, lambda _: None)
        table = judge(measured, [name], THRESHOLDS)
        return exit_status(table), table["verdict"].item(), measured[name].rounds

    return run


def noisy(level, rng):
    """5% of jitter, and a burst that slows one call in twenty by half."""
    return lambda _: level * rng.lognormal(0, 0.05) * (1.5 if rng.random() < 0.05 else 1)


def test_a_fifth_slower_is_caught_and_no_change_passes(simulate):
    rng = np.random.default_rng(0)
    assert {simulate(noisy(1.2, rng), noisy(1, rng))[:2] for _ in range(100)} == {(1, "regression")}
    assert {simulate(noisy(1, rng), noisy(1, rng))[:2] for _ in range(100)} == {(0, "ok")}
    assert simulate(noisy(0.5, rng), noisy(1, rng)) == (0, "improved", 1)


def test_one_odd_process_neither_convicts_nor_clears(simulate):
    rng = np.random.default_rng(1)
    usual, slow = noisy(1, rng), noisy(1.6, rng)
    assert simulate(lambda number: (slow if number == 1 else usual)(number), usual)[:2] == (0, "ok")
    assert simulate(lambda number: (usual if number == 2 else slow)(number), usual)[:2] == (1, "regression")


def test_what_stays_at_the_threshold_is_undecided(simulate):
    assert simulate(lambda number: 1.2 if number % 2 else 1.0, lambda _: 1.0, most=5) == (3, "undecided", 5)


@pytest.mark.parametrize(("name", "passes", "fails"), [(ERROR, 1.05, 1.2), (STEPS, 1.05, 1.2), (MEMORY, 1.15, 1.3)])
def test_each_measure_has_its_own_threshold(simulate, name, passes, fails):
    assert simulate(lambda _: passes * 1e6, lambda _: 1e6, name) == (0, "ok", 0)
    assert simulate(lambda _: fails * 1e6, lambda _: 1e6, name)[:2] == (1, "regression")


def test_a_random_error_that_looked_worse_once_is_no_alarm(simulate):
    usual = noisy(1, np.random.default_rng(2))
    assert simulate(lambda number: usual(number) if number else 2, usual, ERROR)[:2] == (0, "ok")


def test_a_fit_that_fails_later_fails_the_gate(simulate):
    assert simulate(lambda number: math.nan if number else 1.0, lambda _: 1.0)[:2] == (1, "failed")


def outcome(measured, at_head=None):
    table = judge(measured, measured if at_head is None else at_head, THRESHOLDS)
    return exit_status(table), *table.loc[0, ["verdict", "benchmark"]]


def test_missing_and_new_benchmarks():
    same, new = {TIME: Pairs([1], [1]), STEPS: Pairs([5], [5])}, "gate.Other.time_fit"
    assert outcome(same, [TIME]) == (1, "vanished", STEPS)
    assert outcome(same | {TIME: Pairs([math.nan], [1])}) == (2, "no baseline", TIME)
    assert outcome(same | {new: Pairs([], [math.nan])}) == (1, "failed", new)
    assert outcome({new: Pairs([], [1])}) == (2, "new", new)
    table = judge(same, [*same, new], THRESHOLDS)
    assert (exit_status(table), table["verdict"].iloc[-1]) == (0, "new")


def test_a_change_in_next_to_nothing_is_no_alarm():
    assert outcome({ERROR: Pairs([0.0], [1e-17])})[0] == 0


def test_thresholds_come_from_pyproject(tmp_path):
    path = tmp_path / "pyproject.toml"
    path.write_text("[tool.sparsebench.gate]\ntime = 2")
    assert read_thresholds(path) == THRESHOLDS | {"time": 2}
    path.write_text("[tool.sparsebench.gate]\ntiem = 2")
    with pytest.raises(ValueError, match="Did you mean 'time'"):
        read_thresholds(path)
