"""A table with a row for each item: its image, text or features, and its group and split."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelstore.arrays import to_arrow, to_numpy, to_strings, whole
from labelstore.db.content import FEATURES, IMAGE, REFERENCE, TEXT
from labelstore.importers import cells
from labelstore.importers.names import key, listed, role_of, shown
from labelstore.importers.reading import NONE
from labelstore.importers.tables import ROW, Table
from labelstore.kernels.coding import Coded, tidied
from labelstore.records import SPLITS, Mask
from labelstore.steps.attach.numbers import Numbers, is_text, looks_numeric
from labelstore.steps.attach.source import GROUP, SPLIT, AttachOptions, ContentBatch

MAX_NAME_LENGTH = 10_000
MAX_TEXT_LENGTH = 1_000_000
MAX_FEATURES = 100_000

_SPLIT_NAMES = {"training": "train", "valid": "val", "validation": "val", "dev": "val"}
_SPLIT_NAMES |= {"testing": "test"} | {name: name for name in SPLITS}
_BOOKKEEPING = ("index", "indexlevel0", "unnamed0", "", "fold", "group", "split")
_CODED_ANSWER = re.compile(
    "y(true)?|(true|gold)?(label|class|category|target)(id|idx|index|number|num|code|encoded)?s?"
)
_LINK = r"(?i)^[a-z][a-z0-9+.-]+://"
_BYTES = (pa.binary(), pa.large_binary(), pa.null())


class ItemTable:
    """The base of tables with a row for each item. It reads the ids and reports bad rows."""

    def __init__(self, table: Table, item: str | None) -> None:
        self.table, self.name = table, table.name
        self.notes, self.set_aside = table.notes, table.set_aside
        self.locate, self.reject = table.locate, table.reject
        self.item = table.require("item", item)
        self.columns: list[str] = []

    def named_batches(self, columns: list[str]) -> Iterator[tuple[pa.Table, ContentBatch]]:
        """Each batch without the rows that name no item, and a ContentBatch of just its items."""
        for batch in self.table.batches(list(dict.fromkeys([self.item, *columns]))):
            items, good = self.strings(batch, self.item, MAX_NAME_LENGTH)
            named = to_numpy(items.is_valid())
            fault = f"its {shown(self.item)} is blank. Name the item, or delete the row."
            self.table.without(batch, good & ~named, fault)
            every = ContentBatch("", items, to_numpy(batch[ROW]), items)
            yield batch.filter(to_arrow(named)), every.holding("", items, named)

    def strings(self, batch: pa.Table, column: str, limit: int) -> tuple[pa.Array, Mask]:
        """A column trimmed and in NFC, and which rows were not rejected. Those are NULL."""
        texts = self.table.plain(batch, column)
        bad = to_numpy(pc.utf8_length(texts)) > limit
        if cells.holds_byte(texts, b"\0"):
            bad |= cells.matches(texts, r"\x00")
        self.table.without(
            batch, bad, f"its {shown(column)} holds a NUL or over {limit:,} characters. Correct it."
        )
        if bad.any():
            texts = texts.take(to_arrow(np.arange(len(texts)), bad))
        return tidied(texts.cast(pa.large_string())), ~bad


class ContentTable(ItemTable):
    """`folder` is what relative paths start from, and `stored` the task's features so far."""

    def __init__(
        self, table: Table, options: AttachOptions, folder: Path, stored: list[str]
    ) -> None:
        super().__init__(table, options.item)
        self._folder = folder
        self._image = self._find_image(options.image)
        self._strings: dict[str, str] = {}
        for form, given in {TEXT: options.text, GROUP: options.group, SPLIT: options.split}.items():
            column = None if given == NONE else table.find(form, given, [self.item, self._image])
            if column and (given or form != TEXT or not looks_numeric(table.sample[column])):
                self._strings[form] = column
        taken = {self.item, self._image, *self._strings.values()}
        free = [name for name in table.header if name not in taken]
        self._numbers = Numbers(table, self._find_features(options.features, free))
        found = self._numbers.names
        if len(found) > MAX_FEATURES:
            raise table.error(f"it has {len(found):,} features, and the limit is {MAX_FEATURES:,}.")
        self.columns = stored if sorted(stored) == sorted(found) else found
        place = {name: at for at, name in enumerate(found)}
        self._order = [place[name] for name in self.columns]

        taken.update(self._numbers.columns)
        unused = [name for name in free if name not in taken]
        if not (self._image or self._strings or found):
            raise table.error(
                f"there is nothing to attach among its columns {listed(table.header)}. "
                "Name some with --image, --text, --features, --group or --split. "
                "Texts that are their own ids need both --item and --text."
            )
        if found:
            table.note(f"Read as features: {listed(self._numbers.columns, 5)}.")
        if unused:
            table.note(f"Columns left out: {listed(unused)}. --text or --features takes them.")

    def batches(self) -> Iterator[ContentBatch]:
        wanted = [*filter(None, [self._image]), *self._strings.values(), *self._numbers.columns]
        for batch, every in self.named_batches(wanted):
            # A row that is set aside gives nothing: content without its split could leak.
            good, strings = np.ones(len(batch), bool), {}
            for form, column in self._strings.items():
                limit = MAX_TEXT_LENGTH if form == TEXT else MAX_NAME_LENGTH
                strings[form], usable = self.strings(batch, column, limit)
                good &= usable
            if SPLIT in strings:
                strings[SPLIT], usable = self._splits(batch, strings[SPLIT])
                good &= usable
            if self.columns:
                matrix, usable = self._numbers.read(batch)
                good &= usable
                filled = ~np.isnan(matrix).all(1)
                yield every.holding(FEATURES, matrix[:, self._order], good & filled)
            for form, values in strings.items():
                yield every.holding(form, values, good & to_numpy(values.is_valid()))
            if self._image:
                yield from self._images(every.holding(IMAGE, whole(batch[self._image]), good))

    def _find_image(self, given: str | None) -> str | None:
        table = self.table
        if given is not None:
            return None if given == NONE else table.find("image", given)
        column = table.find("image", None, [self.item])
        if column and not looks_numeric(table.sample[column]):
            return column
        # Any column of file names will do, even the item's, if the first of them is there.
        for column in table.header:
            if is_text(table.sample[column].type):
                paths = whole(table.sample[column])
                paths = paths.filter(to_arrow(cells.matches(paths, cells.IMAGE_REFERENCE)))
                if len(paths) and os.path.isfile(self._path(paths[0].as_py())):  # noqa: PTH113
                    return column
        return None

    def _find_features(self, given: str | None, free: list[str]) -> list[str]:
        """By default, skip columns that may hold the label, and all beside an image or text."""
        if given == NONE or (given is None and (self._image or TEXT in self._strings)):
            return []
        if given is None:
            keys = {name: key(self.table.written[name]) for name in free if not role_of(name)}
            plain = [
                name
                for name in keys
                if keys[name] not in _BOOKKEEPING and not _CODED_ANSWER.fullmatch(keys[name])
            ]
            return [name for name in plain if looks_numeric(self.table.sample[name])]
        chosen: set[str] = set()
        for pattern in map(str.strip, given.split(",")):
            matches = [name for name in free if name == pattern or fnmatchcase(name, pattern)]
            if not matches:
                raise self.table.error(f"no column matches {shown(pattern)} among {listed(free)}.")
            chosen.update(matches)
        return [name for name in free if name in chosen]

    def _splits(self, batch: pa.Table, typed: pa.Array) -> tuple[pa.Array, Mask]:
        coded = Coded.of(typed)
        names = [_SPLIT_NAMES.get(text.casefold()) for text in coded.texts.to_pylist()]
        bad = coded.rows_with(np.array([name is None for name in names], bool))
        self.table.without(
            batch,
            bad,
            lambda at: f"{shown(typed[at].as_py())} is no split. Write train, val or test.",
        )
        return Coded(coded.codes, to_strings(names)).decoded(), ~bad

    def _images(self, every: ContentBatch) -> Iterator[ContentBatch]:
        """Read bytes, paths, or Hugging Face's pairs of the two. Links are never opened."""
        column: pa.Array = every.values
        nothing = pa.nulls(len(column), pa.string())
        data, paths = (nothing, column) if is_text(column.type) else (column, nothing)
        if pa.types.is_struct(column.type) and {"bytes", "path"} <= set(column.type.names):
            data, paths = (pc.struct_field(column, name) for name in ("bytes", "path"))
        elif not is_text(column.type) and column.type not in _BYTES:
            raise self.table.error(f"its images are {column.type}. Give files' bytes, or paths.")
        paths = pc.utf8_trim_whitespace(paths.cast(pa.string()))
        has_data, has_path = to_numpy(data.is_valid()), ~cells.is_blank(paths)
        is_link: Mask = cells.matches(paths, _LINK) & ~has_data
        if is_link.any():
            self.table.note(
                "Links to images are kept, but never opened. "
                "Download the files into a folder and attach that: they are matched by name."
            )
            yield every.holding(REFERENCE, paths, is_link)
        for start in range(0, len(column), 4096):
            some = (has_data | has_path & ~is_link)[start : start + 4096].nonzero()[0] + start
            files = [
                data[at].as_py() if has_data[at] else self._path(paths[at].as_py()) for at in some
            ]
            yield ContentBatch(IMAGE, every.item.take(to_arrow(some)), every.row[some], files)

    def _path(self, typed: str) -> Path:
        """Look for the file beside the table, and then in the working folder."""
        path = Path(typed.replace("\\", "/"))
        beside = self._folder / path
        return path if not os.path.exists(beside) and os.path.exists(path) else beside  # noqa: PTH110
