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

__all__ = ["FORMATS", "ROW", "ReadOptions", "Reading", "Table", "read", "read_table"]

FORMATS = ("long", "wide", "counts", *dict.fromkeys(platform.name for platform in PLATFORMS))
# These are told from the bytes, so naming one says only that the file is no platform's export.
_CONTAINERS = ("csv", "tsv", "json", "jsonl", "parquet", "xlsx")


def read(source: Any, options: ReadOptions, remembered: Mapping[str, str]) -> Reading:
    """The annotations in a path, a pandas frame or an Arrow table.

    `remembered` is the mapping of the task's last import. It is used where it fits this file, and
    `options` win over it. The format "gold" is a long table of known answers.
    """
    format = key(options.format or "")
    if format and format not in map(key, (*FORMATS, *_CONTAINERS, "gold")):
        raise InputError(
            f"{shown(options.format or '')} is not a format. --format takes {', '.join(FORMATS)}."
        )
    table = read_table(source, options.encoding, options.skip_bad, options.sheet)
    if platform := _platform(table, format, remembered):
        fitting = remembered if remembered.get("format") == platform.name else {}
        return Export(platform(table, options, fitting)).read()
    if any(platform.name == remembered.get("format") for platform in PLATFORMS):
        remembered = {}
    layout = Layout(table, options, remembered)
    if format in ("", *_CONTAINERS):
        format = layout.guess()
    if format == "wide":
        return wide.read(layout, options, remembered)
    if format == "counts":
        return counts.read(layout, options, remembered)
    return long.read(table, options, remembered)


def _platform(table: Table, format: str, remembered: Mapping[str, str]) -> type[Platform] | None:
    if format:
        named = [platform for platform in PLATFORMS if key(platform.name) == format]
        return next((one for one in named if one.recognises(table)), named[-1]) if named else None
    if table.named(remembered.get("label")) and table.named(remembered.get("item")):
        return None  # read as a plain table last time
    return next((platform for platform in PLATFORMS if platform.recognises(table)), None)
