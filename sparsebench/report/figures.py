"""Drawing a study's declared plots."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from textwrap import fill, wrap
from typing import Any, NamedTuple

import matplotlib as mpl
import pandas as pd
import seaborn as sns
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import MaxNLocator

from sparsebench.harness.wording import listed
from sparsebench.report.heat_maps import HeatMaps
from sparsebench.report.marks import Marks
from sparsebench.report.panels import Grid, arrange, split
from sparsebench.report.plots import StoredPlot, chosen_rows, complete, drawable_rows, words
from sparsebench.report.power_laws import draw_power_laws
from sparsebench.report.scales import choose_scale, mark_levels, mark_log_axis, open_up, share
from sparsebench.report.tables import heading

MOST_FIGURES = 10  # for one plot
_MOST_NAMED = 6  # in a caption's list of what has no values
_WIDTHS = {1: 7, 2: 7.6, 3: 10, 4: 12}  # in inches, by the number of panels across
_STYLE: Any = {
    **sns.axes_style("whitegrid"),
    **{"text.parse_math": False, "axes.formatter.use_mathtext": False, "pdf.fonttype": 42},
    **{"font.size": 13, "axes.titlesize": 13, "figure.labelsize": 13, "figure.titlesize": 14, "legend.fontsize": 12},
    "axes.titley": 1.0,  # spares a search for each title's place at every draw
}


class Drawn(NamedTuple):
    """A figure that has been saved."""

    png: Path
    caption: str


def draw(
    plot: StoredPlot, rows: pd.DataFrame, solvers: list[str], stem: Path, taken: Collection[str] = ()
) -> list[Drawn]:
    """Save a plot as PNG and PDF, at `stem` and then `stem`-2 and so on, but not under other plots' `taken` names.

    Raises `NothingToDrawError` if the rows have nothing for it.
    """
    names = [stem.name, *(_free(f"{stem.name}-{number}", taken) for number in range(2, MOST_FIGURES + 1))]
    files = [(stem.with_name(f"{name}.png"), stem.with_name(f"{name}.pdf")) for name in names]
    for png, pdf in files:  # an earlier run's figure must not pass for this one's
        png.unlink(missing_ok=True)
        pdf.unlink(missing_ok=True)
    drawn = []
    with mpl.rc_context(_STYLE):
        for (figure, caption), (png, pdf) in zip(figures(plot, rows, solvers), files, strict=False):
            figure.savefig(png, dpi=100, metadata={"Software": None})
            figure.savefig(pdf, metadata={"Creator": None, "CreationDate": None})
            drawn.append(Drawn(png, caption))
    return drawn


def _free(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "-continued"
    return name


def figures(plot: StoredPlot, rows: pd.DataFrame, solvers: list[str]) -> Iterator[tuple[Figure, str]]:
    """A plot's figures, each with its caption."""
    plot = complete(plot)
    chosen = chosen_rows(plot, rows)
    rows = drawable_rows(plot, chosen)
    if plot["kind"] == "power law":
        yield draw_power_laws(plot, rows), plot["caption"]
        return
    panels = split(plot, rows)
    x, y = choose_scale(plot, rows, "x"), choose_scale(plot, rows, "y")
    painter = HeatMaps(plot, panels, x, y) if plot["kind"] == "heatmap" else Marks(plot, rows, x, y, solvers)
    grids = arrange(plot, panels)
    grids, left_out = grids[:MOST_FIGURES], sum(len(grid.panels) for grid in grids[MOST_FIGURES:])
    absent = _absent(plot, chosen, rows) if plot["swept"] else ""
    for number, grid in enumerate(grids, 1):
        notes = [plot["caption"], absent]
        if len(grids) > 1:
            notes.append(f"Figure {number} of {len(grids)}.")
        if left_out:
            notes.append(f"Not drawn: {left_out} of the {len(panels)} panels, past the limit of {len(grids)} figures.")
        yield _figure(plot, grid, painter), " ".join(filter(None, notes))


def _absent(plot: StoredPlot, chosen: pd.DataFrame, drawn: pd.DataFrame) -> str:
    """A sentence that names the panels and the levels of the hue that have no values."""

    def names(rows: pd.DataFrame) -> list[str]:
        hues = [] if plot["kind"] == "heatmap" else rows[plot["hue"]].dropna().unique()
        return [*(panel.title for panel in split(plot, rows)), *(words(plot, level) for level in hues)]

    if len(drawn) == len(chosen):
        return ""
    present = set(names(drawn))
    absent = [name for name in dict.fromkeys(names(chosen)) if name not in present]
    if len(absent) > _MOST_NAMED:
        absent[_MOST_NAMED - 1 :] = [f"{len(absent) - _MOST_NAMED + 1} more"]
    return f"Nothing to draw for {listed(absent)}." if absent else ""


def _figure(plot: StoredPlot, grid: Grid, painter: HeatMaps | Marks) -> Figure:
    """The panels, under one title and with one key."""
    width, panel_height = _WIDTHS[grid.across], _panel_height(plot, grid, painter)
    letters = int(8.5 * width / grid.across)
    titles = {
        place: _wrap(panel.title, letters) if plot["swept"] else fill(panel.title, letters)
        for place, panel in grid.panels.items()
    }
    title_height = 0.2 * max(title.count("\n") for title in titles.values()) if plot["swept"] else 0
    figure = Figure((width, 0.8 + (panel_height + title_height) * grid.down), layout="constrained")
    FigureCanvasAgg(figure)
    slots = figure.add_gridspec(grid.down, grid.across)
    scales = {f"{name}scale": "log" for name in "xy" if getattr(painter, name).log}
    all_axes = {place: figure.add_subplot(slots[place], **scales) for place in grid.panels}
    x_label = fill(plot["x_label"] or heading(plot["x"]), letters)
    for place, axes in all_axes.items():
        painter.draw(axes, grid.panels[place].rows)
        axes.set(title=titles[place], xlabel=x_label if grid.is_lowest(*place) else "", ylabel="")
    for name in "xy":
        _finish_axis(plot, grid, all_axes, painter, name)
    if y_label := plot["y_label"] or ("" if plot["kind"] == "box" else heading(plot["y"])):
        label_y = figure.axes[0].set_ylabel if grid.down == 1 else figure.supylabel
        label_y(fill(y_label, int(10 * max(panel_height * grid.down, 2))))
    if plot["title"]:
        figure.suptitle(fill(plot["title"], int(8 * width), break_on_hyphens=False), x=0.01, ha="left", weight="bold")
    if plot["swept"]:
        _make_room_for_levels(figure, all_axes[max(all_axes)], painter)
    painter.explain(figure)
    ConstrainedLayoutEngine().execute(figure)
    figure.set_layout_engine(None)  # or it would be laid out again for each file
    if isinstance(painter, HeatMaps):
        for place, axes in all_axes.items():
            painter.write_values(axes, grid.panels[place].rows)
    return figure


def _make_room_for_levels(figure: Figure, lowest: Any, painter: HeatMaps | Marks) -> None:
    """Long names on an axis enlarge the figure, so that they do not squeeze the panels."""
    if painter.x.levels is not None:
        height = max(label.get_window_extent().height for label in lowest.get_xticklabels())
        figure.set_figheight(figure.get_figheight() + max(height / figure.dpi - 0.3, 0))
    if painter.y.levels is not None:
        width = max(label.get_window_extent().width for label in figure.axes[0].get_yticklabels())
        figure.set_figwidth(figure.get_figwidth() + max(width / figure.dpi - 1, 0))


def _wrap(title: str, letters: int) -> str:
    """On lines of so many letters, broken after commas where that is enough."""
    lines: list[str] = []
    for part in re.split(r"(?<=,) ", title):
        if lines and len(lines[-1]) + len(part) < letters:
            lines[-1] += f" {part}"
        else:
            lines += wrap(part, letters)
    return "\n".join(lines)


def _panel_height(plot: StoredPlot, grid: Grid, painter: HeatMaps | Marks) -> float:
    usual = 2.3 if grid.down > 1 else 3.4 if grid.across < 3 else 2.7
    if painter.y.levels is None:
        return usual
    for_levels = 0.6 + 0.3 * len(painter.y.levels)
    if plot["kind"] != "heatmap":
        return for_levels
    return max(usual, for_levels) if isinstance(painter.y.levels[0], str) else usual


def _finish_axis(plot: StoredPlot, grid: Grid, all_axes: dict[Any, Any], painter: HeatMaps | Marks, name: str) -> None:
    """Set the range and the ticks of x or y in each panel. Where panels share them, only the outer ones are marked."""
    scale, kind = getattr(painter, name), plot["kind"]
    if scale.log:
        for axes in all_axes.values():
            open_up(axes, name)
    is_setting = kind == "line" and name == "x"
    stacked = grid.across == 1 and (grid.down == 2 or (kind == "line" and not scale.log))
    always = name == "x" and (kind == "paths" or stacked) and not plot["swept"]
    shared = scale.levels is not None or ((always or plot["swept"]) and share(list(all_axes.values()), name, always))
    every_setting = pd.concat([panel.rows[plot["x"]] for panel in grid.panels.values()])
    for place, axes in all_axes.items():
        axis = getattr(axes, f"{name}axis")
        settings = None if not is_setting else every_setting if shared else grid.panels[place].rows[plot["x"]]
        if scale.levels is not None:
            inches = _WIDTHS[grid.across] / grid.across - 0.7 if name == "x" else _panel_height(plot, grid, painter)
            mark_levels(axis, plot, scale.levels, inches)
            top_down = name == "y" and (kind != "heatmap" or isinstance(scale.levels[0], str))
            getattr(axes, f"set_{name}lim")(sorted((-0.5, len(scale.levels) - 0.5), reverse=top_down))
        elif scale.log:
            mark_log_axis(axis, name == "x" and grid.across > 1, settings)
        elif settings is not None and settings.nunique() == 1:
            axis.set_ticks(settings[:1])
        elif settings is not None and (settings % 1 == 0).all():
            axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 2.5, 5, 10], integer=True))
        is_outer = grid.is_lowest(*place) if name == "x" else grid.is_leftmost(*place)
        if shared and not is_outer and (plot["swept"] or scale.levels is not None):
            axis.set_tick_params(label1On=False)
