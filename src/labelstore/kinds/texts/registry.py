"""The consensus methods for texts."""

from typing import Any

from labelstore.plugins import Registry

METHODS: Registry[Any] = Registry(
    "text_methods",
    "a method",
    {
        name: f"{__package__}.consensus.methods.{name.replace('-', '_')}"
        for name in ("auto", "hrrasa", "majority", "medoid", "rasa", "rover", "rover-char")
    },
)
