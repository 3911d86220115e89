"""The kinds of label. Whatever differs between them is asked of a `Kind`."""

from labelstore.errors import InputError
from labelstore.kinds.base import Kind
from labelstore.kinds.classes import ClassKind
from labelstore.kinds.sets import SetKind
from labelstore.kinds.texts import TextKind

__all__ = ["KINDS", "Kind", "named"]

KINDS: dict[str, Kind] = {
    kind.name: kind
    for kind in (
        ClassKind("class"),
        ClassKind("ordinal", ordered=True),
        SetKind("multilabel"),
        TextKind("text"),
    )
}


def named(name: str) -> Kind:
    if name not in KINDS:
        raise InputError(f"{name!r} is not a kind of label. Choose one of: {', '.join(KINDS)}.")
    return KINDS[name]
