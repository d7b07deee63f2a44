"""The studies. Each module here or in a family's folder that defines `STUDY` is one, named after its file."""

from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages

from sparsebench.common import check_choice
from sparsebench.studies.files import SUFFIXES, read_study
from sparsebench.studies.study import Study

DEFAULT = ("comparison", "scaling")


def all_studies() -> dict[str, Study]:
    """Every study by name, the default ones first."""
    modules = [import_module(module.name) for module in walk_packages(__path__, f"{__name__}.")]
    found = {
        Path(str(module.__file__)).stem.replace("_", "-"): module.STUDY
        for module in modules
        if hasattr(module, "STUDY")
    }
    return {name: found[name] for name in [*DEFAULT, *sorted(found)]}


def select_studies(names: list[str]) -> dict[str, Study]:
    """The studies with these names, or in these files. "all" is every one; no name means the default ones."""
    studies = all_studies()
    chosen: dict[str, Study] = {}
    for name in names or DEFAULT:
        if name.lower().endswith(SUFFIXES):
            stem = Path(name).stem
            if stem in (*studies, *chosen, "claims"):
                raise ValueError(f"Rename {name}: the results of {stem!r} would overwrite each other.")
            chosen[stem] = read_study(Path(name))
            continue
        check_choice("study", name, [*studies, "all"])
        chosen |= studies if name == "all" else {name: studies[name]}
    return chosen
