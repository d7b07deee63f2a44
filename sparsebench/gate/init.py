"""The files that put a user's own repository under asv and the gate."""

import shlex
import sys
import sysconfig
import tomllib
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, PackageLoader

from sparsebench.gate.distribution import pack_wheel, public_address, wheel_name
from sparsebench.gate.repository import Repository
from sparsebench.harness.solvers import Solver
from sparsebench.harness.spelling import resolve_solvers

_TEMPLATES = Environment(loader=PackageLoader(__package__), keep_trailing_newline=True)
_PINNED = ("numpy", "psutil", "scikit-learn", "scipy")  # all that `sparsebench.tracking` imports
_WORKFLOW = ".github/workflows/sparsebench.yml"


def initialise(solver: str, say: Callable[[str], None]) -> None:
    """Write them into the repository around the current folder. A file that is there already stays as it is."""
    root = Repository.around(Path.cwd()).root
    if (root / "asv.conf.json").exists() or (root / "asv.conf.jsonc").exists():
        raise ValueError(
            "asv is set up here already, so nothing was written. To track another solver, add a class to the gate.py "
            "that `sparsebench init` wrote. To start anew, move asv's configuration away."
        )
    package = _package_folder(root)
    tracked = _find_solver(solver, package)
    # asv imports every module of its folder, so it is kept away from scripts that are there.
    suite = "benchmarks/tracked" if any((root / "benchmarks").glob("*")) else "benchmarks"
    address, wheel = public_address(), f".github/{wheel_name()}"
    files = {
        "asv.conf.json": _TEMPLATES.get_template("asv.conf.json.jinja").render(
            project=_project_name(package),
            subfolder="/".join(package.relative_to(root).parts),
            suite=suite,
            pins={name: version(name) for name in _PINNED},
        ),
        f"{suite}/__init__.py": "",
        f"{suite}/gate.py": _TEMPLATES.get_template("gate.py.jinja").render(
            name=f"Solver_{tracked.source.rpartition(':')[2]}", solver=tracked.source, parameters=tracked.parameters
        ),
        _WORKFLOW: workflow(address or wheel, sysconfig.get_python_version()),
        ".asv/.gitignore": "/env/\n/gate/\n/html/\n",
    }
    for name, text in files.items():
        path = root / name
        if path.exists() or path.is_symlink():
            say(f"Kept {name}, which was there")
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        say(f"Wrote {name}")
    if address is None and not (root / wheel).exists():
        pack_wheel(root / wheel)
        say(f"Wrote {wheel} for the workflow, since this sparsebench came from no address that GitHub can reach")
    say("Commit these. Then run `sparsebench check HEAD~1`, or `asv run`.")


def workflow(source: str, python: str) -> str:
    """A GitHub workflow that runs the gate on each pull request, with the sparsebench that pip finds at `source`."""
    return _TEMPLATES.get_template("workflow.yml.jinja").render(source=shlex.quote(source), python=python)


def _package_folder(root: Path) -> Path:
    here = Path.cwd().resolve()
    for folder in (here, *here.parents):
        if folder.is_relative_to(root) and ((folder / "pyproject.toml").exists() or (folder / "setup.py").exists()):
            return folder
    raise ValueError("There is no pyproject.toml or setup.py here. asv installs each commit, so it needs a package.")


def _project_name(package: Path) -> str:
    path = package / "pyproject.toml"
    settings = tomllib.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    return settings.get("project", {}).get("name", package.name)


def _find_solver(given: str, package: Path) -> Solver:
    if ":" not in given:
        raise ValueError(f"Name the regressor as MODULE:CLASS, such as my_package:MyRegressor. Got {given!r}.")
    sys.path += [str(package), str(package / "src")]
    try:
        return resolve_solvers([given])[0]
    except ValueError as error:
        raise ValueError(f"{error}. Check the name, and that your package is installed: `pip install -e .`") from error
