import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sparsebench.harness.store import read_table, to_csv
from sparsebench.harness.summary import summarise
from sparsebench.report.tables import export, for_terminal, to_html

REFERENCE = Path(__file__).parents[1] / "results/reference"
NAMES = ["[1] <b>&_%$#{x}\\y^~|", "*crème\N{GREEK SMALL LETTER LAMDA}中--", "W" * 45, "lasso-cv"]


def summary(problems=1, names=NAMES):
    rng = np.random.default_rng(0)
    index = pd.MultiIndex.from_product([range(problems), names, range(3)], names=["noise", "solver", "seed"])
    scales = {"seconds": 1e-5, "squared_error": 1e4, "test_mse": 1, "precision": 1, "recall": 1, "support_f1": 1}
    rows = pd.DataFrame({name: scale * rng.random(len(index)) for name, scale in scales.items()}, index)
    rows = rows.reset_index().assign(n_nonzero=7, true_nonzero=5, status="ok")
    rows.loc[0, "status"] = "failed: " + "a long reason " * 15
    return summarise(rows, ["noise"])


@pytest.mark.parametrize("width", [40, 80, 120])
@pytest.mark.parametrize("name", ["claims", "comparison-solvers", "speed-seconds", "real-by-set", None])
def test_a_terminal_drops_columns_and_breaks_no_word(name, width):
    table = read_table(REFERENCE / f"{name}.csv").head(16) if name else summary(names=["a", "b", "lasso-cv"])
    whole, narrow = for_terminal(table), for_terminal(table, width=width)
    assert max(map(len, narrow.splitlines())) <= width
    shown = re.sub(r"Not\sshown\sat[^.]*\.|^-+$", "", narrow, flags=re.MULTILINE)
    assert set(shown.split()) <= set(whole.split())
    assert ("Not shown at" in narrow) == (len(shown.split()) < len(re.sub(r"(?m)^-+$", "", whole).split()))
    assert name or "a: failed: a long reason" in narrow


def test_the_gate_keeps_its_verdict_and_interval():
    row = {"verdict": "slower", "benchmark": "gate.Solvers.time_fit('hadamard-increasing', 'correlated')"}
    row |= {"measure": "seconds", "base": 0.00123, "head": 0.00456, "ratio": 3.71, "low": 3.5, "high": 3.9}
    text = for_terminal(pd.DataFrame([row | {"threshold": 1.2}]), width=80)
    assert text.split()[:6] == ["verdict", "benchmark", "measure", "ratio", "low", "high"]
    assert "Not shown at 80 columns: base, head and threshold." in text


def test_a_pipe_honours_columns(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    assert 50 < max(map(len, cli("list").stdout.splitlines())) <= 60


@pytest.mark.parametrize("form", ["markdown", "latex"])
def test_a_table_says_what_it_shows_and_survives_storage(form, tmp_path):
    table = summary(names=["a", "b", "lasso-cv"])
    text = export(table, form)
    assert all(words in text for words in ("precision", "recall", "Ratios are to lasso-cv", "millionth", "accurate"))
    assert "F1" not in text
    (tmp_path / "table.csv").write_text(to_csv(table))
    assert export(read_table(tmp_path / "table.csv"), form) == text


def test_a_summary_without_standard_errors_shows_whole():
    columns = ["solver", "seconds", "squared_error", "support_f1", "seconds_vs_lasso", "status"]
    table = pd.DataFrame([["a", 2, 0.5, 0.75, 0.5, "ok"], ["sklearn-lasso", 4, 1, 0.25, 1, "ok"]], columns=columns)
    assert re.search(r"a +0.5 \(0.5x\) +2 \(0.5x\) +0.75\n", for_terminal(table))


def test_html_has_a_table_for_each_problem_and_escapes_names():
    page = to_html(summary(32, NAMES[:2]), "<i>")
    assert page.count("<table>") == page.count("<caption>&lt;i&gt;: ") == 31
    assert page.count("<tr><td") == 64
    assert "[1] &lt;b&gt;&amp;" in page and "[1] <b>" not in page
    assert 'class="number best"' in page and 'class="number tied"' in page


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
@pytest.mark.parametrize("size", ["10pt", "12pt"])
def test_latex_fits_an_article(size, tmp_path):
    stored = [read_table(REFERENCE / f"{name}.csv") for name in ("claims", "speed-seconds", "comparison-solvers")]
    body = "\\clearpage\n".join(export(table, "latex", NAMES[0]) for table in [summary(2), *stored])
    source = rf"\documentclass[{size}]{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "tables.tex").write_text(source, encoding="utf-8")
    command = ["pdflatex", "-draftmode", "-interaction=nonstopmode", "tables.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace", check=False)
    assert (done.returncode, re.findall(r"^!.*|Overfull.*|.*too large.*", done.stdout, re.MULTILINE)) == (0, [])
    assert all(name.replace("_", " ") in body for name in stored[1])
