"""A file that lists the store's events, so that a repair can say which of them were lost.

Each line is a checksum and an event as JSON. A line that fails its checksum is passed over.
"""

import json
import os
import zlib
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from labelstore.db.session import Change
from labelstore.files import replacing

_TAIL = 2**16


def append(path: Path, changes: Iterable[Change]) -> None:
    with path.open("ab") as file:
        file.write(_lines(changes))


def rewrite(path: Path, changes: Iterable[Change]) -> None:
    with replacing(path, draft=path.with_suffix(".partial")) as draft:
        draft.write_bytes(_lines(changes))


def read(path: Path, *, only_last: bool = False) -> list[Change]:
    if not path.exists():
        return []
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _TAIL, 0) if only_last else 0)
        lines = [line.partition(b" ") for line in file.read().split(b"\n")]
    events = [json.loads(text) for checksum, _, text in lines if checksum == _checksum(text)]
    changes = [Change(revision, datetime.fromisoformat(at), what) for revision, at, what in events]
    return changes[-1:] if only_last else changes


def is_damaged(path: Path) -> bool:
    lines = path.read_bytes().split(b"\n") if path.exists() else []
    return len(read(path)) < len([line for line in lines if line])


def _lines(changes: Iterable[Change]) -> bytes:
    """The line end comes first, so that a line that was cut short spoils no other."""
    events = ([c.revision, c.happened_at.isoformat(), c.description] for c in changes)
    texts = (json.dumps(event, ensure_ascii=False).encode() for event in events)
    return b"".join(b"\n%s %s" % (_checksum(text), text) for text in texts)


def _checksum(text: bytes) -> bytes:
    return b"%08x" % zlib.crc32(text)
