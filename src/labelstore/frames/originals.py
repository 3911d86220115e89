"""Between a frame's own values and the texts under which a store keeps them."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from labelstore.arrays import to_numpy
from labelstore.importers import cells
from labelstore.importers.tables.typed import from_series
from labelstore.kernels.coding import tidied


def as_texts(values: pd.Series) -> pa.Array:
    """As an import reads them."""
    column = from_series(values)
    is_nested = cells.is_list(column)  # as the names of columns with several levels are
    return tidied(cells.as_text(from_series(values.map(str)) if is_nested else column))


class Originals:
    """The distinct items, annotators or classes of a frame, in the order of their first rows."""

    def __init__(self, given: pd.Series) -> None:
        self._values = given.dropna().drop_duplicates().reset_index(drop=True)
        self._texts = as_texts(self._values)

    def adopt(self, values: Iterable[Any]) -> dict[Any, str]:
        """The text of each value from elsewhere, such as gold. One that is new is added.

        A value that equals one of the frame's gets its text, so 1 finds True and 5.0 finds 5.
        """
        wanted = dict.fromkeys(values)
        texts = {value: self._text_of[value] for value in wanted if value in self._text_of}
        if new := [value for value in wanted if value not in texts]:
            added = pd.Series(new, dtype=object).infer_objects()
            added_texts = as_texts(added).cast(self._texts.type)
            texts |= dict(zip(new, added_texts.to_pylist(), strict=True))
            is_unseen = ~to_numpy(pc.is_in(added_texts, self._texts))
            self._values = _joined(self._values, added[is_unseen])
            self._texts = pa.concat_arrays([self._texts, added_texts.filter(pa.array(is_unseen))])
        return texts

    def places(self, texts: pa.ChunkedArray) -> NDArray[np.int32]:
        """Each text's position among the values; -1 if it has none."""
        return to_numpy(pc.index_in(texts.cast(self._texts.type), self._texts), -1)

    def of(self, texts: pa.ChunkedArray, places: NDArray[np.int32] | None = None) -> Any:
        """A text that no value gave, such as a class that was split from a cell, stays text."""
        places, values = self.places(texts) if places is None else places, self._values
        is_own = (places == -1) & to_numpy(texts.is_valid())
        if is_own.all() or (is_own.any() and values.dtype == "str"):
            return texts.to_pandas().array
        if is_own.any():
            return np.where(is_own, texts.to_numpy(), values.astype(object).reindex(places))
        if (places == -1).any() and values.dtype.kind in "iub":
            values = values.convert_dtypes()  # or a missing one would turn all into floats
        return values.reindex(places).array

    @cached_property
    def _text_of(self) -> dict[Any, str]:
        return dict(zip(self._values.tolist(), self._texts.to_pylist(), strict=True))


def _joined(first: pd.Series, second: pd.Series) -> pd.Series:
    """Values of different types stay as they are, where pandas would turn integers into floats."""
    if not len(first) or not len(second):
        return first if len(first) else second.reset_index(drop=True)
    if first.dtype.kind != second.dtype.kind:
        first, second = first.astype(object), second.astype(object)
    return pd.concat([first, second], ignore_index=True)
