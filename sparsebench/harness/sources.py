"""Which code a process runs, so that no result is stored under the name of other code."""

import ast
import hashlib
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import NamedTuple

from sparsebench.harness.environment import library_versions

USER_CODE = "user_code"  # in a row, the `Source` by module of the user's code when it was measured
_PACKAGE = Path(__file__).parents[1]


class Source(NamedTuple):
    """A module's file and the digest of what was read from it; for a library, no file and its version."""

    path: str
    digest: str


def file_digest(path: str) -> str:
    """The SHA-256 of a file's content."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def code_digest(text: bytes) -> str:
    """A digest of a module, less its `STUDY` and that one's `claims`: a new plot is no reason to measure again."""
    if b"STUDY" in text:
        tree = ast.parse(text)
        declared = [
            node for node in tree.body if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "STUDY"
        ]
        keywords = [keyword for node in declared for keyword in getattr(node.value, "keywords", [])]
        judges = {ast.unparse(keyword.value) for keyword in keywords if keyword.arg == "claims"}
        tree.body = [node for node in tree.body if node not in declared and getattr(node, "name", "") not in judges]
        text = ast.dump(tree).encode()
    return hashlib.sha256(text).hexdigest()


def module_digest(path: str) -> str:
    """The digest of a module's file as it is now; empty if it is gone or no longer parses."""
    try:
        return code_digest(Path(path).read_bytes()) if path.endswith(".py") else file_digest(path)
    except (OSError, SyntaxError):
        return ""


@cache
def own_code() -> dict[str, str]:
    """A digest of the parts of sparsebench that results depend on, and the versions of its libraries."""
    layers = ("problems", "kernels", "engines", "estimators", "harness")
    paths = [path for layer in layers for path in sorted((_PACKAGE / layer).rglob("*")) if path.suffix in (".py", ".R")]
    paths += [_PACKAGE / name for name in ("common.py", "studies/tools.py", "studies/online/streams.py")]
    digests = "".join(file_digest(str(path)) for path in paths)
    return {"sparsebench's source": hashlib.sha256(digests.encode()).hexdigest(), **library_versions()}


def check_same(expected: Mapping[str, str], found: Mapping[str, str]) -> None:
    """Refuse to go on if a worker has found other code under a name than the command did."""
    if changed := [name for name in {**expected, **found} if found.get(name) != expected.get(name)]:
        raise ValueError(
            f"A worker would run other code than this command started with: {', '.join(changed)}. If you edited it, "
            "run the command again; on a cluster, give the workers the same files and versions."
        )


class ImportLog:
    """Once in `sys.meta_path`, notes each module of the user's that is imported, at any time.

    Those are the modules outside the installed libraries, and those of the packages in `watched`.
    """

    def __init__(self) -> None:
        self.watched: set[str] = set()
        self.folders: list[str] = []  # of studies in Python, which workers must import too
        self._files: dict[str, Source] = {}
        self._libraries: list[str] = []
        folders = [*map(sysconfig.get_path, ("stdlib", "platstdlib")), *site.getsitepackages()]
        self._installed = [*map(Path, folders), Path(site.getusersitepackages()), _PACKAGE]

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        """What the other finders find."""
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if not (spec and spec.origin and Path(spec.origin).is_file()):
            return spec
        package = name.partition(".")[0]
        if package not in self.watched and any(map(Path(spec.origin).is_relative_to, self._installed)):
            if name == package and name not in sys.stdlib_module_names:
                self._libraries.append(name)
        elif type(spec.loader) is SourceFileLoader:
            spec.loader = _NotingLoader(name, spec.origin, self._files)
        else:
            self._files[name] = Source(spec.origin, file_digest(spec.origin))
        return spec

    def sources(self) -> dict[str, Source]:
        """By module, all that has been imported since it began."""
        versions = {name: getattr(sys.modules.get(name), "__dict__", {}).get("__version__") for name in self._libraries}
        return {name: Source("", str(version)) for name, version in versions.items() if version} | self._files

    @property
    def active(self) -> bool:
        """Whether it is noting imports."""
        return self in sys.meta_path

    @contextmanager
    def noting(self) -> Iterator[None]:
        """Note the imports of this block."""
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)

    def unload(self) -> None:
        """Let the Python modules that it has noted be imported anew."""
        for name in [name for name, source in self._files.items() if source.path.endswith(".py")]:
            sys.modules.pop(name, None)
            del self._files[name]


IMPORTS = ImportLog()


class _NotingLoader(SourceFileLoader):
    """Compiles the very text that it notes. Python's bytecode cache misses an edit that keeps the size and second."""

    def __init__(self, name: str, path: str, files: dict[str, Source]) -> None:
        super().__init__(name, path)
        self._files = files

    def get_code(self, fullname: str) -> CodeType:
        text = self.get_data(self.path)
        self._files[fullname] = Source(self.path, code_digest(text))
        return self.source_to_code(text, self.path)
