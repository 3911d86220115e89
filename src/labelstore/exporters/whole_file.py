"""Writing one file so that its name never holds a part of it."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from labelstore.errors import InputError, UnavailableError
from labelstore.files import flush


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
        draft = target.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
            flush(draft)
            draft.replace(target)
            flush(target.parent)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def disk_failures(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnavailableError(
            f"{path} could not be written: {error.strerror or error}. What was there is as it "
            "was. Check the path, the disk's free space and permissions, then try again."
        ) from error
