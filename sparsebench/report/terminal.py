"""A sheet as plain text of a given width. Lines break only between words; columns are dropped to make room."""

from rich.cells import cell_len

from sparsebench.harness.wording import listed
from sparsebench.report.sheets import Column, Sheet, fold

# The columns that are kept longest, the most needed first. Any other goes before these, from the right.
_NEEDED = (
    *("solver", "verdict", "benchmark", "claim", "ratio", "measured", "low", "high", "description", "statement"),
    *(
        "status",
        "squared_error",
        "seconds",
        "test_deviance",
        "test_auc",
        "precision",
        "recall",
        "test_mse",
        "n_nonzero",
    ),
)
_MARKS = {"best": "*", "tied": "=", "": ""}
_GAP = 2
_READABLE = 28  # text is folded narrower than this only to keep a needed column
_PIPE = 250  # with no width given, text is folded to this, and no column is dropped


def to_text(sheet: Sheet, width: int | None) -> str:
    """The title, the table, and under it the finding, the caption and what was left out."""
    columns, problems = _without_statuses(sheet)
    shown = columns if width is None else _those_that_fit(columns, width)
    width = width or _PIPE
    dropped = [column.heading for column in columns if column not in shown]
    notes = [sheet.finding, *problems, sheet.explanation(_MARKS["best"], _MARKS["tied"])]
    if dropped:
        notes.append(f"Not shown at {width} columns: {listed(dropped)}.")
    under = [line for note in notes for line in fold(note, width)]
    lines = [*fold(sheet.full_title, width), *_table(shown, width), *([""] if under else []), *under]
    return "\n".join(lines) + "\n"


def _without_statuses(sheet: Sheet) -> tuple[list[Column], list[str]]:
    """The reasons why solvers have no figures must never be dropped, so they go under the table."""
    names = [column.name for column in sheet.columns]
    if names[:1] != ["solver"] or names[-1] != "status":
        return sheet.columns, []
    pairs = zip(sheet.columns[0].cells, sheet.columns[-1].cells, strict=True)
    return sheet.columns[:-1], [f"{solver.text}: {status.text}" for solver, status in pairs if status.text != "ok"]


def _texts(column: Column) -> list[str]:
    return [cell.figure("±") + _MARKS[cell.mark] + cell.brackets for cell in column.cells]


def _least(column: Column) -> int:
    return max((cell_len(word) for text in [column.heading, *_texts(column)] for word in text.split()), default=0)


def _unfolded(column: Column) -> int:
    return max([_least(column), *map(cell_len, _texts(column))])


def _readable(column: Column) -> int:
    return _least(column) if column.numeric else max(_least(column), min(_unfolded(column), _READABLE))


def _total(widths: list[int]) -> int:
    return sum(widths) + _GAP * (len(widths) - 1)


def _those_that_fit(columns: list[Column], width: int) -> list[Column]:
    def need(column: Column) -> int:
        return _NEEDED.index(column.name) if column.name in _NEEDED else len(_NEEDED)

    shown = list(columns)
    for column in sorted(columns[1:], key=need)[::-1]:
        room_for = _least if column.name in _NEEDED else _readable
        if _total([room_for(kept) for kept in shown]) <= width:
            break
        shown.remove(column)
    return shown


def _widths(columns: list[Column], width: int) -> list[int]:
    """Spare room goes to folded text, then to the figures if all can be unfolded, then to the rest of the text."""
    widths = [_least(column) for column in columns]

    def widen(wanted: list[int]) -> None:
        for index in sorted(range(len(widths)), key=lambda index: wanted[index] - widths[index]):
            widths[index] += max(0, min(wanted[index] - widths[index], width - _total(widths)))

    widen([_readable(column) for column in columns])
    figures = [_unfolded(column) if column.numeric else now for column, now in zip(columns, widths, strict=True)]
    if _total(figures) <= width:
        widen(figures)
    widen([0 if column.numeric else _unfolded(column) for column in columns])
    if all(now >= _unfolded(column) for column, now in zip(columns, widths, strict=True)):
        widen([cell_len(column.heading) for column in columns])
    return widths


def _table(columns: list[Column], width: int) -> list[str]:
    widths = _widths(columns, width)

    def cells_of(column: Column, room: int) -> list[list[str]]:
        stacked = column.numeric and room < _unfolded(column)  # then every ratio goes under its figure
        return [fold(column.heading, room), *(fold(text, 0 if stacked else room) for text in _texts(column))]

    def lines_of(folded: tuple[list[str], ...]) -> list[str]:
        lines = []
        for depth in range(max(map(len, folded), default=0)):
            parts = []
            for column, room, cell in zip(columns, widths, folded, strict=True):
                text = cell[depth] if depth < len(cell) else ""
                padding = " " * (room - cell_len(text))
                parts.append(padding + text if column.numeric else text + padding)
            lines.append((" " * _GAP).join(parts).rstrip())
        return lines

    if not columns:
        return []
    head, *rows = map(lines_of, zip(*map(cells_of, columns, widths), strict=True))
    return [*head, "-" * min(_total(widths), width), *(line for row in rows for line in row)]
