"""What a consensus method for classes is, and the registry of them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

from labelstore.plugins import Registry

if TYPE_CHECKING:
    from labelstore.kinds.classes.consensus.beliefs import Beliefs
    from labelstore.kinds.classes.consensus.class_votes import ClassVotes


class ClassMethod(Protocol):
    """A function from votes to beliefs. It serves class, ordinal and multi-label tasks alike.

    It always gets at least one item and two classes. It must leave the votes unchanged, and give
    the same result every time.
    """

    def __call__(self, votes: ClassVotes, /) -> Beliefs: ...


METHODS: Registry[ClassMethod] = Registry(
    "class_methods",
    "a method",
    {
        name: f"labelstore.kinds.classes.consensus.methods.{name.replace('-', '_')}:infer"
        for name in ("auto", "bwa", "dawid-skene", "ebcc", "glad", "mace", "majority", "one-coin")
    },
)
