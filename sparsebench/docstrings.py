"""Docstring entries that are written once, and shown wherever they apply."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar

Documented = TypeVar("Documented", bound=Callable[..., Any])

_SECTIONS = ("", "Parameters", "Returns", "Attributes", "Raises", "See Also", "Notes", "References", "Examples")


def inherit_docs(*others: Any) -> Callable[[Documented], Documented]:
    """Complete a NumPy-style docstring with the entries that it leaves out.

    A parameter's entry comes from the first of `others`, and then of the base classes, that has one. Attributes come
    from the base classes alone. Put this above `@dataclass`, which makes the signature.
    """

    def complete(target: Documented) -> Documented:
        if not target.__doc__:  # python -OO
            return target
        bases = getattr(target, "__mro__", (target,))[1:]
        known = _merged("Parameters", target, *others, *bases)
        parameters = [known[name] for name in inspect.signature(target).parameters if name in known]
        attributes = _merged("Attributes", target, *bases).values()
        parts = sections(target) | {"Parameters": "\n".join(parameters), "Attributes": "\n".join(attributes)}
        titles = sorted(filter(parts.get, parts), key=_SECTIONS.index)
        target.__doc__ = "\n\n".join(f"{title}\n{'-' * len(title)}\n{parts[title]}".lstrip() for title in titles)
        return target

    return complete


def sections(documented: Any) -> dict[str, str]:
    """The text under each heading of a docstring. The opening text is under ""."""
    opening, *rest = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(documented.__doc__ or ""), flags=re.MULTILINE)
    return {title: text.strip() for title, text in zip(["", *rest[::2]], [opening, *rest[1::2]], strict=True)}


def entries(documented: Any, title: str) -> dict[str, str]:
    """The entries of a section, by name. Each is a line `name : type` and the indented lines under it."""
    texts = re.split(r"\n(?=\S)", sections(documented).get(title, ""))
    return {text.split()[0].lstrip("\\*"): text.rstrip() for text in texts if text}


def _merged(title: str, *sources: Any) -> dict[str, str]:
    """An earlier source's entry replaces a later one's."""
    return {name: text for source in reversed(sources) for name, text in entries(source, title).items()}
