"""What a format is given: the curated splits as compact codes, spelled out a batch at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from labelstore.arrays import table, to_arrow, to_numpy, whole
from labelstore.errors import InputError
from labelstore.exporters.labels import LabelTable
from labelstore.kernels.grouping import offsets_of, ranges
from labelstore.progress import log
from labelstore.records import Codes, Offsets

if TYPE_CHECKING:
    from PIL import Image

_BYTES_AT_ONCE = 64 << 20
_BYTES_OF_A_ROW = 400


class Content(Protocol):
    @property
    def feature_names(self) -> list[str]: ...

    def columns(self, item_ids: Codes) -> dict[str, pa.Array]:
        """Those of image, image_reference, text and features that the task has."""

    def image_sizes(self, item_ids: Codes) -> NDArray[np.int64]: ...


@dataclass(frozen=True)
class PerItem:
    """Rows of a label's code and a number, each item's together."""

    offsets: Offsets
    """By item id."""
    label: Codes
    number: NDArray[Any]

    @classmethod
    def of(cls, n_items: int, item_ids: Codes, label: Codes, number: NDArray[Any]) -> PerItem:
        """From rows in the order of their item ids."""
        return cls(offsets_of(item_ids, n_items), label, number)

    def counts(self, item_ids: Codes) -> Offsets:
        return self.offsets[item_ids + 1] - self.offsets[item_ids]

    def take(self, item_ids: Codes) -> tuple[Offsets, Codes, NDArray[Any]]:
        """How many rows each of the items has; and those rows' labels and numbers."""
        counts = self.counts(item_ids)
        rows = ranges(self.offsets[item_ids], counts)
        return counts, self.label[rows], self.number[rows]


@dataclass(frozen=True)
class Dataset:
    task: str
    labels: LabelTable
    items: pa.Table
    """item_id, item, label (a code), and the columns of quality, each in one piece."""
    splits: Mapping[str, Codes]
    """Each split's rows of `items`, in the order of a hash of their names."""
    nda: PerItem
    decode: Callable[[bytes, str], Image.Image]
    """An image file as a viewer shows it, in a mode of Pillow's."""
    examples: PerItem | None = None
    """Labels and weights, where a strategy gives other labels than the items' own."""
    content: Content | None = None
    votes: PerItem | None = None
    """For formats that need them. The numbers index `annotators`, or are NONE."""
    annotators: pa.Array | None = None
    probabilities: PerItem | None = None
    advance: Callable[[int], None] = lambda n_items: None
    """Told of progress."""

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
        if split not in self.splits:
            raise InputError(f"{split!r} is not a split. Use train, val or test.")
        return pa.concat_tables(self.batches(split))

    def with_inputs(self, split: str, inputs: str | None) -> pa.Table:
        """The rows that have this content, or else the first that the task has; and no other."""
        present = [name for name in ("image", "features", "text") if name in self.schema.names]
        if inputs and inputs not in present:
            raise InputError(f"The task has no {inputs!r}. It has: {', '.join(present) or 'none'}.")
        rows = self.whole(split)
        if not present:
            return rows
        inputs = inputs or present[0]
        rows = rows.drop_columns([name for name in present if name != inputs])
        if lacking := rows[inputs].null_count:
            log.warning("Left out %s rows of %s that have no %s.", f"{lacking:,}", split, inputs)
        return rows.filter(rows[inputs].is_valid()) if lacking else rows

    def batches(self, split: str) -> Iterator[pa.Table]:
        """At least one, each of a size that is easy to hold."""
        return map(self.batch, self.runs(split))

    def runs(self, split: str, extra_bytes: int = 0) -> Iterator[Codes]:
        """The split's rows in runs of about 64 MB, if a format adds this much to each."""
        rows = self.splits[split]
        ids = self.item_ids(rows)
        label_size = self.labels.texts.nbytes // max(len(self.labels.texts), 1)
        sizes = _BYTES_OF_A_ROW + extra_bytes + label_size * self.nda.counts(ids)
        if self.content:
            sizes += self.content.image_sizes(ids) + 4 * len(self.content.feature_names)
        if self.examples:
            sizes *= self.examples.counts(ids)
        for run in np.split(rows, np.flatnonzero(np.diff(sizes.cumsum() // _BYTES_AT_ONCE)) + 1):
            yield run
            self.advance(len(run))

    def batch(self, rows: Codes) -> pa.Table:
        """A row for each example of these rows of `items`."""
        own = to_numpy(self.items["label"])
        label, weight = own[rows], np.ones(len(rows))
        if self.examples:
            counts, label, weight = self.examples.take(self.item_ids(rows))
            rows = rows.repeat(counts)
        ids = self.item_ids(rows)
        quality = {name: self.column(name, rows) for name in self.items.column_names[3:]}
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
        fields = self.labels.choices(label)
        fields |= {"votes": to_arrow(votes), "share": to_arrow(votes / n_votes.repeat(counts))}
        offsets = np.cumulative_sum(counts, dtype=np.int32, include_initial=True)
        entries = pa.StructArray.from_arrays(list(fields.values()), list(fields))
        return pa.ListArray.from_arrays(to_arrow(offsets), entries)


def _decoded(column: pa.Array) -> pa.Array:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
