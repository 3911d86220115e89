"""Checking a store, and repairing it."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from labelstore.api.base import Verbs
from labelstore.errors import InputError

if TYPE_CHECKING:
    from labelstore.steps.verify import Verified


class VerifyingVerbs(Verbs):
    def verify(
        self, *, repair: bool = False, backup: str | os.PathLike[str] | None = None
    ) -> Verified:
        """Check the settings, the database, the content and the weights against their checksums.

        The result's `damage` is empty if all is whole. `repair` restores what it can from the
        store's own copies and from `backup`, a folder that `copy` made; see `mended` and `lost`.
        """
        from labelstore.steps import verify

        if repair:
            return verify.repair(self._workspace, Path(backup).expanduser() if backup else None)
        if backup:
            raise InputError("--backup goes with --repair. To check a backup, name it as --store.")
        return verify.Verified(verify.damage(self._workspace, thorough=True))
