"""The layouts of an export. Each module here has a `FORMAT`, and is named after it."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Literal

from labelstore.errors import InputError
from labelstore.exporters.dataset import Dataset
from labelstore.protocols.kind import Kind

Need = Literal["images", "votes", "predictions"]


@dataclass(frozen=True)
class Format:
    write: Callable[[Dataset, Path], list[str]]
    """Fills an empty folder, and returns notes for the user."""
    shapes: tuple[str, ...] = ("classes", "sets", "texts")
    uses: tuple[Need, ...] = ()
    """If any item has one of these, those without it are left out."""
    requires: tuple[Need, ...] = ()
    """Those of `uses` without which there is nothing to write."""


def names(kind: Kind) -> list[str]:
    return [name for name in _every() if kind.shape in _load(name).shapes]


def named(name: str, kind: Kind) -> Format:
    if name in _every() and kind.shape in (format := _load(name)).shapes:
        return format
    choices = ", ".join(names(kind))
    raise InputError(f"{name!r} is not a format for {kind.name} labels. Choose one of: {choices}.")


def _every() -> list[str]:
    return [module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__)]


def _load(name: str) -> Format:
    format: Format = import_module(f"{__name__}.{name.replace('-', '_')}").FORMAT
    return format
