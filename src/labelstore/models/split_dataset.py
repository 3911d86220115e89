"""A curated split as a torch `Dataset`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from PIL import Image
from scipy.sparse import issparse
from torch.utils.data import Dataset

from labelstore.models import images

Example = dict[str, Any]


class SplitDataset(Dataset[Example]):
    """Each example is a dict that the default `collate_fn` can batch.

    It has `item`, `label` and `weight`; `soft_label` and `nda` if the task has classes; and one of
    `image`, `features` and `text` if it has content. The dataset holds its rows and needs no store.
    """

    def __init__(
        self,
        rows: pa.Table,
        classes: list[str],
        targets: dict[str, Any],
        transform: Callable[[Any], Any] | None = None,
    ) -> None:
        """`targets` are dense or sparse arrays, with a row for each of `rows`."""
        self.classes = classes
        """The class names, by number."""
        self._rows, self._targets, self._transform = rows, targets, transform

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> Example:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[Example]:
        places = [range(len(self))[index] for index in indices]
        rows = pa.concat_tables(self._rows.slice(place, 1) for place in places)
        columns: dict[str, Any] = {name: rows[name].to_pylist() for name in ("item", "label")}
        arrays = {"weight": rows["weight"].to_numpy().astype(np.float32)}
        for name, target in self._targets.items():
            arrays[name] = target[places].toarray() if issparse(target) else target[places]
        columns |= {name: torch.from_numpy(array) for name, array in arrays.items()}
        for name in {"image", "features", "text"}.intersection(rows.column_names):
            columns[name] = [self._prepared(cell) for cell in rows[name]]
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def _prepared(self, cell: pa.Scalar) -> Any:
        """`transform` gets a PIL image, a float32 tensor or a string."""
        value: Any
        if isinstance(cell, pa.ListScalar):
            value = torch.tensor(cell.values.to_numpy())
        elif isinstance(value := cell.as_py(), bytes):
            value = images.decode(value, "RGB")
        if self._transform:
            return self._transform(value)
        if isinstance(value, Image.Image):
            return torch.from_numpy(np.array(value)).permute(2, 0, 1)
        return value
