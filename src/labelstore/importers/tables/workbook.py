"""One sheet of an Excel or OpenDocument workbook."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile, is_zipfile

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from labelstore.arrays import to_arrow
from labelstore.importers import cells
from labelstore.importers.names import listed, role_of, shown
from labelstore.importers.tables.grid import HEAD_ROWS, Grid, find_header
from labelstore.importers.tables.table import ROW

MAX_UNPACKED = 1 << 30
"""Bytes of XML, which is read whole. A sheet's million rows take about half, with ten columns."""
_BATCH_ROWS = 20_000


class Sheet(Grid):
    format = "xlsx"

    def __init__(self, path: Path, name: str | None, skip_bad: bool | None) -> None:
        super().__init__(path, skip_bad)
        try:
            if _unpacked_size(path) > MAX_UNPACKED:
                raise self.error(
                    f"its sheets unpack to more than the limit of {MAX_UNPACKED >> 30} GB. "
                    "Save the table as CSV, which may have any size."
                )
            with path.open("rb") as file:
                book = CalamineWorkbook.from_filelike(file)
            if name is not None and name not in book.sheet_names:
                raise self.error(
                    f"there is no sheet {shown(name)}. Its sheets are {listed(book.sheet_names)}."
                )
            titles = book.sheet_names if name is None else [name]
            sheets = {
                title: book.get_sheet_by_name(title, load_merged_cells=False) for title in titles
            }
        except (CalamineError, BadZipFile) as error:
            raise self.error(
                f"this is not a workbook that can be read ({error}). If it is a zip archive, "
                "unpack it; otherwise save its table again, as CSV or as .xlsx without a password."
            ) from None
        heads = {title: _head(sheet) for title, sheet in sheets.items()}
        title = self._choose(heads)
        if len(book.sheet_names) > 1:
            self.name += f", sheet {shown(title)}"
        self._sheet, head = sheets[title], heads[title]
        self._header_row = position = (find_header(head) or 0) + 1
        titled = any(cell.strip() for row in head[: position - 1] for cell in row)
        self._take_header(head[position - 1], position, titled)

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        stream = islice(self._sheet.iter_rows(), self._header_row, None)
        start = self._header_row + 1
        while rows := list(islice(stream, _BATCH_ROWS)):
            values = islice(zip(*rows, strict=True), len(self.header))
            numbers = to_arrow(np.arange(start, start + len(rows)))
            batch = pa.Table.from_arrays(
                [numbers, *map(cells.from_values, values)], [ROW, *self.header]
            )
            yield self._data_rows(batch).select(
                [ROW, *(self.header if columns is None else columns)]
            )
            start += len(rows)

    def _choose(self, heads: dict[str, list[list[str]]]) -> str:
        """The only sheet that looks like data. Notes and instructions have a single column."""
        ranks = {}
        for title, head in heads.items():
            if (position := find_header(head)) is not None:
                names = [name for name in head[position] if name.strip()]
                ranks[title] = (len(names) > 1, "item" in map(role_of, names))
        if not ranks:
            raise self.error("the workbook is empty. Export it again.")
        best = [title for title in ranks if ranks[title] == max(ranks.values())]
        if len(best) > 1:
            raise self.error(f"the sheets {listed(best)} all hold a table. Name one with --sheet.")
        if len(ranks) > 1:
            self.note(f"Of the sheets {listed(ranks)}, only {shown(best[0])} was read (--sheet).")
        return best[0]


def _unpacked_size(path: Path) -> int:
    """The size without pictures, which are never read. An old .xls file is not zipped."""
    if not is_zipfile(path):
        return path.stat().st_size
    with ZipFile(path) as book:
        parts = [part for part in book.infolist() if part.filename.endswith((".xml", ".bin"))]
    return sum(part.file_size for part in parts)


def _head(sheet: Any) -> list[list[str]]:
    rows = islice(sheet.iter_rows(), HEAD_ROWS) if sheet.height else ()
    return [[cells.typed(cell) or "" for cell in row] for row in rows]
