"""A sheet as HTML or as Markdown."""

import re

from markupsafe import Markup
from tabulate import tabulate

from sparsebench.report.sheets import PROSE, Cell, Column, Sheet

_DAGGERS = {"tied": "†"}


def html(sheet: Sheet) -> Markup:
    """A table that can scroll, and under it the finding and what the figures are."""
    head = Markup().join(Markup('<th scope="col"><button>{}</button></th>').format(c.heading) for c in sheet.columns)
    cells = [[_html_cell(column, cell) for cell in column.cells] for column in sheet.columns]
    rows = [Markup("<tr>{}</tr>").format(Markup().join(row)) for row in zip(*cells, strict=True)]
    caption = Markup("<caption>{}</caption>").format(sheet.full_title) if sheet.full_title else ""
    table = Markup('<div class="scroll"><table>{}\n<thead><tr>{}</tr></thead>\n<tbody>\n{}\n</tbody>\n</table></div>')
    notes = [Markup('<p class="note">{}</p>').format(note) for note in (sheet.finding, sheet.explanation()) if note]
    return Markup("\n").join([table.format(caption, head, Markup("\n").join(rows)), *notes])


def _html_cell(column: Column, cell: Cell) -> Markup:
    classes = " ".join(filter(None, ["number" if column.numeric else "", cell.mark]))
    classes = classes or ("long" if len(cell.text) > PROSE else "")
    figure = Markup("<b>{}</b>").format(cell.figure()) if cell.mark == "best" else cell.figure()
    opening = Markup('<td class="{}">').format(classes) if classes else Markup("<td>")
    return opening + figure + _DAGGERS.get(cell.mark, "") + cell.brackets + Markup("</td>")


def markdown(sheet: Sheet) -> str:
    """A pipe table under the name of its problem, and under it the finding and the caption."""
    columns = [[_markdown_cell(cell) for cell in column.cells] for column in sheet.columns]
    headings = [_escape(column.heading) for column in sheet.columns]
    aligned = ["right" if column.numeric else "left" for column in sheet.columns]
    rows = list(zip(*columns, strict=True))
    table = tabulate(rows, headings, "pipe", disable_numparse=True, colalign=aligned if rows else None)
    problem = f"**{_escape(sheet.problem.strip())}**" if sheet.problem else ""
    caption = " ".join(filter(None, [sheet.title and f"Table: {sheet.title}.", sheet.explanation()]))
    return "\n\n".join(filter(None, [problem, table, _paragraph(sheet.finding), _paragraph(caption)])) + "\n"


def _markdown_cell(cell: Cell) -> str:
    figure = _escape(cell.figure())
    return (f"**{figure}**" if cell.mark == "best" else figure) + _DAGGERS.get(cell.mark, "") + cell.brackets


def _escape(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", text)


def _paragraph(text: str) -> str:
    """Escaped also where it would open a heading or a list."""
    return re.sub(r"^(\d+(?=[.)] )|(?=[#+-]))", r"\1\\", _escape(text.strip()))
