"""A copy of a store in use: a backup, or a move between DuckDB and PostgreSQL."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from labelstore.db import connect, copying
from labelstore.errors import InputError, UnavailableError
from labelstore.files import flush
from labelstore.settings import editing
from labelstore.steps.workspace import Workspace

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
    with source.db.lock("copy"):
        _require_free(folder, source)
        if server:
            copying.require_unused(server)
        try:
            shutil.rmtree(draft.folder, ignore_errors=True)  # of a copy that was killed
            tasks = _fill(draft, source)
            if server:
                _write_settings(draft, source, address)
                _flush_all(draft.folder)
                copying.copy_tables(draft.db, server)
                for file in filter(Path.is_file, draft.hidden.iterdir()):
                    file.unlink()
            else:
                draft.db.query("SELECT 1")  # publishes, and fails if it cannot
                _flush_all(draft.folder)
            draft.folder.rename(folder)
            flush(folder.parent)
        except OSError as error:
            raise UnavailableError(
                f"Copying to {folder} failed: {error}. No part of a copy is left. "
                "Check the disk's free space and permissions, then try again."
            ) from error
        finally:
            shutil.rmtree(draft.folder, ignore_errors=True)
    return Copied(folder, address, tasks)


def _require_free(folder: Path, source: Workspace) -> None:
    if folder.is_relative_to(source.hidden.resolve()):
        raise InputError(f"{folder} is a part of the store. Copy to somewhere else.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty, and `copy` replaces nothing. Name a new folder.")


def _fill(draft: Workspace, source: Workspace) -> list[str]:
    """Make a DuckDB store like the source. Returns its tasks."""
    draft.hidden.mkdir(parents=True)
    shutil.copymode(source.folder, draft.folder)
    # Files come before the tables, whose weights a training may prune a moment later, and again
    # after them, for those that were committed in between.
    _copy_files(draft, source)
    _write_settings(draft, source, None)
    copying.copy_tables(source.db, connect.database(None, draft.published, draft.hidden))
    _copy_files(draft, source)
    return [task.name for task in draft.tasks()]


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
