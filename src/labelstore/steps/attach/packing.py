"""Deciding which of an attach's blobs go into its new pack."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from labelstore.arrays import to_arrow
from labelstore.db.packs import Bytes, Packs, PackWriter


class Packer:
    """Writes the blobs that the store lacks or holds only in a damaged copy."""

    def __init__(self, writer: PackWriter, packs: Packs, stored: pa.Table) -> None:
        self._writer, self._packs, self._stored = writer, packs, stored.combine_chunks()
        self._row = dict(zip(stored["hash"].to_pylist(), range(len(stored)), strict=True))
        self.mended: set[str] = set()

    def has_seen(self, hash: str) -> bool:
        return hash in self._row or hash in self._writer

    def add(self, hashes: Sequence[str], blobs: Sequence[bytes] | Bytes) -> None:
        rows = np.array([self._row.get(hash, -1) for hash in hashes], np.intp)
        is_stored = rows >= 0
        is_whole = is_stored.copy()
        is_whole[is_stored] = self._packs.whole(self._stored.take(to_arrow(rows[is_stored])))
        self.mended.update(hashes[at] for at in np.flatnonzero(is_stored & ~is_whole).tolist())
        for at in np.flatnonzero(~is_whole).tolist():
            self._writer.add(hashes[at], bytes(blobs[at]))
