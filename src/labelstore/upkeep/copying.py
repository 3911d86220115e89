"""A copy of a store in use: a backup, or a move between DuckDB and PostgreSQL."""

import shutil
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from labelstore import files, interrupts
from labelstore.db import connect, copying
from labelstore.engine.workspace import Workspace
from labelstore.errors import DamageError, InputError, UnavailableError
from labelstore.files import flush
from labelstore.settings import editing
from labelstore.upkeep import erasing, stored_files

_KEPT = ("content", "models", "embeddings")
"""The hidden folder's subfolders that a copy takes. Each file in them is written only once."""


@dataclass(frozen=True)
class Copied:
    folder: Path
    database: str | None
    """The server that holds its tables, if one does, without the password."""
    tasks: list[str]


def copy(source: Workspace, folder: Path, url: str | None) -> Copied:
    """The copy is built beside `folder`, and takes that name only when it is whole."""
    folder = folder.resolve()
    draft = Workspace(folder.with_name(f".{folder.name}.copying"), url="")
    address = connect.without_password(url) if url else None
    server = connect.database(url, draft.published, draft.hidden) if url else None
    source.tasks()  # brings an older format up to date, and refuses a newer one
    erasing.finish(source)  # or the copy would keep what was to be erased
    with erasing.alone(source), source.db.lock("copy"):
        _require_free(folder, source)
        if server:
            copying.require_unused(server)
        try:
            files.remove_folder(draft.folder)  # of a copy that was killed
            tasks = _fill(draft, source)
            if server:
                _write_settings(draft, source, address)
                _flush_all(draft.folder)
                copying.copy_tables(draft.db, server, f"the tables at {address}")
                for file in set(draft.hidden.iterdir()) - {draft.settings_file.kept}:
                    if file.is_file():
                        file.unlink()
            else:
                draft.db.publish()
                _flush_all(draft.folder)
            with interrupts.saving(f"the copy {folder}"):
                if folder.exists():
                    folder.rmdir()  # Windows renames onto no folder, however empty
                draft.folder.rename(folder)
            flush(folder.parent)
        except OSError as error:
            raise UnavailableError(
                f"Copying to {folder} failed: {error}. No part of a copy is left. "
                "Check the disk's free space and permissions, then try again."
            ) from error
        finally:
            with suppress(OSError):
                files.remove_folder(draft.folder)
    return Copied(folder, address, tasks)


def _require_free(folder: Path, source: Workspace) -> None:
    if folder.is_relative_to(source.hidden.resolve()):
        raise InputError(f"{folder} is a part of the store. Copy to somewhere else.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty, and `copy` replaces nothing. Name a new folder.")


def _fill(draft: Workspace, source: Workspace) -> list[str]:
    """Make a DuckDB store like the source. Returns its tasks."""
    draft.hidden.mkdir(parents=True)
    draft.folder.chmod(source.folder.stat().st_mode | stat.S_IRWXU)
    # Files come before the tables, whose weights a training may prune a moment later, and again
    # after them, for those that were committed in between.
    _copy_files(draft, source)
    _write_settings(draft, source, None)
    copying.copy_tables(source.db, connect.database(None, draft.published, draft.hidden))
    _copy_files(draft, source)
    _require_whole_files(draft, source)
    return [task.name for task in draft.tasks()]


def _require_whole_files(draft: Workspace, source: Workspace) -> None:
    """The copy is what is checked, which also covers the writing of it."""
    if not stored_files.damage(draft, thorough=True):
        return
    if found := stored_files.damage(source, thorough=True, caches=False):
        remedy = "`labelstore verify --repair` mends the store."
        raise DamageError("\n  ".join([f"No copy was made. {remedy} The damage:", *found]))
    stored_files.repair(draft, source.folder)


def _copy_files(draft: Workspace, source: Workspace) -> None:
    for file in (file for kept in _KEPT for file in (source.hidden / kept).rglob("*")):
        target = draft.hidden / file.relative_to(source.hidden)
        with suppress(FileNotFoundError):
            is_copied = target.exists() and target.stat().st_size == file.stat().st_size
            if file.is_file() and file.suffix != ".partial" and not is_copied:
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, target)


def _write_settings(draft: Workspace, source: Workspace, database: str | None) -> None:
    text = editing.without_database(source.settings_file.text())
    draft.settings_file.rewrite(
        editing.with_values(text, None, {"database": database} if database else {})
    )


def _flush_all(folder: Path) -> None:
    for path in [*folder.rglob("*"), folder]:
        if path.stat().st_mode & 0o200:  # the published copy is read-only, and flushed already
            flush(path)
