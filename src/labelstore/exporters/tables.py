"""A stream of rows as one file. Parquet and JSON are exact; CSV is made safe for spreadsheets."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelstore.arrays import text_scalar, to_arrow, to_numpy, to_strings, whole
from labelstore.errors import InputError
from labelstore.exporters import json_text, whole_file
from labelstore.exporters.json_text import joined
from labelstore.kernels.coding import utf8
from labelstore.progress import log

Writer = Callable[[BinaryIO, Iterable[pa.Table]], int]
"""Takes at least one table, which may be empty, and returns how many cells it had to guard."""

_ROWS_AT_ONCE = 100_000
# A formula behind apostrophes is guarded too, so removing one apostrophe always restores the text.
_FORMULA = r"^'*(\s*[=+\-@＝＋－＠]|[\t\r])(?s:.)"
_SIGNED_NUMBER = r"^'*[+\-](\d+\.?\d*|\.\d+)$"


def write_parquet(file: BinaryIO, tables: Iterable[pa.Table]) -> int:
    import pyarrow.parquet as pq

    first = next(tables := iter(tables))
    _require_distinct_names(first)
    with pq.ParquetWriter(file, first.schema) as writer, ThreadPoolExecutor(1) as background:
        writing = background.submit(writer.write_table, first)
        for table in tables:  # The next table is built while this one is written.
            writing.result()
            writing = background.submit(writer.write_table, table)
        writing.result()
    return 0


def write_jsonl(file: BinaryIO, tables: Iterable[pa.Table]) -> int:
    for table in filter(len, tables):
        _require_distinct_names(table)
        file.write(utf8(joined(json_text.objects(table), "\n")))
    return 0


def write_json(file: BinaryIO, tables: Iterable[pa.Table]) -> int:
    """One array, with an object on each line."""
    empty = True
    for table in filter(len, tables):
        _require_distinct_names(table)
        lines = utf8(joined(",\n", json_text.objects(table)))
        file.writelines([b"[", lines[1:]] if empty else [lines])
        empty = False
    file.write(b"[]\n" if empty else b"\n]\n")
    return 0


def write_csv(file: BinaryIO, tables: Iterable[pa.Table]) -> int:
    """NULL is an empty cell, and the empty string two quotes."""
    first = next(tables := iter(tables))
    header, guarded = _cells(to_strings(first.column_names))
    file.write(f"{','.join(header.to_pylist())}\n".encode())
    for table in filter(len, chain([first], tables)):
        columns, counts = zip(*(_cells(whole(column)) for column in table.columns), strict=True)
        comma = text_scalar(",")
        lines = pc.binary_join_element_wise(*columns, comma, null_handling="replace")
        file.write(utf8(joined(lines, "\n")))
        guarded += sum(counts)
    return guarded


WRITERS: dict[str, Writer] = {
    "csv": write_csv,
    "json": write_json,
    "jsonl": write_jsonl,
    "parquet": write_parquet,
}


def write_result(query: Callable[[], pa.Table], to: Path | BinaryIO, format: str | None) -> int:
    """Check the format, run the query and write its rows. Returns their number."""
    if isinstance(to, Path):
        format = format or to.suffix[1:].lower()
    if format not in WRITERS:
        raise InputError(
            f"{format!r} is not a format. Give the file a known suffix, or pass --format with "
            f"one of: {', '.join(WRITERS)}."
        )
    result = in_seconds(query())
    starts = range(0, len(result) or 1, _ROWS_AT_ONCE)
    with whole_file.replacing(to) if isinstance(to, Path) else nullcontext(to) as file:
        guarded = WRITERS[format](file, (result.slice(start, _ROWS_AT_ONCE) for start in starts))
    if guarded:
        log.warning(guard_note(guarded))
    return len(result)


def in_seconds(table: pa.Table) -> pa.Table:
    """Turn intervals into seconds, since no format has such a type. A month is 30 days."""
    for index, field in enumerate(table.schema):
        if pa.types.is_interval(field.type):
            column = whole(table.column(index))
            parts = np.frombuffer(column.buffers()[1] or b"", "i4,i4,i8")[column.offset :]
            seconds = (30.0 * parts["f0"] + parts["f1"]) * 86_400 + parts["f2"] / 1e9
            null = to_numpy(column.is_null())
            table = table.set_column(index, field.name, to_arrow(seconds[: len(column)], null))
    return table


def readable(table: pa.Table) -> list[tuple[Any, ...]]:
    """Rows for a terminal. Numbers and plain times stay as they are, and the rest becomes text."""
    columns = []
    for column in map(whole, in_seconds(table).columns):
        if pa.types.is_decimal(column.type) and not column.type.scale:  # It is a sum of integers.
            columns.append([None if value is None else int(value) for value in column.tolist()])
        elif json_text.is_plain(column.type) or column.type == pa.timestamp("us"):
            columns.append(column.tolist())
        else:
            columns.append(json_text.as_text(column).tolist())
    return list(zip(*columns, strict=True))


def guard_note(guarded: int) -> str:
    return (
        f"Cells that a spreadsheet would run as formulas got a leading apostrophe: {guarded:,}. "
        "Parquet and JSON keep text exactly."
    )


def _cells(values: pa.Array) -> tuple[pa.Array, int]:
    """A column as CSV cells, and how many of them were guarded."""
    texts = json_text.as_text(values)
    if json_text.is_plain(values.type):
        return texts, 0
    risky = to_numpy(pc.match_substring_regex(texts, _FORMULA))
    if risky.any():
        risky = risky & ~to_numpy(pc.match_substring_regex(texts, _SIGNED_NUMBER))
        texts = pc.if_else(to_arrow(risky), joined("'", texts), texts)
    # Semicolons and tabs are quoted too: a spreadsheet may split there and then find a formula.
    needs_quotes = pc.match_substring_regex(texts, r'^$|[",;\t\r\n\x{feff}]|^\s|\s$')
    if pc.any(needs_quotes).as_py():
        quoted = joined('"', pc.replace_substring(texts, '"', '""'), '"')
        texts = pc.if_else(needs_quotes, quoted, texts)
    return texts, int(risky.sum())


def _require_distinct_names(table: pa.Table) -> None:
    names = table.column_names
    if len(set(names)) < len(names):
        raise InputError(
            f"Several columns are called {max(names, key=names.count)!r}, and a reader would "
            "see only one. Name them apart with AS."
        )
