"""The options of `attach`, and the interface of the folders and tables that it reads."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from labelstore.arrays import to_arrow
from labelstore.records import Floats, Mask

GROUP, SPLIT = "group", "split"


@dataclass(frozen=True)
class AttachOptions:
    """Columns that are left out are found by their names, and "none" means no column."""

    item: str | None = None
    image: str | None = None
    text: str | None = None
    features: str | None = None
    """Names or patterns of columns, with commas between."""
    group: str | None = None
    split: str | None = None
    predictions: str | None = None
    out_of_sample: bool = False
    encoding: str | None = None
    sheet: str | None = None
    skip_bad: bool = False


@dataclass(frozen=True)
class ContentBatch:
    """Content of one form for some items."""

    form: str
    """A slot of `db.content`, GROUP or SPLIT."""
    item: pa.Array
    row: NDArray[np.int64]
    """Where each came from, as the source's `locate` takes it."""
    values: pa.Array | Floats | list[bytes | Path]
    """Strings, numbers as [item, column], or images."""

    def holding(self, form: str, values: pa.Array | Floats, keep: Mask) -> ContentBatch:
        """Some of the same items, with these values."""
        kept = values[keep] if isinstance(values, np.ndarray) else values.filter(to_arrow(keep))
        return ContentBatch(form, self.item.filter(to_arrow(keep)), self.row[keep], kept)


class Source(Protocol):
    name: str
    columns: list[str]
    """The names of its numbers, if it has any."""
    notes: list[str]
    set_aside: list[str]

    def batches(self) -> Iterator[ContentBatch]: ...

    def locate(self, row: int) -> str: ...

    def reject(self, row: int, fault: str) -> None:
        """Stop at a bad row, given its cause and remedy, or set it aside if the user said to."""
