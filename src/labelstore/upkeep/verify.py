"""Checking every file of a store, and repairing it from what is whole."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path

from labelstore.db import repair as database_repair
from labelstore.db import tasks
from labelstore.db.duck import DuckDatabase
from labelstore.engine import freshness
from labelstore.engine.workspace import Workspace
from labelstore.errors import DamageError, InputError
from labelstore.settings import editing
from labelstore.upkeep import erasing, stored_files

_UNFINISHED = "The erasure of a task or a name was interrupted, so traces of it may remain."


@dataclass(frozen=True)
class Verified:
    """Each entry is a sentence."""

    damage: list[str] = field(default_factory=list)
    """What is wrong now. It is empty if the store is whole."""
    mended: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)

    def add(self, mended: list[str], lost: list[str]) -> None:
        self.mended.extend(mended)
        self.lost.extend(lost)


def damage(workspace: Workspace, *, thorough: bool) -> list[str]:
    """Without `thorough`, content and weights are only checked for being there."""
    try:
        workspace.settings_file.text()
    except (DamageError, InputError) as error:
        return [str(error)]
    try:
        workspace.db.require_whole(quickly=not thorough)
        workspace.tasks()
    except DamageError as error:
        return [str(error)]
    copies = database_repair.damaged_copies(workspace.db) if thorough else {}
    return [
        *(f"{copy} is damaged: {found}." for copy, found in copies.items()),
        *stored_files.damage(workspace, thorough=thorough),
        *[_UNFINISHED] * erasing.is_unfinished(workspace),
    ]


def repair(workspace: Workspace, backup_folder: Path | None) -> Verified:
    """Each part needs the one before it: the settings name the database, which names the files."""
    backup = Workspace(backup_folder, url="") if backup_folder else None
    if backup and not (backup.hidden.is_dir() or backup.published.exists()):
        raise InputError(f"{backup.folder} is no store. Name a folder that `labelstore copy` made.")
    done = Verified()
    done.mended.extend(_restore_settings(workspace))
    workspace.database.require_writable()
    try:
        workspace.db.require_whole()
    except DamageError:
        copy = DuckDatabase(backup.published, backup.hidden) if backup else None
        if (restored := database_repair.restore(workspace.database, copy)) is None:
            raise
        workspace.reconnect()
        freshness.remove_cache(workspace)
        done.add(*restored)
    done.mended.extend(_restore_sections(workspace))
    done.add(*database_repair.renew_copies(workspace.db))
    done.add(*stored_files.repair(workspace, backup_folder))
    if erasing.is_unfinished(workspace):
        erasing.finish(workspace)
        done.mended.append("The erasure that was interrupted is finished.")
    workspace.db.publish()
    done.damage.extend(damage(workspace, thorough=False))
    return done


def _restore_settings(workspace: Workspace) -> list[str]:
    file = workspace.settings_file
    try:
        file.text()
        if not (file.last().database and workspace.url is None and not workspace.database.exists()):
            return []
    except (DamageError, InputError):
        if not workspace.hidden.exists():
            raise
    text, aside = file.last_text(), ""
    if file.path.exists() and file.path.stat().st_size:
        shutil.copyfile(file.path, file.set_aside)
        aside = f" What it held is in {file.set_aside}."
    file.rewrite(text)
    workspace.reconnect()
    return [f"{file.path}, {'as it last was' if text else 'with no copy to go by'}.{aside}"]


def _restore_sections(workspace: Workspace) -> list[str]:
    file = workspace.settings_file
    with workspace.db.lock("settings"):
        with workspace.db.read() as session:
            missing = workspace.without_section(session, tasks.listed(session, workspace.settings))
        before = file.text()
        text = before or editing.with_values("", None, workspace.server_setting)
        for name, values in missing.items():
            text = editing.with_values(text, name, values)
        if text != before:
            file.rewrite(text)
    return [
        f"{editing.header(name)} in {file.path.name}, with {', '.join(values)} as last used."
        for name, values in missing.items()
        if values
    ]
