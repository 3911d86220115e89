"""CSV and other delimited text. Arrow parses every cell as a string, and guesses no type.

A row's number is the line on which it starts, as an editor shows it.
"""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from labelstore import arrays
from labelstore.errors import InputError
from labelstore.importers import cells
from labelstore.importers.names import role_of
from labelstore.importers.tables.grid import HEAD_ROWS, Grid, find_header
from labelstore.importers.tables.table import ROW
from labelstore.importers.tables.text import MAX_RECORD, TextFile

_SEPARATORS = "\t,;|"
_QUOTED = r'"(?:[^"]|"")*'
# MTurk heads two columns for the requester to fill in, and writes no cells for them.
_OPTIONAL_TAIL = ["approve", "reject"]
_THREADS = min(pa.cpu_count(), 4)

Given = TypeVar("Given")
Made = TypeVar("Made")


class _Parsed(NamedTuple):
    columns: list[pa.ChunkedArray]
    odd: dict[int, str]
    """By position: the records with another number of cells, which `columns` lack."""
    heights: NDArray[np.int64]
    """Per record: how many lines it takes."""


class Delimited(Grid):
    unit = "line"

    def __init__(self, file: TextFile, head: str, skip_bad: bool | None) -> None:
        super().__init__(file.path, skip_bad)
        self._file = file
        self.separator = max(_SEPARATORS, key=lambda separator: _regularity(head, separator))
        self.format = "tsv" if self.separator == "\t" else "csv"
        rows, last_lines = _first_rows(head, self.separator)
        position = find_header(rows)
        if position is None:
            raise self.error("the file is empty. Export it again.")
        if "\0" in "".join(rows[position]):
            raise file.undecodable(last_lines[position])
        self._header_line = last_lines[position]
        titled = any(cell.strip() for row in rows[:position] for cell in row)
        self._take_header(rows[position], self._header_line, titled)
        self._padded = f"{self.separator} " in head.split("\n")[self._header_line - 1]
        self._headed = len(rows[position])
        optional = [name.casefold() for name in self.header[-2:]] == _OPTIONAL_TAIL
        self._needed = len(self.header) - 2 * optional
        first = next((row for row in rows[position + 1 :] if row), [])
        self._width = len(first) if self._fits(first) else self._headed

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        line = self._header_line + 1
        for parsed in _map_ahead(self._parse, self._runs()):
            if parsed is None:
                self.reject(
                    line,
                    "a quote opens a cell and does not close at its end. Put the whole cell in "
                    'quotes, and write each quote inside it twice ("").',
                )
                line += 1
                continue
            starts = line + parsed.heights.cumsum() - parsed.heights
            batch = self._data_rows(self._rows(parsed, starts))
            line += int(parsed.heights.sum())
            yield batch.select([ROW, *(self.header if columns is None else columns)])

    def _runs(self) -> Iterator[bytes | None]:
        """Runs of whole records, and None for each line whose quotes are wrong."""
        rest = b""
        for block, is_last in self._blocks():
            rest += block
            while rest:
                records, rest = self._well_quoted(rest)
                if records:
                    yield records
                if not rest or (not is_last and len(rest) < MAX_RECORD and self._goes_on(rest)):
                    break
                yield None
                rest = rest.partition(b"\n")[2]

    def _blocks(self) -> Iterator[tuple[bytes, bool]]:
        """Whole lines below the header, and whether they are the last."""
        pieces = self._file.pieces()
        below = "".join(next(pieces).split("\n", self._header_line)[self._header_line :])
        rest = ""
        for piece in chain([below], pieces):
            end = piece.rfind("\n") + 1
            if end:
                yield self._unpadded(rest + piece[:end]), False
            rest = piece[end:] if end else rest + piece
            if len(rest) > MAX_RECORD:
                raise InputError(
                    f"{self.name}: a line is longer than the limit of {MAX_RECORD >> 20} MB. "
                    "Check that this is a table."
                )
        yield self._unpadded(rest and rest + "\n"), True

    def _unpadded(self, lines: str) -> bytes:
        """Remove blanks before opening quotes, as in `a, "b, c"`, since Arrow would miss those."""
        if self._padded:
            lines = re.sub(rf'(?m)(^|[{self.separator}]) *({_QUOTED}+")', r"\1\2", lines)
        return lines.encode()

    def _well_quoted(self, lines: bytes) -> tuple[bytes, bytes]:
        """Split at the first record whose quotes are open or stray, which Arrow would misread."""
        if b'"' not in lines:
            return lines, b""
        record = rf"(?:{self._cell}[{self.separator}])*{self._cell}\n"
        rest = pc.replace_substring_regex(_binary(lines), rf"\A(?:{record})*", "")[0].as_py()
        return lines[: len(lines) - len(rest)], rest

    def _goes_on(self, lines: bytes) -> bool:
        """Whether the lines end inside a quoted cell of their first record."""
        unfinished = rf"\A(?:{self._cell}[{self.separator}])*{_QUOTED}\z"
        return bool(cells.matches(_binary(lines), unfinished)[0])

    @property
    def _cell(self) -> str:
        return rf'(?:{_QUOTED}" *|[^"\n{self.separator}][^\n{self.separator}]*|)'

    def _parse(self, records: bytes | None) -> _Parsed | None:
        if records is None:
            return None
        odd: dict[int, str] = {}

        def keep_for_later(row: pyarrow.csv.InvalidRow) -> str:
            odd[row.number - 1] = row.text
            return "skip"

        names = [str(number) for number in range(self._width)]
        parsed = pyarrow.csv.read_csv(
            pa.BufferReader(records),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(records) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=keep_for_later,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )
        regular = np.ones(len(parsed) + len(odd), bool)
        regular[list(odd)] = False
        heights = np.ones(len(regular), np.int64)
        if b'"' in records and records.count(b"\n") > len(regular):
            heights[regular] += sum(
                arrays.to_numpy(pc.count_substring(column, "\n")) for column in parsed.columns
            )
            heights[~regular] += np.array([text.count("\n") for text in odd.values()], np.int64)
        return _Parsed(parsed.columns, odd, heights)

    def _rows(self, parsed: _Parsed, lines: NDArray[np.int64]) -> pa.Table:
        """Name the columns. Cells beyond the header's must be blank."""
        batch = self._named(parsed.columns, np.delete(lines, list(parsed.odd)))
        overflows = np.zeros(len(batch), bool)
        for column in parsed.columns[self._headed :]:
            overflows |= ~cells.is_blank(column)
        batch = self.without(batch, overflows, self._ragged(self._width))
        if not parsed.odd:
            return batch
        mended = self._mended({int(lines[at]): text for at, text in parsed.odd.items()})
        return pa.concat_tables([batch, mended]).sort_by(ROW)

    def _mended(self, records: dict[int, str]) -> pa.Table:
        """Records with another number of cells: kept if only blank ones make the difference."""
        kept = {}
        for line, text in records.items():
            row = next(iter(_first_rows(text, self.separator)[0]), [text])
            if self._fits(row):
                kept[line] = row + [""] * (len(self.header) - len(row))
            elif "".join(row).strip():
                self.reject(line, self._ragged(len(row)))
        columns = [[row[at] for row in kept.values()] for at in range(len(self.header))]
        return self._named(list(map(cells.strings, columns)), np.array(list(kept), np.int64))

    def _named(self, columns: list[pa.Array], lines: NDArray[np.int64]) -> pa.Table:
        absent = [cells.repeated("", len(lines)) for _ in self.header[len(columns) :]]
        named = [*columns, *absent][: len(self.header)]
        return pa.Table.from_arrays([arrays.to_arrow(lines), *named], [ROW, *self.header])

    def _fits(self, row: list[str]) -> bool:
        return len(row) >= self._needed and not "".join(row[self._headed :]).strip()

    def _ragged(self, width: int) -> str:
        remedy = "Add the missing cells."
        if width > self._headed:
            remedy = f"Put quotes around a cell that holds {self.separator!r}."
        count = "1 cell" if width == 1 else f"{width} cells"
        return f"the row has {count} where the header has {self._headed}. {remedy}"


def _map_ahead(work: Callable[[Given], Made], inputs: Iterator[Given]) -> Iterator[Made]:
    """`map` in threads, a few inputs ahead. The first runs alone, since a sample needs no more."""
    yield from map(work, islice(inputs, 1))
    with ThreadPoolExecutor(_THREADS) as pool:
        pending: deque[Future[Made]] = deque()
        for given in inputs:
            pending.append(pool.submit(work, given))
            if len(pending) > _THREADS:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _first_rows(head: str, separator: str) -> tuple[list[list[str]], list[int]]:
    """The first records, and the line on which each ends."""
    reader = csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=True)
    rows, last_lines = [], []
    with suppress(csv.Error):  # If a cell is too long, the rows above it are enough.
        for row in islice(reader, HEAD_ROWS):
            rows.append(row)
            last_lines.append(reader.line_num)
    return rows, last_lines


def _regularity(head: str, separator: str) -> tuple[int, int, int]:
    """A separator's score: first by the column names that it finds, then by even row widths."""
    rows = _first_rows(head, separator)[0]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths or (position := find_header(rows)) is None:
        return 0, 0, 0
    known = sum(role_of(cell) is not None for cell in rows[position] if len(cell) < 40)
    width, count = widths.most_common(1)[0]
    return min(known, 2) * (len(rows[position]) > 1), count, width


def _binary(data: bytes) -> pa.Array:
    offsets = pa.py_buffer(np.array([0, len(data)], np.int32))
    return pa.Array.from_buffers(pa.binary(), 1, [None, offsets, pa.py_buffer(data)])
