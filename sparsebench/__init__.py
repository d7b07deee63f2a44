"""Fast sparse regression estimators, and the suite that benchmarks them.

The public names are listed in `__init__.pyi`. They load on first use, so that a fit does not import seaborn and
`--help` does not import Numba.
"""

# lazy_loader reads such a stub too. But asv's environments get this package without its dependencies, so a new one
# would break every user's asv.conf.json.

import ast
from importlib import import_module
from pathlib import Path
from typing import Any

_STUB = ast.parse(Path(__file__).with_name("__init__.pyi").read_text("utf-8"))
_HOMES = {alias.name: line.module for line in _STUB.body if isinstance(line, ast.ImportFrom) for alias in line.names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
