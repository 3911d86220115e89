"""Reading annotations from the files that people have. Nothing here knows of the database.

`tables` turns any source into named columns. `long`, `wide`, `counts` and `platforms` find the
annotations in them, and `batches` holds them all to the same checks.
"""

from collections.abc import Mapping
from typing import Any

from labelstore.errors import InputError
from labelstore.importers import counts, long, wide
from labelstore.importers.layout import Layout
from labelstore.importers.names import key, shown
from labelstore.importers.platforms import PLATFORMS, Platform
from labelstore.importers.platforms.export import Export
from labelstore.importers.reading import Reading, ReadOptions
from labelstore.importers.tables import ROW, Table, read_table

__all__ = [
    "FORMATS",
    "ROW",
    "Memory",
    "ReadOptions",
    "Reading",
    "Table",
    "read",
    "read_table",
    "remember",
]

FORMATS = ("long", "wide", "counts", *dict.fromkeys(platform.name for platform in PLATFORMS))
# These are told from the bytes, so naming one says only that the file is no platform's export.
_CONTAINERS = ("csv", "tsv", "json", "jsonl", "parquet", "xlsx")
_PLAIN = "table"

Memory = Mapping[str, Mapping[str, str]]


def read(source: Any, options: ReadOptions, memory: Memory) -> Reading:
    """The annotations in a path, a pandas frame or an Arrow table.

    `memory` is what `remember` made of the task's earlier imports. It is used where it fits this
    file, and `options` win over it. The format "gold" is a long table of known answers.
    """
    format = key(options.format or "")
    if format and format not in map(key, (*FORMATS, *_CONTAINERS, "gold")):
        raise InputError(
            f"{shown(options.format or '')} is not a format. --format takes {', '.join(FORMATS)}."
        )
    table = read_table(source, options.encoding, options.skip_bad, options.sheet)
    remembered = memory.get(_PLAIN, {})
    if platform := _platform(table, format, remembered):
        return Export(platform(table, options, memory.get(platform.name, {}))).read()
    layout = Layout(table, options, remembered)
    if format in ("", *_CONTAINERS):
        format = layout.guess()
    if format == "wide":
        return wide.read(layout, options, remembered)
    if format == "counts":
        return counts.read(layout, options, remembered)
    return long.read(table, options, remembered)


def remember(memory: Memory, mapping: Mapping[str, str]) -> Memory:
    """A task keeps its last mapping for each platform, and one for all plain tables."""
    is_platform = any(platform.name == mapping["format"] for platform in PLATFORMS)
    return {**memory, mapping["format"] if is_platform else _PLAIN: dict(mapping)}


def _platform(table: Table, format: str, remembered: Mapping[str, str]) -> type[Platform] | None:
    if format:
        named = [platform for platform in PLATFORMS if key(platform.name) == format]
        return next((one for one in named if one.recognises(table)), named[-1]) if named else None
    if table.named(remembered.get("label")) and table.named(remembered.get("item")):
        return None  # read as a plain table last time
    return next((platform for platform in PLATFORMS if platform.recognises(table)), None)
