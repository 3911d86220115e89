"""What `datasets.load_dataset(folder)` loads, with class labels and images as its own types."""

import json
from pathlib import Path

import pyarrow as pa

from labelstore.arrays import whole
from labelstore.exporters import dataset_card
from labelstore.exporters.dataset import Dataset
from labelstore.exporters.formats import Format
from labelstore.exporters.tables import write_parquet


def write(dataset: Dataset, folder: Path) -> None:
    soft_label_bytes = 4 * len(dataset.labels.names)
    for split in dataset_card.filled_splits(dataset):
        batches = map(dataset.batch, dataset.row_groups(split, soft_label_bytes))
        with (folder / f"{split}.parquet").open("wb") as file:
            write_parquet(file, (_typed(dataset, split, batch) for batch in batches))
    dataset_card.write(dataset, folder, "{split}.parquet")


def _typed(dataset: Dataset, split: str, batch: pa.Table) -> pa.Table:
    batch, features = dataset.labels.for_huggingface(batch, dataset.follows_strategy(split))
    columns = dict(zip(batch.column_names, map(whole, batch.columns), strict=True))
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
