"""Files, frames and Arrow tables behind one interface. A file's content decides its format."""

import os
import re
from pathlib import Path
from typing import Any

import pyarrow as pa

from labelstore.errors import InputError
from labelstore.importers.tables import typed
from labelstore.importers.tables.delimited import Delimited
from labelstore.importers.tables.json_records import JsonRecords
from labelstore.importers.tables.table import ROW, Table
from labelstore.importers.tables.text import TextFile

__all__ = ["ROW", "Table", "read_table"]

_ZIP, _OLD_EXCEL, _GZIP = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b"


def read_table(
    source: Any,
    encoding: str | None = None,
    skip_bad: bool | None = False,
    sheet: str | None = None,
) -> Table:
    """Open a path, a pandas frame or an Arrow table. Only its first rows are read."""
    if isinstance(source, str | os.PathLike):
        return _read_file(Path(source), encoding, skip_bad, sheet)
    if isinstance(source, pa.Table):
        return typed.InMemory("the table", "arrow", source, skip_bad)
    if hasattr(source, "reset_index") and hasattr(source, "columns"):
        return typed.InMemory("the frame", "frame", typed.from_frame(source), skip_bad)
    raise InputError(
        f"A {type(source).__name__} cannot be read. Pass a path, a pandas frame or an Arrow table."
    )


def _read_file(path: Path, encoding: str | None, skip_bad: bool | None, sheet: str | None) -> Table:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a folder or a pipe. Name the files to read.")
    try:
        with path.open("rb") as file:
            magic = file.read(8)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    if magic.startswith(b"PAR1\x15"):
        return typed.Parquet(path, skip_bad)
    if magic.startswith(b"\x93NUMPY"):
        return typed.InMemory(path, "npy", typed.from_matrix(path), skip_bad)
    if magic.startswith((_ZIP, _OLD_EXCEL)):
        from labelstore.importers.tables.workbook import Sheet

        return Sheet(path, sheet, skip_bad)
    text = TextFile(path, encoding, magic.startswith(_GZIP))
    head = next(text.pieces(), "")
    if start := re.match(r'(?:(?://|```).*\n)?\s*(?:(\[)\s*[{\]]|\{\s*["}])', head):
        return JsonRecords(text, bool(start[1]), skip_bad)
    return Delimited(text, head, skip_bad)
