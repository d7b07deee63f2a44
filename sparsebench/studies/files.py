"""Reading a user's study, from TOML or from Python. Anything wrong with it is refused here, before any work."""

import sys
import tomllib
import traceback
from dataclasses import fields
from importlib import import_module, invalidate_caches
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sparsebench.common import check_choice
from sparsebench.harness.sources import IMPORTS
from sparsebench.studies.study import Study
from sparsebench.studies.sweep import Sweep

SUFFIXES = (".toml", ".py")


def read_study(path: Path) -> Study:
    """The study that the file declares."""
    try:
        declared = _import_study(path) if path.suffix.lower() == ".py" else _read_sweep(path)
        study = as_study(declared, path.parent)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path}: {error}") from error
    return study._replace(title=study.title or path.stem)


def as_study(declared: Any, folder: Path) -> Study:
    """A `Sweep`'s study, or a `Study` as it is."""
    if not isinstance(declared, Study | Sweep):
        raise ValueError(f"a study is a sparsebench.Sweep or a sparsebench.Study, not {type(declared).__name__}.")
    return declared.study(folder) if isinstance(declared, Sweep) else declared


def _read_sweep(path: Path) -> Sweep:
    keys = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    for key in keys:
        check_choice("key", key, [field.name for field in fields(Sweep)])
    return Sweep(**keys)


def _import_study(path: Path) -> Any:
    """It is imported under its own name, so that workers can find its functions and classes."""
    path = path.resolve(strict=True)
    name, folder = path.stem, str(path.parent)
    IMPORTS.unload()
    sys.path[:] = [*(entry for entry in sys.path if entry not in IMPORTS.folders), folder]
    IMPORTS.folders = [folder]
    invalidate_caches()
    spec = None if "." in name else find_spec(name)
    if spec is None or Path(spec.origin or "").resolve() != path:
        raise ValueError(f"rename it, since `import {name}` would not find this file.")
    sys.modules.pop(name, None)
    try:
        with IMPORTS.noting():
            module = import_module(name)
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == spec.origin]
        place = f"line {lines[-1]}: " if lines else ""
        raise ValueError(f"{place}{type(error).__name__}: {error}") from error
    if not hasattr(module, "STUDY"):
        raise ValueError("it must define STUDY, as a sparsebench.Sweep or a sparsebench.Study.")
    return module.STUDY
