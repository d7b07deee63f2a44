"""Sheets as LaTeX tables that fit an article's page and need only booktabs.

Nothing is dropped or scaled: a wide table is cut into panels that repeat the labels of its rows, and a long one is
continued in further floats.
"""

import re
from collections.abc import Iterator
from math import ceil
from typing import NamedTuple

from sparsebench.report.latex_text import escape, width
from sparsebench.report.sheets import PROSE, Cell, Column, Sheet, fold

_TEXT_WIDTH = 38.5  # ems of \footnotesize: an article has 40.6 at 10pt, 38.9 at 11pt and 39.0 at 12pt
_GAP = 0.9  # ems between columns
_LABEL_WIDTH, _PROSE_WIDTH = 12.0, 18.0  # ems beyond which text is folded
_BOLD = 1.16  # the width of bold type over roman
_LINES = 34  # of tables in one float; a 12pt article's page has 45, and the caption and finding need some
_RULES = 2  # lines that a panel's rules and the space after it take
_FLOATS = 12  # between page breaks; LaTeX can hold back only so many


class _Typeset(NamedTuple):
    """A column set in type: its specification and width, and each row's source and lines, the heading first."""

    spec: str
    width: float
    rows: list[str]
    lines: list[int]


def to_latex(sheets: list[Sheet]) -> str:
    """A `table` environment, or several, for each sheet."""
    floats = [text for sheet in sheets for text in _floats(sheet)]
    pages = ["\n".join(floats[start : start + _FLOATS]) for start in range(0, len(floats), _FLOATS)]
    return "\\clearpage\n".join(pages)


def _floats(sheet: Sheet) -> Iterator[str]:
    pages: list[list[str]] = [[]]
    used = 0
    for panel in _panels([part for column in sheet.columns for part in _with_ratio_apart(column)]):
        for tabular, height in _tabulars(panel):
            if used and used + height > _LINES:
                pages.append([])
                used = 0
            pages[-1].append(tabular)
            used += height
    title = sheet.full_title.rstrip(".") or "Results"
    for number, tabulars in enumerate(pages):
        words = f"{title} (continued)." if number else f"{title}. {sheet.explanation()}".strip()
        lines = [r"\begin{table}[htbp]", *([r"\addtocounter{table}{-1}"] if number else [])]
        lines.append(rf"\caption{{{escape(words, _PROSE_WIDTH)}}}")
        lines.append(rf"\smallskip\centering\footnotesize\setlength{{\tabcolsep}}{{{_GAP / 2}em}}")
        lines.append("\n\\par\\medskip\n".join(tabulars))
        if sheet.finding and number == len(pages) - 1:
            lines.append(rf"\par\medskip\raggedright {escape(sheet.finding, _PROSE_WIDTH)}")
        yield "\n".join([*lines, r"\end{table}", ""])


def _with_ratio_apart(column: Column) -> list[Column]:
    if not any(cell.ratio for cell in column.cells):
        return [column]
    return [column, Column("_ratio", "ratio", [Cell(cell.ratio) for cell in column.cells], numeric=True)]


def _panels(columns: list[Column]) -> list[list[_Typeset]]:
    """Groups of columns that fit the page, each led by the columns that tell the rows apart."""
    typeset = [_numbers(column) if column.numeric else _words(column) for column in columns]
    if _width(typeset) <= _TEXT_WIDTH:
        return [typeset] if typeset else []
    n_rows = len(columns[0].cells)
    n_labels = next(
        (n for n in range(1, len(columns)) if len(set(zip(*(c.cells for c in columns[:n]), strict=True))) == n_rows), 0
    )
    labels = typeset[:n_labels]
    widest = max(column.width for column in typeset[n_labels:])
    if not labels or _width(labels) > min(_TEXT_WIDTH / 2, _TEXT_WIDTH - widest - _GAP):
        n_labels, labels = 0, [_numbers(Column("row", "row", [Cell(str(row + 1)) for row in range(n_rows)], True))]
    units: list[list[_Typeset]] = []  # a ratio stays beside its figure
    for column, part in zip(columns[n_labels:], typeset[n_labels:], strict=True):
        if column.name == "_ratio" and units:
            units[-1].append(part)
        else:
            units.append([part])
    panels = [list(labels)]
    for unit in units:
        if _width(panels[-1] + unit) > _TEXT_WIDTH and len(panels[-1]) > len(labels):
            panels.append(list(labels))
        panels[-1] += unit
    return panels


def _width(columns: list[_Typeset]) -> float:
    return sum(column.width for column in columns) + _GAP * (len(columns) - 1)


def _tabulars(panel: list[_Typeset]) -> Iterator[tuple[str, int]]:
    """The panel in pieces that fit a page, each with its height in lines."""
    head, *rows = (" & ".join(row) + r" \\" for row in zip(*(column.rows for column in panel), strict=True))
    head_lines, *heights = (max(row) for row in zip(*(column.lines for column in panel), strict=True))
    opening = [rf"\begin{{tabular}}{{@{{}}{''.join(column.spec for column in panel)}@{{}}}}", r"\toprule", head]

    def tabular(body: list[str]) -> str:
        return "\n".join([*opening, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"])

    body: list[str] = []
    used = head_lines + _RULES
    for row, height in zip(rows, heights, strict=True):
        if body and used + height > _LINES:
            yield tabular(body), used
            body, used = [], head_lines + _RULES
        body.append(row)
        used += height
    yield tabular(body), used


def _numbers(column: Column) -> _Typeset:
    """Right-aligned, under a heading that is folded to their width."""
    sizes = [_figure_width(cell) for cell in column.cells]
    longest_word = max(map(width, column.heading.split()), default=0.0)
    room = max([*sizes, min(longest_word, _LABEL_WIDTH), min(width(column.heading) / 2, _LABEL_WIDTH)])
    head, lines = escape(column.heading, room), _lines(column.heading, room)
    if lines > 1:
        head = rf"\parbox[b]{{{room:.2f}em}}{{\raggedleft\strut {head}\strut}}"
    return _Typeset("r", room, [head, *map(_figure, column.cells)], [lines, *(1 for _ in column.cells)])


def _words(column: Column) -> _Typeset:
    """Left-aligned, and folded if long."""
    texts = [column.heading, *(cell.text for cell in column.cells)]
    longest, limit = max(map(width, texts)), _PROSE_WIDTH if max(map(len, texts)) > PROSE else _LABEL_WIDTH
    if longest <= limit:
        return _Typeset("l", longest, [escape(text) for text in texts], [1] * len(texts))
    rows = [rf"\parbox[t]{{{limit}em}}{{\raggedright\strut {escape(text, limit)}\strut}}" for text in texts]
    return _Typeset("l", limit, rows, [_lines(text, limit) for text in texts])


def _lines(text: str, room: float) -> int:
    return max(1, sum(ceil(width(line) / room) for line in fold(text, room, width)))


def _figure_width(cell: Cell) -> float:
    def number(text: str) -> float:
        return width(text) + 0.5 * text.count("-") + 1.5 * text.count("e")  # a minus, and a power of ten

    value = number(cell.text) * (_BOLD if cell.mark == "best" else 1)
    return value + (number(cell.error) + 1.25 if cell.error else 0) + (0.5 if cell.mark == "tied" else 0)


def _figure(cell: Cell) -> str:
    if not cell.text:
        return ""
    value = rf"\mathbf{{{_number(cell.text)}}}" if cell.mark == "best" else _number(cell.text)
    dagger = r"{}^\dagger" if cell.mark == "tied" else ""
    error = rf" \pm {_number(cell.error)}" if cell.error else ""
    return f"${dagger}{value}{error}$"


def _number(text: str) -> str:
    text = re.sub(r"e([+-]\d+)", lambda power: rf"{{\cdot}}10^{{{int(power[1])}}}", text)
    return text.replace(",", "{,}").replace("inf", r"\infty")
