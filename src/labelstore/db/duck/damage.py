"""Finding damage in a DuckDB file, and mending it from a copy.

The file is three headers and then blocks, each led by a checksum. DuckDB checks only what a query
reads. Checking them all here is some twenty times quicker than reading every table, so it can be
done before each write and publication.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import duckdb
import numpy as np
from numpy.typing import NDArray

from labelstore.db.duck.engine import attached, log_of

_HEADER, _N_HEADERS, _BLOCK = 4096, 3, 262_144
_FIRST_BLOCK = _N_HEADERS * _HEADER
_ITERATION, _N_BLOCKS = 1, 4  # words of the second and third header, of which the newer one counts
_SEED, _FACTOR = np.uint64(5381), np.uint64(0xBF58476D1CE4E5B9)


def find(database: Path) -> str | None:
    """What is wrong with the file, which this process must not have open; or None."""
    if not database.exists():
        return "it is missing"
    if not log_of(database).exists() and _is_complete(database) and not any(_failing(database)):
        return None
    # A block that is not in use may fail after a crash, so DuckDB reads every table to decide.
    return _unreadable(database)


def last_revision(copy: Path) -> int | None:
    """The last revision in a copy of the database; None if it is missing or cannot be read."""
    with suppress(duckdb.Error), attached(copy) as connection:
        [(last,)] = connection.execute("SELECT coalesce(max(revision), 0) FROM _events").fetchall()
        return int(last)
    return None


def mend(database: Path, copies: list[Path]) -> None:
    """Take each failing block from a copy that has the same one. Blocks seldom change or move.

    It is the same if it has the checksum that the failing block states, or that its bytes give.
    """
    with database.open("r+b") as file:
        for start, size in list(_failing(database)):
            own = _words(database, start, size)
            for copy in copies:
                block = _words(copy, start, size)
                if _passes(block, size) and block[0] in (own[0], _checksum(own)):
                    file.seek(start)
                    file.write(block.data)


def _failing(database: Path) -> Iterator[tuple[int, int]]:
    """The start and size of each header and block that fails its checksum."""
    length = database.stat().st_size
    places = [(start, _HEADER) for start in range(0, _FIRST_BLOCK, _HEADER)]
    places += [(start, _BLOCK) for start in range(_FIRST_BLOCK, length, _BLOCK)]
    for start, size in places:
        if start + 8 <= length and not _passes(_words(database, start, size), size):
            yield start, size


def _is_complete(database: Path) -> bool:
    length = database.stat().st_size
    if length < _FIRST_BLOCK:
        return False
    headers = (_words(database, start, _HEADER) for start in (_HEADER, 2 * _HEADER))
    latest = max(headers, key=lambda words: words[_ITERATION])
    return length >= _FIRST_BLOCK + int(latest[_N_BLOCKS]) * _BLOCK


def _words(file: Path, start: int, size: int) -> NDArray[np.uint64]:
    return np.fromfile(file, "<u8", size // 8, offset=min(start, file.stat().st_size))


def _passes(words: NDArray[np.uint64], size: int) -> bool:
    return words.nbytes == size and bool(words[0] == _checksum(words))


def _checksum(words: NDArray[np.uint64]) -> np.uint64:
    return np.uint64(_SEED ^ np.bitwise_xor.reduce(words[1:] * _FACTOR))


def _unreadable(database: Path) -> str | None:
    with database.open("rb"):  # a file that we may not read is not damaged
        pass
    what = "it or its log" if log_of(database).exists() else "it"
    try:
        with attached(database) as connection:
            for (table,) in connection.execute("FROM duckdb_tables() SELECT table_name").fetchall():
                what = f"its table {table}"
                connection.execute(f'SELECT bit_xor(hash(t)) FROM "{table}" AS t').fetchall()
    except duckdb.OutOfMemoryException:
        raise MemoryError from None
    except (duckdb.Error, UnicodeDecodeError) as error:
        if "lock" in str(error).split() or "another process" in str(error):
            raise  # a program of the user's has the file open
        return f"{what} cannot be read"
    return None
