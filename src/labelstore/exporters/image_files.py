"""Attached images as files, each named after its item."""

import io
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from PIL import Image

from labelstore.arrays import to_strings
from labelstore.exporters.dataset import Dataset
from labelstore.exporters.file_names import portable

_SUFFIX = re.compile(r"(\.(jpe?g|png|tiff?|webp|gif|bmp|jp2|avif|p[bgpn]m))+$", re.IGNORECASE)
_SUFFIXES = {"JPEG": "jpg", "MPO": "jpg", "JPEG2000": "jp2"}


def stems(dataset: Dataset, blank: str = " ") -> dict[str, str]:
    """Each exported item's file name, without a suffix, and with `blank` for a space."""
    items = dataset.column("item", np.concatenate([*dataset.splits.values()])).to_pylist()
    wished = [_SUFFIX.sub("", item).replace(" ", blank) for item in items]
    return dict(zip(items, portable(items, wished), strict=True))


def save(batch: pa.Table, root: Path, folders: Sequence[str], stems: Sequence[str]) -> pa.Array:
    """Write each row's image, as it was attached, to its folder. Returns the paths from `root`."""
    for folder in set(folders):
        (root / folder).mkdir(parents=True, exist_ok=True)
    paths: list[str | None] = []
    for image, folder, stem in zip(batch["image"].to_pylist(), folders, stems, strict=True):
        paths.append(path := image and f"{folder}/{stem}.{_suffix(image)}")
        if path:
            (root / path).write_bytes(image)
    return to_strings(paths)


def _suffix(image: bytes) -> str:
    format = Image.open(io.BytesIO(image)).format or ""
    return _SUFFIXES.get(format, format.lower())
