"""Checking the keys of a study file's tables."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from sparsebench.common import check_choice

Table = dict[str, Any]


def tables_of(given: Any, kind: str, keys: Collection[str] | None, required: Collection[str] = ()) -> list[Table]:
    """The `[[kind]]` tables, each with all the `required` keys, and none but `keys` unless that is None."""
    tables = list(given) if isinstance(given, list | tuple) else [given]
    for table in tables:
        if not isinstance(table, Mapping):
            raise ValueError(f"write each of the {kind} as a [[{kind}]] table.")
        for key in table:
            check_choice(f"key in [[{kind}]]", key, table if keys is None else keys)
        require(table, kind, required)
    return list(map(dict, tables))


def require(table: Mapping[str, Any], kind: str, keys: Collection[str]) -> None:
    """Refuse a table that lacks one of these keys."""
    if missing := [key for key in keys if key not in table]:
        raise ValueError(f"[[{kind}]] needs {', '.join(missing)}.")


def as_list(value: Any) -> list[Any]:
    """The values along an axis, as plain Python values; one value is an axis of its own."""
    if isinstance(value, list | tuple | range) or (isinstance(value, np.ndarray) and value.ndim == 1):
        return [item.item() if isinstance(item, np.generic) else item for item in value]
    return [value.item() if isinstance(value, np.generic) else value]


def axes_of(table: Table, kind: str) -> dict[str, list[Any]]:
    """Each key with the values along its axis."""
    axes = {key: as_list(value) for key, value in table.items()}
    if empty := [key for key, values in axes.items() if not values]:
        raise ValueError(f"{empty[0]} in [[{kind}]] lists no value.")
    return axes
