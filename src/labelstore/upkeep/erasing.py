"""Clearing the store's files of what a commit has deleted, even if the process dies between."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from labelstore import files, interrupts
from labelstore.db import tasks
from labelstore.engine import freshness
from labelstore.engine.workspace import Workspace
from labelstore.progress import log
from labelstore.upkeep import stored_files

_MARKER = _LOCK = "erasing"
_UNFINISHED = (
    "The erasure is not finished, so the store's files may still hold the name or the task. "
    "Run the command again, or `labelstore verify --repair`."
)


@dataclass(frozen=True)
class Erased:
    description: str
    backup_removed: bool
    """Whether the backup that a migration had made went too."""


def is_unfinished(workspace: Workspace) -> bool:
    """Whether a deleted task or a forgotten name may still be in some file of the store."""
    return (workspace.hidden / _MARKER).exists()


def finish(workspace: Workspace) -> None:
    with workspace.db.lock(_LOCK):
        if is_unfinished(workspace):
            clear_files(workspace)


@contextmanager
def alone(workspace: Workspace) -> Iterator[None]:
    """Around `mark` and `clear_files`, so that one erasure never removes another's marker."""
    with workspace.db.lock(_LOCK):
        yield


def mark(workspace: Workspace, deleted_task: str | None = None) -> None:
    """Call this last before the commit. The marker lists the tasks whose settings must go."""
    names = [*marked_tasks(workspace), *filter(None, [deleted_task])]
    marker = workspace.hidden / _MARKER
    interrupts.remind(_UNFINISHED)
    with files.replacing(marker, draft=marker.with_suffix(".partial")) as draft:
        draft.write_bytes("\n".join(names).encode())


def marked_tasks(workspace: Workspace) -> list[str]:
    marker = workspace.hidden / _MARKER
    return marker.read_bytes().decode(errors="replace").splitlines() if marker.exists() else []


def clear_files(workspace: Workspace) -> bool:
    """Returns whether a backup of an older format went too."""
    try:
        with workspace.db.read() as session:
            standing = {row["name"] for row in session.dicts(tasks.EVERY_TASK)}
        for name in set(marked_tasks(workspace)) - standing:
            workspace.drop_settings(name)
        files.remove(workspace.settings_file.set_aside)
        freshness.remove_cache(workspace)
        stored_files.sweep(workspace)
        had_backups = workspace.db.compact()
    except BaseException:
        log.warning(_UNFINISHED)
        raise
    files.remove(workspace.hidden / _MARKER)
    interrupts.remind(None)
    return had_backups
