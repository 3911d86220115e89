"""The consensus methods for classes."""

from typing import Any

from labelstore.plugins import Registry

METHODS: Registry[Any] = Registry(
    "class_methods",
    "a method",
    {
        name: f"{__package__}.consensus.methods.{name.replace('-', '_')}:infer"
        for name in ("auto", "bwa", "dawid-skene", "ebcc", "glad", "mace", "majority", "one-coin")
    },
)
