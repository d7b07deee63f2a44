"""Finding a table's header among the first rows of a file, and a column by its name."""

import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches

HEAD = 50  # rows among which the header is looked for


def folded(name: str) -> str:
    """A name without its case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def find_column(names: Sequence[str], wanted: str, kind: str = "column") -> int:
    """The position of the one name that equals `wanted`, or else does apart from case and spacing."""
    found = [j for j, name in enumerate(names) if name == wanted]
    found = found or [j for j, name in enumerate(names) if folded(name) == folded(wanted)]
    if len(found) > 1:
        raise ValueError(f"{kind}s {found[0] + 1} and {found[1] + 1} are both named like {wanted!r}. Rename one.")
    if not found:
        nearest = get_close_matches(wanted, names, n=3) or names[:5]
        raise ValueError(f"there is no {kind} {wanted!r}. It has, among others: {', '.join(map(repr, nearest))}.")
    return found[0]


def holds(cells: Sequence[str], name: str | None) -> bool:
    """Whether one of the cells is this name."""
    return name is not None and folded(name) in map(folded, cells)


def header_row(rows: Sequence[Sequence[str]], name: str | None) -> int:
    """Which row is the header: the first that spans the table, as a title does not, and if possible has this name.

    A header may lack the name of one column, which labels the rows.
    """
    filled = [sum(map(bool, row)) for row in rows]
    if sum(map(bool, filled)) < 2:
        raise ValueError(f"no header with rows under it in the first {HEAD} lines.")
    above_data = range(max(k for k, count in enumerate(filled) if count))
    named = [k for k in above_data if holds(rows[k], name)]
    spanning = [k for k in above_data if filled[k] and filled[k] >= _least_width(max(filled[k + 1 :]))]
    return next(iter([k for k in named if k in spanning] or named or spanning or [above_data[-1]]))


def _least_width(widest: int) -> int:
    return widest - 1 if widest > 2 else widest
