"""Deleting files that another process may be reading."""

import time
from contextlib import suppress
from pathlib import Path

from labelstore import files

_PATIENCE = 30
"""Seconds. Windows deletes no open file, and readers keep one open only briefly."""


def erase(path: Path) -> None:
    """A file, or a folder with all in it."""
    if path.is_dir() and not path.is_symlink():
        with suppress(FileNotFoundError):  # a training has just pruned it
            for inner in list(path.iterdir()):
                erase(inner)
            path.rmdir()
        return
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            files.remove(path)
            return
        except PermissionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)
