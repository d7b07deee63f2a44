"""The manual as a site. Its source is the repository's root, so that links work in both: see contributing.md."""

import inspect
import re
import shutil
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx

import sparsebench

project = html_title = "sparsebench"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs", "docs/*.md"]
myst_heading_anchors = 3
default_role = "literal"
smartquotes = False  # "auto" and --out must stay as they are typed

add_module_names = False
autodoc_typehints = "none"
napoleon_custom_sections = [("Attributes", "params_style")]
strip_signature_backslash = True  # without it, coef_ loses its underscore
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_show_copyright = html_copy_source = False

# A public name goes under the first heading that has a part of its module's path.
HEADINGS = {
    "Early-stopped descent": {"descent"},
    "The Lasso and the elastic net": {"penalised"},
    "Logistic and Poisson regression": {"generalised"},
    "Model averaging": {"averaging"},
    "Online learners": {"online"},
    "Problems and data": {"problems"},
    "Comparisons, studies and plots": {"sparsebench"},
}
SOLVERS = """.. py:data:: SOLVERS

   The solvers of `sparsebench list`, by name. `SOLVERS["lasso-cv"].make()` gives a new, unfitted estimator.
"""


def contents(readme: str) -> str:
    """The site's menu, from the README's table of pages."""
    pages = re.findall(r"^\| \[.*?\]\((.*?)\.md\)", readme, re.MULTILINE)
    return "\n".join(["", "```{toctree}", ":hidden:", *pages, "```"])


def reference() -> str:
    """A section for each heading, with an entry for each of its public names."""
    entries: dict[str, list[str]] = {heading: [] for heading in HEADINGS}
    for name in sparsebench.__all__:
        public = getattr(sparsebench, name)
        path = set(getattr(public, "__module__", "sparsebench").split("."))
        heading = next(heading for heading, parts in HEADINGS.items() if parts & path)
        if inspect.isclass(public):
            entries[heading].append(f".. autoclass:: {name}\n   :members:\n   :inherited-members:\n")
        else:
            entries[heading].append(SOLVERS if name == "SOLVERS" else f".. autofunction:: {name}\n")
    opening = "```{eval-rst}\n.. currentmodule:: sparsebench\n"
    return "".join("\n".join([f"\n## {heading}\n", opening, *texts, "```\n"]) for heading, texts in entries.items())


def complete_page(app: Sphinx, page: str, source: list[str]) -> None:
    """Add what only the site can show."""
    if page == root_doc:
        source[0] += contents(source[0])
    elif page == "docs/api":
        source[0] += reference()


def skip_member(app: Sphinx, what: str, name: str, member: Any, skip: bool, options: Any) -> bool:
    """Show our own methods and properties. Fitted attributes and aliases such as `Lasso.path` are shown elsewhere."""
    function = getattr(member, "fget", member)
    is_ours = inspect.isfunction(function) and function.__module__.startswith("sparsebench")
    return skip or not is_ours or name.endswith("_") or name == "get_metadata_routing" or function.__name__ != name


def write_index(app: Sphinx, error: Exception | None) -> None:
    """The README is the front page."""
    if error is None and app.builder.name == "html":
        shutil.copy(Path(app.outdir, f"{root_doc}.html"), Path(app.outdir, "index.html"))


def setup(app: Sphinx) -> None:
    """Sphinx calls this."""
    app.connect("source-read", complete_page)
    app.connect("autodoc-skip-member", skip_member)
    app.connect("build-finished", write_index)
