"""The examples in the manual run, its links lead somewhere, and imports go the way that it says."""

import inspect
import re
import runpy
import subprocess
import sys
import textwrap
from functools import cache
from pathlib import Path

import pytest

import sparsebench
from sparsebench.gate.judge import THRESHOLDS, read_thresholds
from sparsebench.kernels.jit import BUILDS_ON
from sparsebench.studies import all_studies
from sparsebench.studies.files import read_study

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return [
        textwrap.dedent(block)
        for block in re.findall(rf"```{language}\n(.*?) *```", page.read_text("utf-8"), re.DOTALL)
    ]


@pytest.fixture(scope="module")
def run_page(tmp_path_factory):
    """Run a page's Python once, and give the names that it defines."""

    @cache
    def run(page):
        script = tmp_path_factory.mktemp(page.stem) / "page.py"
        script.write_text("\n".join(blocks(page, "python")), "utf-8")
        return runpy.run_path(str(script), run_name="__main__")

    return run


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_resolve(page, run_page):
    run_page(page)
    for link in re.findall(r"\]\(([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / link).exists(), link


def test_the_example_solver_works(run_page):
    model, problem = (
        run_page(ROOT / "docs/contributing.md")["ThresholdDescent"](),
        sparsebench.make_problem(300, 20, 3, noise=0.1),
    )
    assert model.fit(problem.X, problem.y).score(problem.X, problem.y) > 0.99


def test_the_example_study_works(run_page):
    study = run_page(ROOT / "docs/study-files.md")["STUDY"]
    assert sparsebench.run_study(study, table="claims")["verdict"].tolist() == ["holds"]


def test_the_example_files_are_valid(tmp_path):
    (tmp_path / "my_solver.py").write_text(blocks(ROOT / "docs/your-work.md", "python")[1])
    (tmp_path / "study.toml").write_text("\n".join(blocks(ROOT / "docs/study-files.md", "toml")))
    (tmp_path / "data.csv").write_text("a,yield\n" + "1.5,2\n" * 6)
    fits = [cell for cell in read_study(tmp_path / "study.toml").cells(False) if not cell.table]
    assert len(fits) == 3 * (12 + 5) * (3 + 3)
    (tmp_path / "pyproject.toml").write_text(blocks(ROOT / "docs/asv.md", "toml")[0])
    assert read_thresholds(tmp_path / "pyproject.toml") == THRESHOLDS


def test_the_site_has_every_public_name_and_loads_nothing_from_the_network(tmp_path):
    for module in "sphinx", "myst_parser", "furo":
        pytest.importorskip(module)
    subprocess.run([sys.executable, "-m", "sphinx", "-W", "-q", "-c", "docs", ".", tmp_path], cwd=ROOT, check=True)
    reference = (tmp_path / "docs/api.html").read_text("utf-8")
    assert [name for name in sparsebench.__all__ if f'id="sparsebench.{name}"' not in reference] == []
    assert "<strong>best_iter_</strong>" in reference
    assert (tmp_path / "index.html").exists()
    remote = re.compile(r"""(src=|<link [^>]*href=|url\(|@import )["']?(https?:)?//""")
    for path in [*tmp_path.rglob("*.html"), *tmp_path.rglob("*.css")]:
        assert not remote.search(path.read_text("utf-8")), path


def test_the_signature_of_a_sweep_shows_its_keys():
    assert {"solvers", "problems", "claims"} <= set(inspect.signature(sparsebench.Sweep).parameters)


def test_every_study_is_listed():
    assert all(f"`{name}`" in (ROOT / "docs/studies.md").read_text("utf-8") for name in all_studies())


def test_a_family_of_kernels_imports_only_what_its_cache_covers():
    for path in (ROOT / "sparsebench/kernels").rglob("*.py"):
        imported = set(re.findall(r"from sparsebench\.kernels\.(\w+)[. ]", path.read_text("utf-8")))
        covered = {path.parent.name, *BUILDS_ON.get(path.parent.name, [])}
        assert imported & {"descent", "penalised", "online", "averaging"} <= covered, path


def test_imports_go_down_the_layers():
    layers = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/contributing.md").read_text("utf-8"), re.MULTILINE)
    assert len(layers) == 9
    for depth, layer in enumerate(layers):
        for path in (ROOT / "sparsebench" / layer).rglob("*.py"):
            assert not set(re.findall(r"from sparsebench\.(\w+)", path.read_text("utf-8"))) & set(layers[:depth]), path
