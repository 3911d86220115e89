"""Reading annotations from the files that people have. Nothing here knows of the database.

`tables` turns any source into named columns. `long`, `wide`, `counts` and `platforms` find the
annotations in them, and `batches` runs the same checks on them all.
"""

from collections.abc import Mapping
from typing import Any

from labelstore.errors import InputError
from labelstore.importers import counts, long, wide
from labelstore.importers.layout import Layout
from labelstore.importers.names import key, shown
from labelstore.importers.platforms import IMPORTERS
from labelstore.importers.platforms.export import ExportReader
from labelstore.importers.reading import Reading, ReadOptions
from labelstore.importers.tables import ROW, Table, read_table

__all__ = ["ROW", "Memory", "ReadOptions", "Reading", "Table", "read", "read_table", "remember"]

_LAYOUTS = ("long", "wide", "counts")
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
    is_plain = format in (*_LAYOUTS, *_CONTAINERS, "gold")
    platforms = [] if is_plain else [name for name in IMPORTERS if format in ("", key(name))]
    if not (is_plain or platforms):
        raise InputError(
            f"{shown(options.format or '')} is not a format. "
            f"--format takes {', '.join([*_LAYOUTS, *IMPORTERS])}."
        )
    table = read_table(source, options.encoding, options.skip_bad, options.sheet)
    remembered = memory.get(_PLAIN, {})
    was_plain = table.named(remembered.get("label")) and table.named(remembered.get("item"))
    for name in platforms if format or not was_plain else ():
        platform = IMPORTERS.load(name).variant(table)
        # `recognises` goes first, since it refuses exports that hold no annotations.
        if platform.recognises(table) or format:
            return ExportReader(platform(name, table, options, memory.get(name, {}))).read()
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
    format = mapping["format"]
    return {**memory, format if format in IMPORTERS else _PLAIN: dict(mapping)}
