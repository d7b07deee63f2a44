"""A solver's arguments that are worked out from each problem, as in `k=2 * n_nonzero`."""

import ast
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sparsebench.common import check_choice

OBSERVED = ("n_samples", "n_features", "alpha_max", "seed")
TRUTH = ("n_nonzero", "noise", "noise_floor", "snr", "amplitude", "correlation", "density")
_FUNCTIONS: dict[str, Any] = {"int": int, "round": round, "min": min, "max": max, "sqrt": math.sqrt, "log": math.log}
_ARITHMETIC = (ast.Name, ast.Load, ast.Constant, ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop, ast.Call)


@dataclass(frozen=True)
class Formula:
    """Arithmetic on the problem's values.

    Examples
    --------
    >>> Formula("min(2 * n_nonzero, n_samples)").value({"n_nonzero": 5, "n_samples": 100})
    10
    """

    text: str

    def __post_init__(self) -> None:
        for node in ast.walk(ast.parse(self.text, mode="eval").body):
            if not isinstance(node, _ARITHMETIC):
                raise ValueError(f"{self.text} is neither a plain value nor arithmetic on the problem's values.")
            if isinstance(node, ast.Name) and node.id not in _FUNCTIONS:
                check_choice("value of the problem (text needs quotes)", node.id, OBSERVED + TRUTH)

    def __repr__(self) -> str:
        return self.text

    @property
    def names(self) -> set[str]:
        """The problem's values that it uses."""
        return {node.id for node in ast.walk(ast.parse(self.text)) if isinstance(node, ast.Name)} - set(_FUNCTIONS)

    def value(self, known: Mapping[str, Any]) -> Any:
        """Its value, given the problem's."""
        if missing := sorted(name for name in self.names if known.get(name) is None):
            raise LookupError(f"this problem has no known {missing[0]}")
        return eval(self.text, {"__builtins__": _FUNCTIONS}, dict(known))


def read_argument(node: ast.expr) -> Any:
    """A literal's value, or else a formula."""
    try:
        return ast.literal_eval(node)
    except ValueError:
        return Formula(ast.unparse(node))


def formula_if_named(value: Any) -> Any:
    """TOML has only text for a formula, so text that is arithmetic on the problem's values is taken for one."""
    try:
        return Formula(value) if isinstance(value, str) and Formula(value).names else value
    except (ValueError, SyntaxError):
        return value
