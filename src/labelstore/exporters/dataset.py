"""What a format is given: the curated splits, held as codes and read in batches of rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from labelstore.arrays import table, to_arrow, to_numpy, whole
from labelstore.errors import InputError
from labelstore.kernels.grouping import ranges
from labelstore.protocols.exports import LabelTable
from labelstore.records import Codes, Offsets

_BYTES_AT_ONCE = 64 << 20
_BYTES_OF_A_ROW = 400


class ContentColumns(Protocol):
    """What is attached to a task's items."""

    @property
    def feature_names(self) -> list[str]: ...

    def columns(self, item_ids: Codes) -> dict[str, pa.Array]:
        """The columns image, image_reference, text and features, if the task has them."""

    def image_sizes(self, item_ids: Codes) -> NDArray[np.int64]: ...


@dataclass(frozen=True)
class PerItem:
    """Rows that each hold a label's code and a number, grouped by item."""

    offsets: Offsets
    """Where each item's rows start, by item id."""
    label: Codes
    number: NDArray[Any]

    def counts(self, item_ids: Codes) -> Offsets:
        return self.offsets[item_ids + 1] - self.offsets[item_ids]

    def take(self, item_ids: Codes) -> tuple[Offsets, Codes, NDArray[Any]]:
        """The number of rows of each of these items, and the labels and numbers in those rows."""
        counts = self.counts(item_ids)
        rows = ranges(self.offsets[item_ids], counts)
        return counts, self.label[rows], self.number[rows]


@dataclass(frozen=True)
class Dataset:
    """The items of an export, already filtered and split.

    Most formats need only `for split in dataset.splits`, and `dataset.batches(split)`. A batch is
    an Arrow table with the columns of a Parquet export: item, label, weight, nda, the quality
    figures and any content. `schema` lists them, and `labels.names` names the classes by number.
    The other members serve formats that write single votes or a model's probabilities.
    """

    task: str
    labels: LabelTable
    items: pa.Table
    """item_id, item, label (a code of `labels`) and the quality columns, each in one chunk."""
    splits: Mapping[str, Codes]
    """For train, val and test: their rows of `items`, ordered by a hash of the item's name."""
    nda: PerItem
    """Each item's labels, with their numbers of votes."""
    examples: PerItem | None
    """Labels and weights, if a label strategy replaces the items' own labels."""
    content: ContentColumns | None
    votes: PerItem | None
    """A vote's number is its index in `annotators`, or NONE if it is anonymous."""
    annotators: pa.Array | None
    probabilities: PerItem | None
    """The main model's probability of each label, out of sample."""
    advance: Callable[[int], None]
    """Moves the progress bar by a number of items. `batches` and `row_groups` call it."""

    @cached_property
    def schema(self) -> pa.Schema:
        return self.batch(np.empty(0, np.int32)).schema

    def column(self, name: str, rows: Codes) -> pa.Array:
        return whole(self.items[name]).take(to_arrow(rows))

    def item_ids(self, rows: Codes) -> Codes:
        return to_numpy(self.items["item_id"])[rows]

    def n_examples(self, split: str) -> int:
        rows = self.splits[split]
        return int(self.examples.counts(self.item_ids(rows)).sum()) if self.examples else len(rows)

    def follows_strategy(self, split: str) -> bool:
        return split == "train" and self.examples is not None

    @property
    def has_weights(self) -> bool:
        return self.examples is not None and bool((self.examples.number != 1).any())

    def whole(self, split: str) -> pa.Table:
        """All the batches of a split as one table."""
        if split not in self.splits:
            raise InputError(f"{split!r} is not a split. Use train, val or test.")
        return pa.concat_tables(self.batches(split))

    def batches(self, split: str) -> Iterator[pa.Table]:
        """A split in tables of about 64 MB. An empty split gives one empty table."""
        return map(self.batch, self.row_groups(split))

    def row_groups(self, split: str, extra_bytes: int = 0) -> Iterator[Codes]:
        """The rows of `items` in each batch. `extra_bytes` is what the format adds to a row."""
        rows = self.splits[split]
        ids = self.item_ids(rows)
        label_size = self.labels.texts.nbytes // max(len(self.labels.texts), 1)
        sizes = _BYTES_OF_A_ROW + extra_bytes + label_size * self.nda.counts(ids)
        if self.content:
            sizes += self.content.image_sizes(ids) + 4 * len(self.content.feature_names)
        if self.examples:
            sizes *= self.examples.counts(ids)
        for group in np.split(rows, np.flatnonzero(np.diff(sizes.cumsum() // _BYTES_AT_ONCE)) + 1):
            yield group
            self.advance(len(group))

    def batch(self, rows: Codes) -> pa.Table:
        """The exported rows for these rows of `items`. A label strategy may give several each."""
        own = to_numpy(self.items["label"])
        label, weight = own[rows], np.ones(len(rows))
        if self.examples:
            counts, label, weight = self.examples.take(self.item_ids(rows))
            rows = rows.repeat(counts)
        ids = self.item_ids(rows)
        figures = self.items.drop_columns(["item_id", "item", "label"]).column_names
        quality = {name: self.column(name, rows) for name in figures}
        return table(
            item=self.column("item", rows),
            **self.labels.columns(label),
            weight=weight,
            nda=self._nda(ids, to_numpy(quality["n_votes"])),
            **({"consensus": self.labels.columns(own[rows])["label"]} if self.examples else {}),
            **{name: _decoded(column) for name, column in quality.items()},
            **(self.content.columns(ids) if self.content else {}),
        )

    def _nda(self, item_ids: Codes, n_votes: Codes) -> pa.ListArray:
        counts, label, votes = self.nda.take(item_ids)
        fields = {name: of.take(to_arrow(label)) for name, of in self.labels.nda_columns.items()}
        fields |= {"votes": to_arrow(votes), "share": to_arrow(votes / n_votes.repeat(counts))}
        offsets = np.cumulative_sum(counts, dtype=np.int32, include_initial=True)
        entries = pa.StructArray.from_arrays(list(fields.values()), list(fields))
        return pa.ListArray.from_arrays(to_arrow(offsets), entries)


def _decoded(column: pa.Array) -> pa.Array:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
