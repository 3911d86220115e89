"""Pack files: blobs laid end to end. A pack never changes once it has its name."""

from __future__ import annotations

import hashlib
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from labelstore.arrays import table, text_scalar, to_numpy, to_strings
from labelstore.errors import StoreError, UnavailableError
from labelstore.files import flush
from labelstore.kernels.coding import Coded

ABANDONED_AFTER = 24 * 3600
"""Seconds after which an unfinished pack must have lost its process."""


def hash_of(data: bytes | memoryview) -> str:
    """The first half of its SHA-256."""
    return hashlib.sha256(data).hexdigest()[:32]


class PackWriter:
    """Writes the blobs that the store lacks."""

    def __init__(self, file: BinaryIO, name: str, stored: set[str]) -> None:
        self._file, self._name, self._stored = file, name, stored
        self._sizes: dict[str, int] = {}

    def __contains__(self, hash: str) -> bool:
        return hash in self._stored or hash in self._sizes

    def add(self, hash: str, data: bytes | memoryview) -> None:
        if hash not in self:
            self._sizes[hash] = self._file.write(data)

    def blobs(self) -> pa.Table:
        """hash, pack, start and size of what was written."""
        size = np.fromiter(self._sizes.values(), np.int64)
        pack = pa.repeat(text_scalar(self._name), len(size))
        return table(
            hash=to_strings([*self._sizes]), pack=pack, start=size.cumsum() - size, size=size
        )


class Packs:
    """Readers take a table of blobs: pack, start and size."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @contextmanager
    def writing(self, stored: set[str]) -> Iterator[PackWriter]:
        """A new pack, safely on the disk once the block ends well, and gone if it does not."""
        pack = self._folder / f"{uuid.uuid4().hex}.pack"
        draft = pack.with_suffix(".partial")
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            for other in self._folder.glob("*.partial"):
                with suppress(FileNotFoundError):  # its writer has just finished
                    if other.stat().st_mtime < time.time() - ABANDONED_AFTER:
                        other.unlink()
            with draft.open("wb") as file:
                yield PackWriter(file, pack.name, stored)
            if draft.stat().st_size:
                flush(draft)
                draft.rename(pack)
                flush(self._folder)
                flush(self._folder.parent)
        except OSError as error:
            raise UnavailableError(
                f"Writing to {self._folder} failed: {error.strerror}. Nothing was attached. "
                "Make room or mend the folder, and try again."
            ) from error
        finally:
            draft.unlink(missing_ok=True)

    def read(self, blobs: pa.Table) -> pa.Array:
        """Each blob's bytes."""
        starts, sizes = to_numpy(blobs["start"]), to_numpy(blobs["size"])
        offsets = np.concatenate([[0], sizes.cumsum()])
        data = np.empty(offsets[-1], np.uint8)
        for pack, rows in self._opened(blobs):
            for start, size, at in zip(starts[rows], sizes[rows], offsets[rows], strict=True):
                data[at : at + size] = pack[start : start + size]
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
        return pa.Array.from_buffers(pa.large_binary(), len(blobs), buffers)

    def matrix(self, blobs: pa.Table, width: int) -> NDArray[np.float32]:
        """[blob, column], from blobs that each hold this many numbers."""
        starts = to_numpy(blobs["start"])
        data = np.empty((len(blobs), 4 * width), np.uint8)
        for pack, rows in self._opened(blobs):
            for some in np.array_split(rows, len(rows) * width // 2**22 + 1):
                data[some] = sliding_window_view(pack, 4 * width)[starts[some]]
        return data.view("<f4")

    def _opened(self, blobs: pa.Table) -> Iterator[tuple[NDArray[np.uint8], NDArray[np.intp]]]:
        """Each pack, mapped into memory, and which of the blobs lie in it."""
        if not (intact := self.intact(blobs)).all():
            raise StoreError(
                f"{self._folder / blobs['pack'][intact.argmin()].as_py()} is missing or cut short, "
                "and it holds attached content. Restore it, or attach that content again."
            )
        packs = Coded.of(blobs["pack"])
        by_pack = np.split(np.argsort(packs.codes, kind="stable"), packs.counts().cumsum())
        for name, rows in zip(packs.texts.to_pylist(), by_pack, strict=False):
            yield np.asarray(np.memmap(self._folder / name, np.uint8, "r")), rows

    def intact(self, blobs: pa.Table) -> NDArray[np.bool_]:
        """Which blobs lie within a pack that is there."""
        packs = Coded.of(blobs["pack"])
        paths = [self._folder / name for name in packs.texts.to_pylist()]
        lengths = np.array([path.stat().st_size if path.is_file() else 0 for path in paths], int)
        ends = to_numpy(blobs["start"]) + to_numpy(blobs["size"])
        return np.asarray(ends <= lengths[packs.codes])
