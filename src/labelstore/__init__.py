"""labelstore: the database for noisy labels."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from labelstore.errors import DamageError, InputError, LabelstoreError, StoreError, UnavailableError

if TYPE_CHECKING:
    from labelstore.frames import aggregate
    from labelstore.results import (
        Aggregation,
        Attached,
        Copied,
        Effect,
        Erased,
        Explanation,
        Exported,
        Forgotten,
        Imported,
        ItemContent,
        Recorded,
        Report,
        Run,
        Sent,
        Store,
        TaskSize,
        Verified,
    )

__all__ = [
    "Aggregation",
    "Attached",
    "Copied",
    "DamageError",
    "Effect",
    "Erased",
    "Explanation",
    "Exported",
    "Forgotten",
    "Imported",
    "InputError",
    "ItemContent",
    "LabelstoreError",
    "Recorded",
    "Report",
    "Run",
    "Sent",
    "Store",
    "StoreError",
    "TaskSize",
    "UnavailableError",
    "Verified",
    "aggregate",
    "open",
]
__version__ = "0.2.0"


def open(folder: str | os.PathLike[str] | None = None) -> Store:
    """The store in `folder`, else in LABELSTORE_STORE, else in ./labels. An import creates it."""
    from labelstore.store import Store

    return Store(folder or os.environ.get("LABELSTORE_STORE") or "labels")


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """These load on first use, so that the command starts quickly."""
        if name == "aggregate":
            from labelstore.frames import aggregate

            return aggregate
        if name in __all__:
            from labelstore import results

            return vars(results)[name]
        raise AttributeError(f"module 'labelstore' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
