"""Reading annotations from the files that people have. Nothing here knows of the database."""

from collections.abc import Mapping
from typing import Any

from labelstore.importers import long
from labelstore.importers.reading import Reading, ReadOptions
from labelstore.importers.tables import ROW, Table, read_table

__all__ = ["ROW", "ReadOptions", "Reading", "Table", "read", "read_table"]


def read(source: Any, options: ReadOptions, remembered: Mapping[str, str]) -> Reading:
    table = read_table(source, options.encoding, options.skip_bad, options.sheet)
    return long.read(table, options, remembered)
