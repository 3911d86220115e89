import json
from pathlib import Path

from labelstore.extending import Dataset, Format


def write(dataset: Dataset, folder: Path) -> None:
    """A JSON object for each split, from each item to its labels."""
    for split in dataset.splits:
        labels: dict[str, list[object]] = {}
        for batch in dataset.batches(split):
            for row in batch.select(["item", "label"]).to_pylist():
                labels.setdefault(row["item"], []).append(row["label"])
        (folder / f"{split}.json").write_text(json.dumps(labels), encoding="utf-8")


FORMAT = Format(write)
