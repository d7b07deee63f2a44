"""The valid range of each parameter, declared once for all estimators that take it."""

from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np


class Valid(NamedTuple):
    """A test, and the words for the values that pass it. `a | b` allows both kinds."""

    words: str
    test: Callable[[Any], bool]

    def __or__(self, other: "Valid") -> "Valid":
        return Valid(f"{self.words} or {other.words}", lambda value: self.test(value) or other.test(value))


def one_of(*choices: str | None) -> Valid:
    """These strings, or None."""
    return Valid(" or ".join(map(repr, choices)), lambda v: isinstance(v, str | None) and v in choices)


def list_of(each: Valid) -> Valid:
    """A list, tuple or array of at least one such value."""

    def test(values: Any) -> bool:
        items = np.asarray(values, dtype=object)
        return items.ndim == 1 and items.size > 0 and all(map(each.test, items))

    return Valid("a list of such", test)


FLAG = Valid("True or False", lambda v: isinstance(v, bool | np.bool_))
COUNT = Valid("an integer of at least 1", lambda v: isinstance(v, Integral) and int(v) >= 1)
POSITIVE = Valid("a positive number", lambda v: isinstance(v, Real) and 0 < float(v) < np.inf)
NON_NEGATIVE = Valid("a number of at least 0", lambda v: isinstance(v, Real) and 0 <= float(v) < np.inf)
FRACTION = Valid("a number between 0 and 1", lambda v: isinstance(v, Real) and 0 < float(v) < 1)
SHARE = Valid("a number from 0 to 1", lambda v: isinstance(v, Real) and 0 <= float(v) <= 1)

_FLAGS = (
    "averaged",
    "store_plays",
    "truncate",
    "copy_X",
    "early_stopping",
    "fit_intercept",
    "positive",
    "relax",
    "standardize",
    "store_path",
    "warm_start",
)
RANGES = {
    **dict.fromkeys(_FLAGS, FLAG),
    **dict.fromkeys(("horizon", "n_nonzero", "n_sweeps"), COUNT),
    **dict.fromkeys(("noise", "prior_scale", "radius"), POSITIVE | one_of("auto")),
    **dict.fromkeys(("delta", "quantile"), FRACTION),
    "gradient_bound": NON_NEGATIVE,
    "kappa": POSITIVE,
    "learner": one_of("boa", "eg"),
    "loss": one_of("squared_error", "pinball"),
    "rate": one_of("adaptive", "fixed", "doubling"),
    "tuning": one_of("tuned", "theory"),
    "alpha": NON_NEGATIVE,
    "engine": one_of("auto", "dense"),
    "eps": POSITIVE,
    "gamma": POSITIVE | one_of("auto"),
    "init_scale": POSITIVE | one_of("auto"),
    "l1_ratio": SHARE,
    "max_iter": COUNT,
    "method": one_of("l2", "stagewise", "steepest"),
    "mirror": one_of("hyperbolic", "euclidean"),
    "record_every": COUNT,
    "rule": one_of("min", "1se"),
    "schedule": one_of("increasing", "constant"),
    "selection": one_of("cyclic", "random"),
    "solver": one_of("cd", "ista", "fista", "hoff", "lars"),
    "step_size": POSITIVE | one_of("auto"),
    "tol": NON_NEGATIVE,
    "validation_fraction": FRACTION,
}


def check_parameters(owner: str, values: Mapping[str, Any], **special: Valid) -> None:
    """Raise a ValueError for the first value outside its range; `special` overrides the usual ranges."""
    for name, value in values.items():
        valid = special.get(name) or RANGES.get(name)
        if valid and not valid.test(value):
            raise ValueError(f"The {name!r} parameter of {owner} must be {valid.words}. Got {value!r}.")
