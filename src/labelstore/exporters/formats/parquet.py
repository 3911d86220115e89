"""A Parquet file for each split, with content inside."""

from pathlib import Path

from labelstore.exporters.dataset import Dataset
from labelstore.exporters.formats import Format
from labelstore.exporters.tables import write_parquet


def write(dataset: Dataset, folder: Path) -> None:
    for split in dataset.splits:
        with (folder / f"{split}.parquet").open("wb") as file:
            write_parquet(file, dataset.batches(split))


FORMAT = Format(write)
