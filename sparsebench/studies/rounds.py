"""Timing rivals on one problem in rounds, so that the ratio of their times has an interval."""

import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from statistics import median
from typing import Any, TypeVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sparsebench.harness.measure import Row, describe
from sparsebench.harness.timing import timed
from sparsebench.harness.uncertainty import median_standard_error

Key = TypeVar("Key", bound=Hashable)
ROUNDS = 7
_LEAST_ROUNDS, _ENOUGH = 3, 2.0  # a slow call leaves after these rounds, once it has taken these seconds


def time_columns(samples: Sequence[float]) -> Row:
    """The median of some times, its standard error, and their number."""
    return {"seconds": median(samples), "seconds_se": median_standard_error(samples), "repeats": len(samples)}


def in_rounds(calls: Mapping[Key, Callable[[], Any]], repeats: int = 3) -> dict[Key, Row]:
    """The `time_columns` of each call. In a round, a quick call takes the median of `repeats` times.

    The calls take turns, so that a drift in the machine's pace widens the interval and favours none of them.
    """
    samples: dict[Key, list[float]] = {key: [] for key in calls}
    for finished in range(ROUNDS):
        for key, call in calls.items():
            if finished < _LEAST_ROUNDS or sum(samples[key]) < _ENOUGH:
                samples[key].append(timed(call, repeats).seconds)
    return {key: time_columns(times) for key, times in samples.items()}


def race(calls: Mapping[str, Callable[[], Any]], score: Callable[[Any], Row], repeat: bool) -> list[Row]:
    """A row for each solver: its status, its time, and the score of its result."""
    rows: dict[str, Row] = {}
    for solver, call in calls.items():
        try:
            with warnings.catch_warnings(record=True, action="always") as caught:
                timing = timed(call, 1)
        except ModuleNotFoundError as error:
            rows[solver] = {"status": f"skipped: {error}", "seconds": np.nan}
        except Exception as error:
            rows[solver] = {"status": f"failed: {describe(error)}", "seconds": np.nan}
        else:
            gave_up = any(issubclass(warning.category, ConvergenceWarning) for warning in caught)
            rows[solver] = {"status": "not converged" if gave_up else "ok", "seconds": timing.seconds}
            rows[solver] |= score(timing.result)
    if repeat:
        for solver, times in in_rounds({name: calls[name] for name in rows if rows[name]["status"] == "ok"}, 1).items():
            rows[solver] |= times
    return [{"solver": solver, **row} for solver, row in rows.items()]
