"""Colours, markers and dashes, and the legend that explains them."""

from collections.abc import Iterable
from textwrap import fill
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from sparsebench.harness.solvers import SOLVERS

# The colour-blind-safe sets of Okabe and Ito, and of Paul Tol.
COLOURS = (
    *("#0072B2", "#009E73", "#56B4E9", "#E69F00", "#CC79A7", "#D55E00", "#882255", "#000000"),
    *("#999933", "#332288", "#888888", "#117733", "#AA4499"),
)
_FAR_APART_FIRST = tuple(COLOURS[index] for index in (5, 0, 1, 7, 4, 3, 2, 10, 6, 8, 9, 11, 12))
_MARKERS = "osD^vPX"
_DASHES = ("-", "--", ":", "-.")


class Look(NamedTuple):
    """How one level of the hue is drawn."""

    colour: Any
    marker: str = "o"
    dashes: str = "-"


def solver_order(others: Iterable[str]) -> list[str]:
    """Every solver of a report, in the order that fixes its colour and marker."""
    named = sorted(SOLVERS, key=lambda name: not SOLVERS[name].headline)
    return [*named, *sorted(set(others) - set(named))]


def choose_looks(levels: list[Any], solvers: list[str]) -> dict[Any, Look]:
    """A built-in solver keeps its colour from figure to figure, unless that would give two curves the same one.

    Once the colours run out, levels that share one differ in marker and in dashes.
    """
    colours: dict[Any, str] = {}
    for index, solver in enumerate(solvers):
        own = COLOURS[index % len(COLOURS)]
        if solver in levels and solver in SOLVERS and own not in colours.values():
            colours[solver] = own
    for level in levels:
        colours.setdefault(level, min(_FAR_APART_FIRST, key=list(colours.values()).count))
    order = list(dict.fromkeys([*solvers, *levels]))
    looks: dict[Any, Look] = {}
    for level in levels:
        used = [look.marker for look in looks.values() if look.colour == colours[level]]
        first = order.index(level) % len(_MARKERS)
        marker = min(_MARKERS[first:] + _MARKERS[:first], key=used.count)
        looks[level] = Look(colours[level], marker, _DASHES[len(used) % len(_DASHES)])
    return looks


def add_legend(figure: Figure, entries: list[tuple[str, Any]], title: str) -> None:
    """Under the panels, in as many columns as fit. The figure grows to hold it."""
    style: dict[str, Any] = {"loc": "outside lower center", "frameon": False, "title": title, "columnspacing": 1}
    labels = [fill(label, int(9 * figure.get_figwidth()), break_on_hyphens=False) for label, _ in entries]
    columns = min(len(entries), 7)
    while True:
        legend = figure.legend([handle for _, handle in entries], labels, ncols=columns, **style)
        extent = legend.get_window_extent()
        if columns == 1 or extent.width < 0.98 * figure.bbox.width:
            break
        legend.remove()
        columns = min(columns - 1, 1 + int(columns * figure.bbox.width / extent.width))
    figure.set_figheight(figure.get_figheight() + extent.height / figure.dpi)
