"""Writes one file whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from labelstore import files
from labelstore.errors import InputError, UnavailableError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` if the block succeeds."""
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
            if target.exists():  # The draft of a private file must be private too.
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
