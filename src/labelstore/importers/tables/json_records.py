"""JSON Lines and JSON arrays of objects, streamed.

The standard decoder reads each record. ijson is slower on nested exports, refuses NaN, and
silently turns a lone surrogate into `?`.
"""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, groupby, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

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
_CHARACTERS_AT_ONCE = 1 << 20
_DEEPEST_TYPE = 5
_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
_NO_GAP = re.compile(r"[^\s,\ufeff]")
_LONGEST_TOKEN = 32


class JsonRecords(Table):
    """Its header is the keys of the first records. A row is a line, or a place in the array."""

    def __init__(self, file: TextFile, is_array: bool, skip_bad: bool | None) -> None:
        super().__init__(file.path, skip_bad)
        self._file, self._is_array = file, is_array
        self.format, self.unit = ("json", "record") if is_array else ("jsonl", "line")
        self._first = first = [record for _, record in islice(self.records(), _HEADER_RECORDS)]
        if not first:
            raise self.error("the file holds no records. Export it again.")
        keys = list({key: None for record in first for key in record})
        self._name_columns([key.encode(errors="replace").decode() for key in keys])
        self._keys = dict(zip(self.header, keys, strict=True))

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        names = self.header if columns is None else columns
        runs = self._runs(self._schema(names))
        for is_table, alike in groupby(runs, lambda run: isinstance(run[1], pa.Table)):
            if is_table:
                for row, lines in alike:
                    rows = to_arrow(np.arange(row, row + len(lines)))
                    chosen = [lines[self._keys[name]] for name in names]
                    yield pa.Table.from_arrays([rows, *chosen], [ROW, *names])
            else:
                while numbered := list(islice(alike, _BATCH_RECORDS)):
                    yield self._batch(numbered, names)

    def records(
        self, columns: Sequence[str] | None = None, spellings: Collection[str] = ()
    ) -> Iterator[tuple[int, Record]]:
        return self._runs(None)

    def _schema(self, names: Sequence[str]) -> pa.Schema | None:
        """A schema with which Arrow can parse the lines, if these columns are flat."""
        if self._is_array or (fields := _type_of(self._first)) is None:
            return None
        types = {field.name: getattr(field.type, "value_type", field.type) for field in fields}
        is_flat = all(types.get(self._keys[name]) in _TYPES.values() for name in names)
        return pa.schema(fields) if is_flat else None

    def _runs(self, schema: pa.Schema | None) -> Iterator[tuple[int, Any]]:
        """Yield each record with its row number. Lines that fit the schema come as one table."""
        decode = json.JSONDecoder().raw_decode
        pieces = self._file.pieces()
        text = next(pieces)
        at = text.index("[") + 1 if self._is_array else 0
        row, counted, closed = int(not self._is_array), 0, not self._is_array
        tried_to = 0
        while True:
            at = _past_gap(text, at)
            if not self._is_array:
                row, counted = row + text.count("\n", counted, at), at
                if schema and at >= tried_to:
                    tried_to = text.rfind("\n", at, at + _CHARACTERS_AT_ONCE) + 1
                    if lines := _whole_lines(text[at:tried_to], schema):
                        yield row, lines
                        row, at, counted = row + len(lines), tried_to, tried_to
                        continue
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
                    text, at, counted, tried_to = text[at:] + piece, 0, 0, 0
                elif at == len(text) and closed:
                    return
                else:
                    self._refuse(row, error)
                    at = text.find("\n", at) + 1 or len(text)
                continue
            row += self._is_array
            if isinstance(value, dict):
                yield row, value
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

    def _batch(self, numbered: list[tuple[int, Record]], names: Sequence[str]) -> pa.Table:
        self._refuse_late_keys(numbered)
        rows = to_arrow(np.array([row for row, _ in numbered], np.int64))
        try:
            columns = [
                cells.from_values([record.get(key) for _, record in numbered])
                for key in map(self._keys.__getitem__, names)
            ]
        except UnicodeEncodeError:
            return self._batch([one for one in numbered if self._is_text(*one, names)], names)
        return pa.Table.from_arrays([rows, *columns], [ROW, *names])

    def _is_text(self, row: int, record: Record, names: Sequence[str]) -> bool:
        try:
            for name in names:
                (cells.typed(record.get(self._keys[name])) or "").encode()
        except UnicodeEncodeError:
            self.reject(row, HALF_A_CHARACTER)
            return False
        return True

    def _refuse_late_keys(self, numbered: list[tuple[int, Record]]) -> None:
        """Annotators or labels that begin far down must not be dropped unseen."""
        late = set().union(*(record for _, record in numbered)).difference(self._keys.values())
        for key in sorted(late):
            if role_of(key) in ("annotator", "label", "time", "gold"):
                row = next(row for row, record in numbered if key in record)
                raise InputError(
                    f"{self.locate(row)}: the key {shown(key)} is in none of the first "
                    f"{_HEADER_RECORDS:,} records. Add it to the first, with the value null."
                )


def _past_gap(text: str, at: int) -> int:
    return found.start() if (found := _NO_GAP.search(text, at)) else len(text)


def _type_of(values: list[Any], depth: int = 0) -> pa.DataType | None:
    """The one type that these values have, if there is one."""
    values = [value for value in values if value is not None]
    types = set(map(type, values)) or {str}
    if types == {int, float} and depth > 1:  # At the top level, an integer may be a long id.
        return pa.float64()
    if len(types) > 1 or depth > _DEEPEST_TYPE:
        return None
    if list in types:
        member = _type_of(list(chain.from_iterable(values)), depth + 1)
        return None if member is None else pa.list_(member)
    if dict in types:
        by_key = defaultdict(list)
        for key, value in chain.from_iterable(map(dict.items, values)):
            by_key[key.encode(errors="replace").decode()].append(value)
        fields = {key: _type_of(found, depth + 1) for key, found in by_key.items()}
        return None if None in fields.values() else pa.struct(fields)
    return _TYPES[types.pop()]


def _whole_lines(text: str, schema: pa.Schema) -> pa.Table | None:
    """None unless each line is one object of the schema, so that Arrow guesses no type."""
    data = text.encode()
    try:
        lines = pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            pyarrow.json.ParseOptions(schema, unexpected_field_behavior="error"),
        )
        lines.validate(full=True)  # This fails if an escape spelt a lone surrogate.
    except pa.ArrowException:
        return None
    return lines if len(lines) == data.count(b"\n{") + 1 == data.count(b"\n") else None


def _is_cut(error: Exception) -> bool:
    """Whether more text might complete the value."""
    return isinstance(error, json.JSONDecodeError) and (
        error.pos > len(error.doc) - _LONGEST_TOKEN or error.msg.startswith("Unterminated")
    )
