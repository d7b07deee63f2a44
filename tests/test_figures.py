"""What figures show, what a fault in one costs, which rows they may select, and the progress bar."""

import json
from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from sparsebench.cli import output
from sparsebench.harness.selection import check_where, select
from sparsebench.report import figures as drawing
from sparsebench.report import panels
from sparsebench.report.averages import by_budget
from sparsebench.report.looks import choose_looks
from sparsebench.report.page import write_report
from sparsebench.report.plots import complete

ROWS = pd.DataFrame(
    {"solver": solver, "design": design, "correlation": correlation, "n": n, "seed": seed}
    | {"exact_support": seed < n // 10, "error": (1 + seed) / n * (10 if solver == "b" else 1)}
    for solver, (design, correlation), n, seed in product("ab", [("gaussian", np.nan), ("ar", 0.5)], [10, 20], range(3))
)
LINE = {"name": "p", "caption": "A caption.", "kind": "line", "x": "n", "y": "error", "required": True}
MAP = LINE | {"kind": "heatmap", "y": "design", "panel": "solver"}


def only_figure(plot, rows=ROWS):
    [(figure, _)] = drawing.figures(plot, rows, [])
    return figure


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def test_two_factors_make_rows_and_columns_and_a_missing_value_has_its_panel():
    axes = only_figure(LINE | {"panel": ["solver", "correlation"]}).axes
    assert [panel.get_title() for panel in axes] == ["a", "a, correlation = 0.5", "b", "b, correlation = 0.5"]
    assert [panel.get_subplotspec().rowspan.start for panel in axes] == [0, 0, 1, 1]


@pytest.mark.parametrize(("log", "ranges"), [("y", 1), ("", 2)])
def test_panels_share_an_axis_unless_that_flattens_one(log, ranges):
    axes = only_figure(LINE | {"panel": ["solver"], "log": log}).axes
    assert len({panel.get_ylim() for panel in axes}) == ranges


def test_panels_continue_on_further_figures_and_those_past_the_limit_are_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(panels, "PANELS_IN_A_FIGURE", 1)
    monkeypatch.setattr(drawing, "MOST_FIGURES", 2)
    drawn = drawing.draw(LINE | {"panel": ["seed"]}, ROWS, [], tmp_path / "p")
    assert [figure.png.name for figure in drawn] == ["p.png", "p-2.png"]
    assert "Not drawn: 1 of the 3 panels" in drawn[-1].caption
    drawing.draw(LINE, ROWS, [], tmp_path / "p")
    assert {path.name for path in tmp_path.iterdir()} == {"p.png", "p.pdf"}


@pytest.mark.parametrize(("first", "second"), [(5, 3), (3, 7), (6, 6), (1, 13)])
def test_every_panel_has_one_place(first, second):
    rows = pd.DataFrame(list(product(range(first), range(second)))[1:], columns=["u", "v"])
    plot = complete(LINE | {"panel": ["u", "v"]})
    grids = panels.arrange(plot, panels.split(plot, rows))
    assert len({panel.title for grid in grids for panel in grid.panels.values()}) == len(rows)
    assert all(row < grid.down and column < grid.across for grid in grids for row, column in grid.panels)


def test_a_map_of_a_share_shows_means_from_0_to_1_and_leaves_missing_cells_blank():
    rows = ROWS.query("not (solver == 'b' and n == 10 and design == 'ar')")
    first, second, bar = only_figure(MAP | {"hue": "exact_support"}, rows).axes
    np.testing.assert_allclose(first.collections[0].get_array(), [[1 / 3, 2 / 3]] * 2)
    assert second.collections[0].get_array().mask.tolist() == [[False, False], [True, False]]
    assert bar.get_ylim() == (0, 1)


def test_maps_of_an_error_have_one_logarithmic_scale():
    *_, bar = only_figure(MAP | {"hue": "error", "log": "c"}).axes
    assert bar.get_yscale() == "log"
    assert bar.get_ylim() == pytest.approx((0.1, 2))


def test_a_line_of_a_share_is_a_mean_with_its_standard_error():
    figure = only_figure(LINE | {"y": "exact_support", "where": "design == 'ar'"})
    np.testing.assert_allclose(figure.axes[0].lines[0].get_ydata(), [1 / 3, 2 / 3])
    band = figure.axes[0].collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == pytest.approx((0, 1))
    assert legend(figure) == ["a", "b", "mean ± standard error"]


def test_an_error_of_zero_counts_towards_the_median_on_a_logarithmic_axis():
    rows = pd.DataFrame({"solver": "a", "n": 1, "error": [0, 1, 9]})
    assert only_figure(LINE | {"log": "y"}, rows).axes[0].lines[0].get_ydata() == [1]


def test_a_single_value_has_room_on_a_logarithmic_axis():
    for panel in only_figure(LINE | {"log": "xy", "panel": ["design"]}, ROWS.assign(n=100, error=0.3)).axes:
        for (low, high), value in [(panel.get_xlim(), 100), (panel.get_ylim(), 0.3)]:
            assert low < 0.9 * value < 1.1 * value < high


def test_a_finished_seed_keeps_its_last_point():
    points = [(0, 1, 1.0, 4.0), (0, 2, 2.0, 1.0), (1, 4, 8.0, 3.0), (1, 1, 3.0, 8.0), (1, 2, 4.0, 5.0)]
    curve = by_budget(pd.DataFrame(points, columns=["seed", "budget", "x", "y"]), "x", "y", "median")
    assert list(curve["middle"].items()) == [(2, 6), (3, 3), (5, 2)]


def test_thirty_solvers_look_different():
    looks = choose_looks([f"solver {number}" for number in range(30)], []).values()
    assert len({(look.colour, look.marker) for look in looks}) == 30


def test_a_solver_without_values_is_named_in_the_caption():
    [(_, caption)] = drawing.figures(LINE, ROWS.assign(error=ROWS["error"].where(ROWS["solver"] == "a")), [])
    assert caption == "A caption. Nothing to draw for b."


@pytest.mark.parametrize(
    ("change", "ticks", "entries"),
    [
        ({"x": "design", "log": "xy"}, ["gaussian", "ar"], ["a", "b"]),
        ({"x": "snr", "log": "x"}, ["1", "inf"], ["a", "b"]),
        ({"where": "n == 10", "hue": "correlation"}, ["10"], ["none", "0.5"]),
    ],
)
def test_any_column_can_be_the_x_or_the_hue(change, ticks, entries):
    figure = only_figure(LINE | change, ROWS.assign(snr=np.where(ROWS["n"] == 10, 1, np.inf)))
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == ticks
    assert legend(figure)[:-1] == entries


def test_a_fault_costs_only_its_own_part_of_the_page(tmp_path, capsys):
    ROWS.assign(zero=0).to_csv(tmp_path / "rows.csv", index=False)
    ROWS.assign(budget=ROWS["n"], solver="$\\nonsense$").to_csv(tmp_path / "curves.csv", index=False)
    faulty = {
        "misspelt": ({"y": "eror"}, "Did you mean 'error'?"),
        "empty": ({"where": "n > 99"}, "No row has n > 99"),
        "zero": ({"y": "zero", "log": "y"}, "No value of zero is positive"),
        "call": ({"where": "n.abs() > 0", "required": False}, "plain comparisons"),
        "mixed": ({"where": "solver > 1"}, "TypeError"),
    }
    plots = [LINE | change | {"name": name} for name, (change, _) in faulty.items()]
    plots += [LINE | {"name": "peer", "y": "absent", "required": False}, LINE | {"kind": "curve", "table": "curves"}]
    studies = {
        "one": {"rows": "rows.csv", "plots": plots, "data": {"curves": "curves.csv"}, "tables": {"lost": "lost.csv"}},
        "two": {"rows": "rows.csv", "fault": "<b>Summarising failed"},
    }
    (tmp_path / "run.json").write_text(json.dumps({"format": 1, "studies": studies}))
    page = write_report(tmp_path).read_text("utf-8")
    table, *lines = capsys.readouterr().err.splitlines()
    assert "'lost'" in table
    for line, (name, (_, cause)) in zip(lines, faulty.items(), strict=True):
        assert repr(name) in line
        assert cause in line
    assert (page.count("<img"), page.count('class="fault"')) == (1, len(faulty) + 2)
    assert "&lt;b&gt;Summarising failed" in page


@pytest.mark.parametrize("where", ["n.abs() > 1", "@n > 1", "n.real > 1", "n[0] > 1", "n >", "1 > 0", "solvr == 'a'"])
def test_only_comparisons_of_known_columns_select_rows(where):
    with pytest.raises(ValueError, match=r"plain comparisons|Did you mean 'solver'"):
        check_where(where, list(ROWS))


def test_text_in_a_selection_may_hold_any_character():
    assert len(select(ROWS, "solver in ['a', 'my__IHT(k=5)@'] and design.str.startswith('g') and n > -1")) == 6


def test_the_time_left_leaves_out_what_an_earlier_run_finished(monkeypatch, capsys):
    monkeypatch.setattr(output, "time", SimpleNamespace(monotonic=iter([0, 10, 20]).__next__))
    with output.progress("study") as update:
        for done in (90, 92, 100):
            update(done, 100)
    assert capsys.readouterr().err.splitlines()[1:3] == ["study: 92 of 100, about 40 s left", "study: 100 of 100"]
