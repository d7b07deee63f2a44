"""Choosing rows by a `where` expression. Results may be someone else's, so only plain comparisons are evaluated."""

import ast
from collections.abc import Collection

import pandas as pd

from sparsebench.common import check_choice

_PLAIN = (
    *(ast.Constant, ast.List, ast.Tuple, ast.Load),
    *(ast.Compare, ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.In, ast.NotIn),
    *(ast.BoolOp, ast.And, ast.Or, ast.UnaryOp, ast.Not, ast.Invert, ast.USub, ast.UAdd),
    *(ast.BinOp, ast.BitAnd, ast.BitOr, ast.Add, ast.Sub, ast.Mult, ast.Div),
)
_EXAMPLE = "such as \"snr >= 1 and solver in ['lasso', 'lasso-cv']\""


def where_columns(expression: str) -> list[str]:
    """The columns that the expression reads. Raises a ValueError if it is malformed, or more than comparisons."""
    if not expression.strip():
        return []
    refusal = f"where = {expression!r} must select its rows by plain comparisons, {_EXAMPLE}."
    try:
        tree = ast.parse(expression.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError) as error:
        raise ValueError(f"{refusal} It is malformed: {getattr(error, 'msg', error)}.") from error
    columns, pending = [], list[ast.AST]([tree])
    while pending:
        match node := pending.pop():
            case ast.Name(id=column):
                columns.append(column)
            case ast.Call(
                func=ast.Attribute(value=ast.Attribute(value=ast.Name(id=column), attr="str"), attr="startswith"),
                args=[ast.Constant(value=str())],
                keywords=[],
            ):
                columns.append(column)
            case _ if isinstance(node, _PLAIN):
                pending.extend(ast.iter_child_nodes(node))
            case _:
                raise ValueError(refusal)
    if not columns:
        raise ValueError(f"{refusal} It names no column.")
    return columns


def check_where(expression: str, columns: Collection[str]) -> None:
    """Raise a ValueError unless the expression is empty, or plain comparisons of these columns."""
    for column in where_columns(expression):
        check_choice("column", column, columns)


def select(rows: pd.DataFrame, expression: str) -> pd.DataFrame:
    """The rows for which the expression holds; all of them if it is empty."""
    check_where(expression, list(rows))
    if not expression.strip():
        return rows
    holds = rows.eval(expression.strip(), engine="python", local_dict={}, global_dict={})
    if not isinstance(holds, pd.Series) or not holds.dropna().map(pd.api.types.is_bool).all():
        raise ValueError(f"where = {expression!r} must be true or false of each row.")
    return rows[holds.eq(True)]
