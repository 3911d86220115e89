"""Which files of an inbox are new, and which of those are complete."""

import os
import re
import stat
import time
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from threading import Event

from labelstore.db import jobs, task_edits
from labelstore.db.jobs import InboxFile
from labelstore.engine.workspace import Workspace
from labelstore.errors import InputError, UnavailableError
from labelstore.progress import log
from labelstore.settings import cron
from labelstore.settings.jobs import JobSettings

_NOT_DATA = (".", "_", "~")
_SYSTEM_FILES = ("desktop.ini", "thumbs.db", "icon\r")  # left by Explorer and the Finder
_CONTROL_OR_NOT_UNICODE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_UNFINISHED = (".part", ".partial", ".filepart", ".tmp", ".temp", ".crdownload", ".download", "~")


def new_files(
    workspace: Workspace, job: JobSettings, stop: Event
) -> tuple[list[InboxFile], list[InboxFile]]:
    """The complete files, oldest first, and the others. It waits up to `settle` for new ones."""
    found = _not_imported(workspace, job)
    if not found:
        return [], []
    settle = cron.seconds(job.settle)
    age = time.time() - max(file.modified_ns for file in found) / 1e9
    if age < settle:
        wait = settle - max(age, 0)  # another host's clock may be ahead
        log.info("Waiting %.0f s, to see that the newest file in the inbox is complete.", wait)
        if stop.wait(wait):
            raise KeyboardInterrupt
    being_written = set(_open_for_writing())
    complete = {
        file
        for file in found.intersection(_files(workspace, job))
        if file.size and str((workspace.folder / file.path).resolve()) not in being_written
    }
    return sorted(complete, key=_arrival), sorted(found - complete, key=_arrival)


def _not_imported(workspace: Workspace, job: JobSettings) -> set[InboxFile]:
    with workspace.db.read() as session:
        imported = jobs.imported_files(session)
    for_any_task = {file._replace(task="") for file in imported}

    def is_imported(file: InboxFile) -> bool:
        if Path(file.path).parent == Path(job.inbox).expanduser():
            return file in imported
        # After a rename, another task may take a subfolder's name. It must not get the old files.
        return file._replace(task="") in for_any_task

    files = _files(workspace, job)
    return {file for file in files if not (is_imported(file) or file.unnamed() in imported)}


def _arrival(file: InboxFile) -> tuple[int, str]:
    return file.modified_ns, file.path


def _files(workspace: Workspace, job: JobSettings) -> Iterator[InboxFile]:
    """The inbox's own files, and those in subfolders that have a task's name, or an earlier one."""
    inbox, is_named = Path(job.inbox).expanduser(), "inbox" in job.model_fields_set
    if not (workspace.folder / inbox).is_dir():
        if is_named:
            raise UnavailableError(f"The inbox {workspace.folder / inbox} is not there.")
        return
    known = [task.name for task in workspace.tasks()]
    with workspace.db.read() as session:
        renamed = task_edits.by_any_name(session)
    # Jobs share the default inbox, so a job for one of several tasks must not claim its files.
    owner = job.only_task if is_named or set(known) <= {job.only_task} else None
    tasks = set(job.tasks or known)
    for entry in (workspace.folder / inbox).iterdir():
        name = unicodedata.normalize("NFC", entry.name)  # macOS decomposes names
        if not entry.is_dir():
            task = job.import_options.get("task") or owner or ""
            yield from _described(entry, inbox, task)
        elif (task := name if name in tasks else renamed.get(name)) in tasks:
            for file in entry.iterdir():
                yield from _described(file, inbox / entry.name, task)


def _described(file: Path, folder: Path, task: str) -> Iterator[InboxFile]:
    name = file.name.lower()
    if name.startswith(_NOT_DATA) or name.endswith(_UNFINISHED) or name in _SYSTEM_FILES:
        return
    if _CONTROL_OR_NOT_UNICODE.search(name):
        raise InputError(f"The name {file.name!a} in {folder} is not plain text. Rename that file.")
    with suppress(FileNotFoundError):
        if stat.S_ISREG((facts := file.stat()).st_mode):
            yield InboxFile(task, (folder / file.name).as_posix(), facts.st_size, facts.st_mtime_ns)


def _open_for_writing() -> Iterator[str]:
    """On Linux, the files that this user's processes are writing, however long they pause."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError), os.scandir(process / "fd") as descriptors:
            for descriptor in descriptors:
                with suppress(OSError):
                    if descriptor.stat(follow_symlinks=False).st_mode & stat.S_IWUSR:
                        yield str(Path(descriptor).readlink())
