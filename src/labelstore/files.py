"""Replacing a file so that neither a crash nor a power cut leaves a part of it."""

import os
import shutil
import stat
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from labelstore import interrupts


@contextmanager
def replacing(
    path: Path, *, draft: Path | None = None, read_only: bool = False, change: str | None = None
) -> Iterator[Path]:
    """The path of a draft to write, which takes the place of `path` when the block ends well.

    A caller who holds a lock can name the `draft`, so that one left by a crash is removed the next
    time. `change` describes the new file to a user who interrupts the command afterwards.
    """
    draft = draft or path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        remove(draft)
        yield draft
        flush(draft)
        if read_only:
            draft.chmod(0o444)
        elif path.exists():
            shutil.copymode(path, draft)
        with interrupts.saving(*filter(None, [change])):
            _rename(draft, path)
        flush(path.parent)
    finally:
        remove(draft)


def remove(path: Path) -> None:
    """Delete a file if it is there, even a read-only one, which Windows protects."""
    try:
        path.unlink(missing_ok=True)
    except PermissionError:
        path.chmod(stat.S_IREAD | stat.S_IWRITE)
        path.unlink()


def remove_folder(folder: Path) -> None:
    if folder.exists():
        for file in folder.rglob("*.duckdb"):  # the only files that we make read-only
            remove(file)
        shutil.rmtree(folder)


def stamp(file: Path) -> bytes:
    """Changes whenever the file is written or removed."""
    try:
        facts = file.stat()
    except FileNotFoundError:
        return b"missing"
    return b"%d %d" % (facts.st_size, facts.st_mtime_ns)


def flush(path: Path) -> None:
    """Force a file's bytes, or a folder's names, onto the disk."""
    if os.name == "nt" and path.is_dir():
        return  # Windows cannot open a folder, and journals its names itself
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
        if sys.platform == "darwin":  # where fsync leaves the bytes in the drive's own cache
            import fcntl

            with suppress(OSError):  # network volumes lack it
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    finally:
        os.close(descriptor)


def _rename(draft: Path, path: Path) -> None:
    try:
        draft.replace(path)
    except PermissionError:
        if not path.exists():
            raise
        # Windows replaces no read-only file. If the file is open as well, this fails again.
        mode = path.stat().st_mode
        path.chmod(mode | stat.S_IWRITE)
        try:
            draft.replace(path)
        finally:
            path.chmod(mode)
