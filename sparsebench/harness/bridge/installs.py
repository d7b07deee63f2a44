"""Finding R's glmnet and adelie's Python, and their versions, without starting either."""

import os
import re
import shutil
from collections.abc import Callable
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

ADELIE_VARIABLE = "SPARSEBENCH_ADELIE_PYTHON"
_ADELIE_HOME = "~/.sparsebench/adelie"
_HERE = Path(__file__).parent
# R starts with so small a heap that collecting garbage would double the time of a short fit.
_R_OPTIONS = ("--no-init-file", "--min-vsize=1G", "--min-nsize=5M")
# R's default libraries (see `?.libPaths`): under the user's home, and under the folder that holds `bin/Rscript`.
_R_USER_LIBRARIES = ("R/*-library/*", "Library/R/*/*/library", "AppData/Local/R/win-library/*")
_R_OWN_LIBRARIES = ("library", "site-library", "lib*/R/*library", "local/lib/R/site-library")


class Install(NamedTuple):
    """A package of another interpreter."""

    name: str
    command: Callable[[], list[str] | None]  # that starts its server; None if there is no such interpreter
    versions: Callable[[], list[str]]  # of the copies on disk
    how_to_install: str
    how_to_point_at: str  # a copy that `versions` overlooks


def _glmnet_command() -> list[str] | None:
    rscript = shutil.which("Rscript")
    return [rscript, *_R_OPTIONS, str(_HERE / "serve_glmnet.R")] if rscript else None


def _glmnet_versions() -> list[str]:
    rscript = shutil.which("Rscript")
    if not rscript:
        return []
    named = [os.environ.get(variable, "") for variable in ("R_LIBS", "R_LIBS_USER", "R_LIBS_SITE")]
    libraries = [Path(os.path.expanduser(path)) for paths in named for path in paths.split(os.pathsep) if path]
    home, prefix = Path(os.path.expanduser("~")), Path(rscript).resolve().parent.parent
    libraries += [path for pattern in _R_USER_LIBRARIES for path in home.glob(pattern)]
    libraries += [path for pattern in _R_OWN_LIBRARIES for path in prefix.glob(pattern)]
    descriptions = [library / "glmnet" / "DESCRIPTION" for library in libraries]
    texts = [path.read_text("latin-1") for path in descriptions if os.access(path, os.R_OK)]
    return sorted({version for text in texts for version in re.findall(r"^Version: *(\S+)", text, re.MULTILINE)})


def _adelie_python() -> str | None:
    default = f"{_ADELIE_HOME}/{'Scripts/python.exe' if os.name == 'nt' else 'bin/python'}"
    return shutil.which(os.path.expanduser(os.environ.get(ADELIE_VARIABLE) or default))


def _adelie_command() -> list[str] | None:
    python = _adelie_python()  # -I keeps our PYTHONPATH, and with it our NumPy, out of it
    return [python, "-I", str(_HERE / "serve_adelie.py")] if python else None


def _adelie_versions() -> list[str]:
    python = _adelie_python()
    if not python:
        return []
    folder = Path(python).absolute().parent  # not resolved: a virtual environment's Python is a link out of it
    sites = [*folder.parent.glob("lib*/python*/*-packages"), folder.parent / "Lib/site-packages"]
    sites.append(folder / "Lib/site-packages")
    return sorted({found.version for found in distributions(name="adelie", path=[str(site) for site in sites])})


GLMNET = Install(
    "glmnet",
    _glmnet_command,
    _glmnet_versions,
    "apt-get install r-cran-glmnet, or in R: install.packages('glmnet')",
    "add the library that holds it to R_LIBS",
)
ADELIE = Install(
    "adelie",
    _adelie_command,
    _adelie_versions,
    f"python3 -m venv {_ADELIE_HOME} && {_ADELIE_HOME}/bin/pip install adelie, "
    f"or set {ADELIE_VARIABLE} to a Python that has it",
    f"set {ADELIE_VARIABLE} to the Python of the environment that holds it",
)


def bridged_versions() -> dict[str, str]:
    """The versions of those that are installed."""
    return {install.name: ", ".join(found) for install in (GLMNET, ADELIE) if (found := install.versions())}
