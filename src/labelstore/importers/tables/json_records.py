"""JSON Lines and JSON arrays of objects, streamed."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import compress, islice, repeat

import numpy as np
import pyarrow as pa

from labelstore.arrays import to_arrow
from labelstore.errors import InputError
from labelstore.importers import cells
from labelstore.importers.names import role_of, shown
from labelstore.importers.tables.table import ROW, Record, Table
from labelstore.importers.tables.text import MAX_RECORD, TextFile

HALF_A_CHARACTER = (
    "a text holds half of a character (a lone surrogate such as \\ud83d), as when an emoji is cut "
    "in two. Remove it."
)
_HEADER_RECORDS = 1_000
_BATCH_RECORDS = 5_000
_NO_GAP = re.compile(r"[^\s,\ufeff]")
_LONGEST_TOKEN = 32


class JsonRecords(Table):
    """Its header is the keys of the first records. A row is a line, or a place in the array."""

    def __init__(self, file: TextFile, is_array: bool, skip_bad: bool) -> None:
        super().__init__(file.path, skip_bad)
        self._file, self._is_array = file, is_array
        self.format, self.unit = ("json", "record") if is_array else ("jsonl", "line")
        first = [record for _, record in islice(self.records(), _HEADER_RECORDS)]
        if not first:
            raise self.error("the file holds no records. Export it again.")
        keys = list({key: None for record in first for key in record})
        self._name_columns([key.encode(errors="replace").decode() for key in keys])
        self._keys = dict(zip(self.header, keys, strict=True))

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        names = self.header if columns is None else columns
        rows: list[int] = []
        records: list[Record] = []
        for row, run in self._runs():
            rows += range(row, row + len(run))
            records += run
            if len(records) >= _BATCH_RECORDS:
                yield self._batch(rows, records, names)
                rows, records = [], []
        if records:
            yield self._batch(rows, records, names)

    def records(
        self, columns: Sequence[str] | None = None, spellings: Collection[str] = ()
    ) -> Iterator[tuple[int, Record]]:
        for row, run in self._runs():
            yield from enumerate(run, row)

    def _runs(self) -> Iterator[tuple[int, list[Record]]]:
        """Records that follow each other, and the row of the first."""
        decode = json.JSONDecoder().raw_decode
        pieces = self._file.pieces()
        text = next(pieces)
        at = text.index("[") + 1 if self._is_array else 0
        row, counted, closed = int(not self._is_array), 0, not self._is_array
        is_fresh = True
        while True:
            at = _past_gap(text, at)
            if not self._is_array:
                row += text.count("\n", counted, at)
                if is_fresh and (lines := _whole_lines(text[at : text.rfind("\n") + 1])):
                    yield row, lines
                    row, at = row + len(lines), text.rfind("\n") + 1
                    at = _past_gap(text, at)
                counted, is_fresh = at, False
            elif text.startswith("]", at):
                at, closed = at + 1, True
                continue
            try:
                value, at = decode(text, at)
            except (ValueError, RecursionError) as error:
                if len(text) - at > MAX_RECORD:
                    raise InputError(
                        f"{self.locate(row + self._is_array)}: the record is longer than the limit "
                        f"of {MAX_RECORD >> 20} MB. Export one object for each item or annotation."
                    ) from None
                if (_is_cut(error) or text.find("\n", at) < 0) and (piece := next(pieces, "")):
                    text, at, counted, is_fresh = text[at:] + piece, 0, 0, True
                elif at == len(text) and closed:
                    return
                else:
                    self._refuse(row, error)
                    at = text.find("\n", at) + 1 or len(text)
                continue
            row += self._is_array
            if isinstance(value, dict):
                yield row, [value]
            else:
                self.reject(row, 'this is not an object such as {"item": ...}. Remove it.')

    def _refuse(self, row: int, error: Exception) -> None:
        cause = str(getattr(error, "msg", error)).removesuffix(" at").lower()
        if isinstance(error, RecursionError):
            cause = "it is nested hundreds of levels deep"
        if not self._is_array:
            return self.reject(row, f"this is not valid JSON ({cause}). Correct the line.")
        cause = "the file is cut short" if _is_cut(error) else cause
        raise InputError(
            f"{self.locate(row + 1)}: this is not valid JSON ({cause}). Export the file again."
        ) from None

    def _batch(self, rows: list[int], records: list[Record], names: Sequence[str]) -> pa.Table:
        self._refuse_late_keys(rows, records)
        try:
            columns = [
                cells.from_values(list(map(dict.get, records, repeat(self._keys[name]))))
                for name in names
            ]
        except UnicodeEncodeError:
            kept = list(map(self._is_text, rows, records, repeat(names)))
            return self._batch([*compress(rows, kept)], [*compress(records, kept)], names)
        return pa.Table.from_arrays([to_arrow(np.array(rows, np.int64)), *columns], [ROW, *names])

    def _is_text(self, row: int, record: Record, names: Sequence[str]) -> bool:
        try:
            for name in names:
                (cells.typed(record.get(self._keys[name])) or "").encode()
        except UnicodeEncodeError:
            self.reject(row, HALF_A_CHARACTER)
            return False
        return True

    def _refuse_late_keys(self, rows: list[int], records: list[Record]) -> None:
        """Annotators or labels that begin far down must not be dropped unseen."""
        late = set().union(*records).difference(self._keys.values())
        for key in sorted(late):
            if role_of(key) in ("annotator", "label", "time", "gold"):
                row = next(compress(rows, (key in record for record in records)))
                raise InputError(
                    f"{self.locate(row)}: the key {shown(key)} is in none of the first "
                    f"{_HEADER_RECORDS:,} records. Add it to the first, with the value null."
                )


def _past_gap(text: str, at: int) -> int:
    return found.start() if (found := _NO_GAP.search(text, at)) else len(text)


def _whole_lines(text: str) -> list[Record]:
    """All the lines in one call, if each is one object. Otherwise none."""
    try:
        records = json.loads("[" + text[:-1].replace("\n", ",") + "]")
    except (ValueError, RecursionError):
        return []
    is_regular = len(records) == text.count("\n") and set(map(type, records)) == {dict}
    return records if is_regular else []


def _is_cut(error: Exception) -> bool:
    """Whether more text might complete the value."""
    return isinstance(error, json.JSONDecodeError) and (
        error.pos > len(error.doc) - _LONGEST_TOKEN or error.msg.startswith("Unterminated")
    )
