"""Type names and the argument check that every layer shares."""

from collections.abc import Collection
from difflib import get_close_matches
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, Any]
Matrix: TypeAlias = Any  # a NumPy array, or a SciPy sparse array or matrix
Split: TypeAlias = tuple[Array, Array]  # training rows, held-out rows

# The types of X that are read as they are. Any other is converted to the first.
STORED_TYPES = [np.float64, np.float32, np.int8, np.uint8, np.int16, np.bool_]


def check_choice(kind: str, value: object, choices: Collection[str]) -> None:
    """Raise a ValueError that lists the choices, and the nearest one, unless `value` is among them."""
    if isinstance(value, str) and value in choices:
        return
    nearest = get_close_matches(str(value), list(choices), n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    raise ValueError(f"Unknown {kind} {value!r}.{hint} Choose from: {', '.join(choices)}.")
