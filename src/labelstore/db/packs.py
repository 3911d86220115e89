"""Pack files: blobs laid end to end, then a checksum. A pack never changes once it has its name.

Packs of format 0001 have no checksum. A blob is whole if its pack's checksum or its own hash holds.
"""

from __future__ import annotations

import hashlib
import uuid
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from labelstore import files
from labelstore.arrays import table, text_scalar, to_arrow, to_numpy, to_strings
from labelstore.errors import DamageError, UnavailableError
from labelstore.kernels.coding import Coded
from labelstore.records import Mask

Bytes = NDArray[np.uint8]
Rows = NDArray[np.intp]

_WITH_CHECKSUM = ".crc.pack"
_CHECKSUM_BYTES = 4
_BYTES_PER_HASH = 8192
"""A pack's checksum is computed once a blob has been asked for per this many of its bytes."""


def hash_of(data: bytes | memoryview) -> str:
    """The first half of its SHA-256."""
    return hashlib.sha256(data).hexdigest()[:32]


class PackWriter:
    """Writes each distinct blob once."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self._file, self._name = file, name
        self._sizes: dict[str, int] = {}
        self.checksum = zlib.crc32(name.encode())  # so that no other pack passes for this one

    def __contains__(self, hash: str) -> bool:
        return hash in self._sizes

    def __len__(self) -> int:
        return len(self._sizes)

    def add(self, hash: str, data: bytes | memoryview) -> None:
        if hash not in self._sizes:
            self._sizes[hash] = self._file.write(data)
            self.checksum = zlib.crc32(data, self.checksum)

    def blobs(self) -> pa.Table:
        """hash, pack, start and size of what was written."""
        size = np.fromiter(self._sizes.values(), np.int64)
        pack = pa.repeat(text_scalar(self._name), len(size))
        return table(
            hash=to_strings([*self._sizes]), pack=pack, start=size.cumsum() - size, size=size
        )


class Packs:
    """Readers take a table of blobs: hash, pack, start and size. They give only checked bytes.

    No memory map outlives a call, since Windows cannot delete a mapped file.
    """

    def __init__(self, folder: Path, locate: Callable[[pa.Array], pa.Table] | None = None) -> None:
        """`locate` gives the blobs with some hashes as they lie now, for those that have moved."""
        self.folder, self._locate = folder, locate
        self._asked: Counter[str] = Counter()
        self._checksum_holds: dict[str, bool] = {}

    @contextmanager
    def writing(self) -> Iterator[PackWriter]:
        """A new pack, safely on the disk once the block ends well, and gone if it does not.

        Writers must take turns, since each removes the drafts that it finds.
        """
        pack = self.folder / (uuid.uuid4().hex + _WITH_CHECKSUM)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            files.flush(self.folder.parent)
            for abandoned in self.folder.glob("*.partial"):
                files.remove(abandoned)
            with files.replacing(pack) as draft, draft.open("wb") as file:
                yield (writer := PackWriter(file, pack.name))
                file.write(writer.checksum.to_bytes(_CHECKSUM_BYTES))
            if not len(writer):
                files.remove(pack)
        except OSError as error:
            raise UnavailableError(
                f"Writing to {self.folder} failed: {error.strerror}. The content is as it was. "
                "Make room or mend the folder, and try again."
            ) from error

    def read(self, blobs: pa.Table) -> pa.Array:
        """Each blob's bytes."""
        offsets = np.concatenate([[0], to_numpy(blobs["size"]).cumsum()])
        data = np.empty(offsets[-1], np.uint8)

        def copy(pack: Bytes, rows: Rows, starts: Rows) -> None:
            places = (starts.tolist(), offsets[rows].tolist(), offsets[rows + 1].tolist())
            for start, at, end in zip(*places, strict=True):
                data[at:end] = pack[start : start + end - at]

        self._require(blobs, copy)
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
        return pa.Array.from_buffers(pa.large_binary(), len(blobs), buffers)

    def matrix(self, blobs: pa.Table, width: int) -> NDArray[np.float32]:
        """[blob, column], from blobs that each hold this many numbers."""
        data = np.empty((len(blobs), 4 * width), np.uint8)

        def copy(pack: Bytes, rows: Rows, starts: Rows) -> None:
            step = 2**22 // width
            for at in range(0, len(rows), step):
                some = slice(at, at + step)
                data[rows[some]] = sliding_window_view(pack, 4 * width)[starts[some]]

        self._require(blobs, copy)
        return data.view("<f4")

    def present(self, blobs: pa.Table) -> Mask:
        """Which blobs lie within a pack that is there."""
        packs = Coded.of(blobs["pack"])
        lengths = np.array([self.length(name) for name in packs.texts.to_pylist()], np.int64)
        ends = to_numpy(blobs["start"]) + to_numpy(blobs["size"])
        return np.asarray(ends <= lengths[packs.codes])

    def whole(self, blobs: pa.Table) -> Mask:
        """Which blobs are there and unchanged."""
        return self._visit(blobs, np.arange(len(blobs)), lambda *_: None)

    def copy_whole(self, blobs: pa.Table, writer: PackWriter) -> None:
        """Add those that are whole to a new pack."""

        def copy(pack: Bytes, rows: Rows, _: Rows) -> None:
            for hash, data in _each(pack, blobs.take(to_arrow(rows))):
                writer.add(hash, data)

        self._visit(blobs, np.arange(len(blobs)), copy)

    def length(self, name: str) -> int:
        """In bytes, with any checksum; 0 if the pack is missing."""
        try:
            return (self.folder / name).stat().st_size
        except FileNotFoundError:
            return 0

    def goes_on_after(self, name: str, end: int) -> bool:
        """Whether the pack has blobs past this byte."""
        return self.length(name) > end + _CHECKSUM_BYTES * name.endswith(_WITH_CHECKSUM)

    def checksum_holds(self, name: str) -> bool:
        if name not in self._checksum_holds:
            pack = self._mapped(name).data if name.endswith(_WITH_CHECKSUM) else memoryview(b"")
            body, found = pack[:-_CHECKSUM_BYTES], zlib.crc32(name.encode())
            for at in range(0, len(body), 2**26):  # in pieces, so that Ctrl-C is handled promptly
                found = zlib.crc32(body[at : at + 2**26], found)
            self._checksum_holds[name] = pack[len(body) :] == found.to_bytes(_CHECKSUM_BYTES)
        return self._checksum_holds[name]

    def _require(self, blobs: pa.Table, use: Callable[[Bytes, Rows, Rows], None]) -> None:
        rows = np.arange(len(blobs))
        while (bad := ~self._visit(blobs, rows, use)).any():
            failed, rows = blobs.filter(to_arrow(bad)), rows[bad]
            # A pack is deleted only after its blobs' new places are committed.
            blobs = self._locate(failed["hash"]) if self._locate else failed
            if len(blobs) < len(failed):
                raise UnavailableError("Content was removed while it was being read. Try again.")
            for before, now in zip(failed["pack"], blobs["pack"], strict=True):
                if before.as_py() == now.as_py():
                    raise DamageError(
                        f"{self.folder / now.as_py()} holds attached content, and is missing, cut "
                        "short or changed. Run `labelstore verify --repair`, or attach that "
                        "content again."
                    )

    def _visit(self, blobs: pa.Table, rows: Rows, use: Callable[[Bytes, Rows, Rows], None]) -> Mask:
        """Which blobs are whole. `use` gets each pack, with those blobs' `rows` and starts."""
        starts, packs = to_numpy(blobs["start"]), Coded.of(blobs["pack"])
        ends = starts + to_numpy(blobs["size"])
        is_whole = np.zeros(len(blobs), bool)
        by_pack = np.split(np.argsort(packs.codes, kind="stable"), packs.counts().cumsum())
        for name, its in zip(packs.texts.to_pylist(), by_pack, strict=False):
            pack = self._mapped(name)
            its = its[ends[its] <= len(pack)]
            self._asked[name] += len(its)
            if self._asked[name] * _BYTES_PER_HASH < len(pack) or not self.checksum_holds(name):
                each = _each(pack, blobs.take(to_arrow(its)))
                its = its[np.fromiter((hash_of(data) == hash for hash, data in each), bool)]
            use(pack, rows[its], starts[its])
            is_whole[its] = True
        return is_whole

    def _mapped(self, name: str) -> Bytes:
        try:
            return np.asarray(np.memmap(self.folder / name, np.uint8, "r"))
        except (FileNotFoundError, ValueError):  # an empty file cannot be mapped
            return np.empty(0, np.uint8)
        except OSError as error:  # not DamageError, or a repair would detach intact content
            raise UnavailableError(
                f"{self.folder / name} cannot be read: {error.strerror}. Mend that, and try again."
            ) from error


def _each(pack: Bytes, blobs: pa.Table) -> Iterator[tuple[str, memoryview]]:
    """The recorded hash of each blob, and the bytes in its place."""
    data = pack.data
    for some in blobs.to_batches(2**16):
        starts, sizes = (to_numpy(some[name]).tolist() for name in ("start", "size"))
        for hash, start, size in zip(some["hash"].to_pylist(), starts, sizes, strict=True):
            yield hash, data[start : start + size]
