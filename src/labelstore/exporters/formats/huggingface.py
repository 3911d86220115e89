"""What `datasets.load_dataset(folder)` loads, with class labels and images as its own types."""

import json
from pathlib import Path
from typing import Any

import pyarrow as pa

from labelstore.arrays import to_arrow, whole
from labelstore.exporters import dataset_card
from labelstore.exporters.dataset import Dataset
from labelstore.exporters.formats import Format
from labelstore.exporters.tables import write_parquet
from labelstore.exporters.targets import soft_labels


def write(dataset: Dataset, folder: Path) -> list[str]:
    names = dataset.labels.names
    for split in dataset_card.filled_splits(dataset):
        batches = map(dataset.batch, dataset.runs(split, extra_bytes=4 * len(names)))
        by_strategy = dataset.follows_strategy(split)
        with (folder / f"{split}.parquet").open("wb") as file:
            write_parquet(file, (_typed(batch, names, by_strategy) for batch in batches))
    dataset_card.write(dataset, folder, "{split}.parquet")
    return []


def _typed(batch: pa.Table, names: list[str], by_strategy: bool) -> pa.Table:
    """Trainers take `label` to be the number, so the text moves to `label_text`."""
    columns = dict(zip(batch.column_names, map(whole, batch.columns), strict=True))
    features: dict[str, Any] = {}
    if names:
        class_label = {"_type": "ClassLabel", "names": names}
        columns["label_text"] = columns["label"]
        if "class_numbers" in columns:
            columns["label"] = columns.pop("class_numbers").cast(pa.list_(pa.int64()))
            features["label"] = {"_type": "Sequence", "feature": class_label}
        else:
            columns["label"] = columns.pop("class_number").cast(pa.int64())
            features["label"] = class_label
        shares = to_arrow(soft_labels(batch, len(names), by_strategy).toarray().ravel())
        columns["soft_label"] = pa.FixedSizeListArray.from_arrays(shares, len(names))
    if "image" in columns:
        image = columns["image"].cast(pa.binary())
        parts = [image, pa.nulls(len(image), pa.string())]
        columns["image"] = pa.StructArray.from_arrays(
            parts, ["bytes", "path"], mask=image.is_null()
        )
        features["image"] = {"_type": "Image"}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    return pa.Table.from_arrays(list(columns.values()), list(columns), metadata=metadata)


FORMAT = Format(write)
