"""labelstore: the database for noisy labels."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from labelstore.errors import DamageError, InputError, LabelstoreError, StoreError, UnavailableError

if TYPE_CHECKING:
    from labelstore.store import Store

__all__ = ["DamageError", "InputError", "LabelstoreError", "StoreError", "UnavailableError", "open"]
__version__ = "0.2.0"


def open(folder: str | os.PathLike[str] | None = None) -> Store:
    """The store in `folder`, else in LABELSTORE_STORE, else in ./labels. An import creates it."""
    from labelstore.store import Store

    return Store(folder or os.environ.get("LABELSTORE_STORE") or "labels")
