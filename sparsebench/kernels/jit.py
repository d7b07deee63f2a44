"""The three ways to compile a function: `kernel`, `helper` and `method`."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import overload, register_jitable

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered, which lets them vectorise. NaN and infinity keep their meaning.
_OPTIONS: Any = {
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
BUILDS_ON = {"online": ["penalised"], "generalised": ["penalised"]}  # the other families that a family calls


@cache
def _digest(package: str) -> str:
    """Of the sources that a kernel of this package can reach: the shared ones, and those of its family."""
    shared, family = Path(__file__).parent, package.removeprefix(__package__).lstrip(".")
    folders = {shared / name for name in ("", family, *BUILDS_ON.get(family, []))}
    sources = sorted(path for folder in folders for path in folder.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


def _package_of(thing: Any) -> str:
    return str(thing.__module__.rpartition(".")[0])


def _is_covered(kind: Any, package: str) -> bool:
    """Whether every NamedTuple class in a Numba type, or in a tuple of types, is under that package's digest."""
    owner = getattr(kind, "instance_class", None)
    parts = kind if isinstance(kind, tuple) else getattr(kind, "types", ())
    is_own = owner is None or _package_of(owner) in (__package__, package)
    return is_own and all(_is_covered(part, package) for part in parts)


class _LabelledFiles:
    """Numba's cache files for one function, each labelled with what it was compiled for.

    Numba numbers the files without a lock, and trusts its index. Two processes that save at once can leave the
    index pointing at the code for another signature, processor or version of Numba. Such an entry counts as
    missing, so it is compiled again and overwritten.
    """

    def __init__(self, files: IndexDataCacheFile) -> None:
        self._files = files

    def save(self, key: Any, code: Any) -> None:
        self._files.save(key, (numba.__version__, key, code))

    def load(self, key: Any) -> Any:
        try:
            entry = self._files.load(key)
        except Exception:  # unpickling what another version wrote can raise anything
            return None
        if entry is None or entry[:2] != (numba.__version__, key):
            return None
        return entry[2]

    def flush(self) -> None:
        self._files.flush()


class _Cache(FunctionCache):
    """Numba's disk cache, less what is compiled for a rule defined elsewhere.

    An edit to such a rule would go unnoticed, and a process that lacks its module could not read the index.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._package = _package_of(function)
        self._cache_file: Any = _LabelledFiles(self._cache_file)

    def save_overload(self, sig: Any, data: Any) -> None:
        if _is_covered(tuple(sig), self._package):
            with suppress(OSError):  # a full disk costs only the next process's compilation
                super().save_overload(sig, data)


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL and is cached on disk.

    Numba's cache does not notice an edit to a callee in another file, so the cache entry is named after
    all the sources that it can reach. Where no cache folder can be written, the function runs uncached.
    """
    function.__qualname__ += f"_{_digest(_package_of(function))}"
    compiled: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):
        compiled._cache = _Cache(function)  # what cache=True does
    return cast(F, compiled)


def helper(function: F) -> F:
    """Let kernels call a function. Called from Python it stays plain Python."""
    return cast(F, register_jitable(**_OPTIONS)(function))


def method(name: str, otherwise: Callable[..., Any] | None = None) -> Callable[..., Any]:
    """A function `f(owner, *args)` that runs `owner.<name>(*args)`, for a NamedTuple owner in a kernel.
    An owner without that method gets `otherwise`.

    The method is chosen at compile time. Unlike jitclasses and function arguments, this keeps the disk cache.
    """

    def call(owner: Any, *args: Any) -> Any:
        return getattr(owner, name)(*args)

    call.__name__ = call.__qualname__ = name

    @overload(call, strict=False, jit_options=_OPTIONS | {"forceinline": True})
    def _choose(owner: Any, *args: Any) -> Any:
        return getattr(owner.instance_class, name, otherwise)

    return call
