"""A CSV or JSON Lines file for each split. Images go into a folder beside them."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa

from labelstore.exporters import tables
from labelstore.exporters.dataset import Dataset
from labelstore.exporters.formats import Format


def write(suffix: str, dataset: Dataset, folder: Path) -> list[str]:
    batches = dataset.batches
    if "image" in dataset.schema.names:
        from labelstore.exporters import image_files

        stems, place = image_files.stems(dataset), dataset.schema.get_field_index("image")

        def batches(split: str) -> Iterator[pa.Table]:
            for batch in dataset.batches(split):
                names = [stems[item] for item in batch["item"].to_pylist()]
                paths = image_files.save(batch, folder, ["images"] * len(batch), names)
                yield batch.set_column(place, "image", paths)

    guarded = 0
    for split in dataset.splits:
        with (folder / f"{split}.{suffix}").open("wb") as file:
            guarded += tables.WRITERS[suffix](file, batches(split))
    return [tables.guard_note(guarded)] if guarded else []


CSV, JSONL = Format(partial(write, "csv")), Format(partial(write, "jsonl"))
