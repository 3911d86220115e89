"""Where Windows' shells and pipes differ from the others'."""

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from glob import glob
from pathlib import Path


def use_utf8() -> None:
    """A redirected stream would get the local code page, which lacks most labels' letters."""
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if os.name == "nt" and isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)


def expanded(files: list[Path]) -> list[Path]:
    """The shells leave `*.csv` to the program. Typer would expand labels and queries as well."""
    found = []
    for file in files:
        is_pattern = os.name == "nt" and not file.exists()
        matches = sorted(glob(str(file.expanduser()))) if is_pattern else []  # noqa: PTH207
        found += [*map(Path, matches)] or [file]
    return found


@contextmanager
def broken_pipe() -> Iterator[None]:
    """Around writing to standard output. Windows reports a reader that has left as EINVAL."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.EPIPE):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Python flushes once more as it ends
        raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from None
