"""Backing up a store, and moving it between back ends."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from labelstore.api.base import Verbs
from labelstore.errors import InputError

if TYPE_CHECKING:
    from labelstore.steps.copying import Copied


class CopyingVerbs(Verbs):
    def copy(self, folder: str | os.PathLike[str], *, database: str | None = None) -> Copied:
        """Make a new store that is this one as of one moment, while others go on using it.

        Its tables go into DuckDB, or into the empty PostgreSQL database at `database`.
        """
        from labelstore.steps import copying

        if str(folder).startswith(("postgresql:", "postgres:")):
            raise InputError(
                "A store on a server needs a folder too, for its settings, weights and content: "
                "labelstore copy FOLDER --database URL."
            )
        return copying.copy(self._workspace, Path(folder).expanduser(), database)
