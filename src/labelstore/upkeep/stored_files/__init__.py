"""The files beside the database: finding their damage, repairing it, and erasing what is unused.

Call these outside any session.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from labelstore.db.backups import Backup
from labelstore.engine.content import PACKS_LOCK
from labelstore.engine.workspace import Workspace
from labelstore.errors import InputError, UnavailableError
from labelstore.upkeep.stored_files import cached, packed, weights


def damage(workspace: Workspace, *, thorough: bool, caches: bool = True) -> list[str]:
    """A sentence for each damaged file that matters. It writes nothing.

    Without `thorough`, only presence and size are checked, and `caches` never are.
    """
    with _disk_failures():
        found = packed.damage(workspace, thorough) + weights.damage(workspace, thorough)
        return found + (cached.damage(workspace) if thorough and caches else [])


def repair(workspace: Workspace, backup: Path | None) -> tuple[list[str], list[str]]:
    """Take what is whole from a copy of the store, and give up the rest: (mended, lost).

    A later call with a better backup still brings back what was given up.
    """
    source = _opened(backup) if backup else None
    with _disk_failures(), workspace.db.lock(PACKS_LOCK):
        content, lost_content = packed.repair(workspace, source)
        models, lost_models = weights.repair(workspace, source)
        return content + models + cached.repair(workspace), lost_content + lost_models


def sweep(workspace: Workspace) -> None:
    """Remove every byte that no task uses. It takes the locks "copy" and PACKS_LOCK itself."""
    with _disk_failures(), workspace.db.lock("copy"), workspace.db.lock(PACKS_LOCK):
        weights.sweep(workspace)
        cached.sweep(workspace)
        packed.sweep(workspace)  # last, since it may need the room that the others free


def _opened(folder: Path) -> Backup:
    other = Workspace(folder)
    if not other.hidden.is_dir():
        raise InputError(f"There is no store at {folder}. Name one that `labelstore copy` made.")
    url = None if other.published.exists() else other.settings_file.read().database
    return Backup(other.hidden, other.published, url)


@contextmanager
def _disk_failures() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnavailableError(
            f"A file of the store could not be read, written or removed: {error}. "
            "Check the disk's free space and permissions, then try again."
        ) from error
