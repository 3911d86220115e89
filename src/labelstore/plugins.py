"""The one registry. Built-in and outside extensions are both entry points, loaded on first use.

The built-in ones are declared in code and not in the package's metadata, so that finding one does
not read the metadata of every installed package.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from labelstore.errors import InputError

if TYPE_CHECKING:
    from labelstore.protocols.kind import Kind

Extension = TypeVar("Extension")

packages_in_use: set[str] = set()
"""Those from which this process has loaded an extension."""


class Registry(Generic[Extension]):
    """The extensions in the entry point group `labelstore.GROUP`. A built-in one keeps its name."""

    def __init__(self, group: str, noun: str, built_in: Mapping[str, str]) -> None:
        """`built_in` gives each name's `module:attribute`. `noun` is as in "a kind of label"."""
        self.group, self._noun = f"labelstore.{group}", noun
        self._built_in = {name: EntryPoint(name, at, self.group) for name, at in built_in.items()}

    def __iter__(self) -> Iterator[str]:
        yield from self._built_in
        yield from (name for name in _installed(self.group) if name not in self._built_in)

    def __contains__(self, name: object) -> bool:
        return name in self._built_in or name in _installed(self.group)

    def load(self, name: str) -> Extension:
        if name not in self:
            raise InputError(f"{name!r} is not {self._noun}. Choose one of: {', '.join(self)}.")
        point = self._built_in.get(name) or _installed(self.group)[name]
        try:
            extension: Extension = point.load()
        except (ImportError, AttributeError) as error:
            if point.dist is None:
                raise
            raise InputError(
                f"{name!r} of the package {point.dist.name} cannot be loaded: {error}. "
                "Install that package again, or remove it."
            ) from error
        if point.dist:
            packages_in_use.add(point.dist.name)
        return extension


def resolve(path: str) -> Any:
    """What a user names in the settings as `package.module:name`."""
    return resolve_name(path)


@cache
def _installed(group: str) -> dict[str, EntryPoint]:
    return {point.name: point for point in sorted(entry_points(group=group), key=str)}


KINDS: Registry[Kind] = Registry(
    "kinds",
    "a kind of label",
    {
        "class": "labelstore.kinds.classes:CLASS",
        "ordinal": "labelstore.kinds.classes:ORDINAL",
        "multilabel": "labelstore.kinds.sets:MULTILABEL",
        "text": "labelstore.kinds.texts:TEXT",
    },
)
