"""Moves a finished export into place, whole or not at all. It replaces only an older export.

The export is written into `new`, in a hidden work folder. A destination that is not there yet, or
that holds only an export, then changes in one rename. One that must stay where it is (it has other
files too, or is a mount point) changes an entry at a time: the old export moves out to `old`,
manifest first, and the new one moves in, manifest last. So a folder with a manifest is always
whole, and until that last rename `_roll_back` can restore the old export.
"""

import ctypes
import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from labelstore import interrupts
from labelstore.errors import InputError, UnavailableError
from labelstore.exporters import manifest
from labelstore.exporters.whole_file import disk_failures
from labelstore.files import flush

_WORK = ".labelstore-partial"
_IGNORED = {".DS_Store", "Thumbs.db", "desktop.ini", "lost+found", _WORK}
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Yield an empty folder. If the block succeeds, its files and manifest move to `folder`."""
    with disk_failures(folder):
        target = folder.resolve()
        if target.exists() and not target.is_dir():
            raise InputError(f"{folder} is a file. Name a folder to export to.")
        with _work_folder(target) as work:
            _older_export(target)
            (work / "new").mkdir()
            yield work / "new"
            with interrupts.saving(f"the export to {folder}"):
                _put_in_place(work, target)


@contextmanager
def _work_folder(target: Path) -> Iterator[Path]:
    """A locked folder on the target's file system, cleared of what a killed export left."""
    target.parent.mkdir(parents=True, exist_ok=True)
    work = target.parent / f".{target.name}{_WORK}"
    if target.exists() and (os.path.ismount(target) or not os.access(target.parent, os.W_OK)):
        work = target / _WORK
    try:
        held = FileLock(work / "lock").acquire(blocking=False)
    except Timeout:
        raise UnavailableError(f"Another export is writing {target}. Wait for it to end.") from None
    try:
        with held:
            _clear(work, target)
            try:
                yield work
            finally:
                _clear(work, target)
    finally:
        with suppress(OSError):
            if os.listdir(work) in ([], ["lock"]):  # noqa: PTH208
                shutil.rmtree(work)


def _older_export(target: Path) -> list[str]:
    """The entries of the folder that an export made. Refuses a folder that is someone else's."""
    entries = sorted(path.name for path in target.iterdir()) if target.exists() else []
    listed = manifest.listed(target)
    if not listed and (foreign := [name for name in entries if not _is_ignored(name)]):
        raise InputError(
            f"{target} holds {foreign[0]!r} and no export's {manifest.NAME}, so nothing in it was "
            "touched. Export to a new or empty folder."
        )
    tops = {name.partition("/")[0] for name in listed}
    own = [name for name in entries if name in tops]
    for top in own:
        if (target / top).is_dir() and not (target / top).is_symlink():
            for name in manifest.files_in(target / top, f"{top}/"):
                if name not in listed and not _is_ignored(name.rpartition("/")[2]):
                    raise _in_the_way(target / name)
    return own


def _is_ignored(name: str) -> bool:
    return name in _IGNORED or name.startswith("._")  # macOS keeps attributes in ._ files.


def _put_in_place(work: Path, target: Path) -> None:
    new, old = work / "new", work / "old"
    if not target.exists():
        new.rename(target)
        return flush(target.parent)
    outgoing = _older_export(target)
    incoming = sorted(path.name for path in new.iterdir())
    for name in incoming:
        if name not in outgoing and os.path.lexists(target / name):
            raise _in_the_way(target / name)
    if len(outgoing) == len(list(target.iterdir())) and _exchange(new, target):
        return flush(target.parent)

    (work / "incoming").write_text(json.dumps(incoming))
    flush(work / "incoming")
    old.mkdir()
    for name in sorted(outgoing, key=lambda name: name != manifest.NAME):
        (target / name).rename(old / name)
    for name in sorted(incoming, key=lambda name: name == manifest.NAME):
        (new / name).rename(target / name)
    return flush(target)


def _roll_back(work: Path, target: Path) -> None:
    new, old = work / "new", work / "old"
    target.mkdir(exist_ok=True)
    for name in json.loads((work / "incoming").read_text()):
        if not (new / name).exists() and (target / name).exists():
            (target / name).rename(new / name)
    for path in sorted(old.iterdir(), key=lambda path: path.name == manifest.NAME):
        path.rename(target / path.name)
    old.rmdir()


def _clear(work: Path, target: Path) -> None:
    if (work / "old").exists() and (work / "new" / manifest.NAME).exists():
        _roll_back(work, target)
    for name in ("old", "new"):
        if (work / name).exists():
            shutil.rmtree(work / name)
    (work / "incoming").unlink(missing_ok=True)


def _exchange(new: Path, target: Path) -> bool:
    """Swap two folders in one step, if the system can and this process is not inside the target."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    if rename is None or Path.cwd().is_relative_to(target):
        return False
    shutil.copymode(target, new)
    return not rename(_AT_FDCWD, bytes(new), _AT_FDCWD, bytes(target), _RENAME_EXCHANGE)


def _in_the_way(path: Path) -> InputError:
    return InputError(
        f"{path} is no part of the earlier export, and this one would replace it. Nothing was "
        "touched. Move it away, or export to another folder."
    )
