"""Writing one file so that its name never holds a part of it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from labelstore import files
from labelstore.errors import InputError, UnavailableError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` when the block ends well."""
    with disk_failures(path):
        if path.is_char_device() or path.is_fifo():
            with path.open("wb") as stream:
                yield stream
            return
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file.")
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with files.replacing(target, change=f"the file {path}") as draft, draft.open("xb") as file:
            if target.exists():  # now, so that the draft of a private file is private too
                shutil.copymode(target, draft)
            yield file


@contextmanager
def disk_failures(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnavailableError(
            f"{path} could not be written: {error.strerror or error}. What was there is as it "
            "was. Check the path, the disk's free space and permissions, then try again."
        ) from error
