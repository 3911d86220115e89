"""SPLIT/CLASS/ITEM.jpg, with each file's exact label, NDA and weight in SPLIT/metadata.parquet."""

from collections import Counter
from functools import partial
from pathlib import Path

import pyarrow as pa

from labelstore.exporters import dataset_card, image_files
from labelstore.exporters.dataset import Dataset
from labelstore.exporters.file_names import portable
from labelstore.exporters.formats import Format
from labelstore.exporters.tables import write_parquet


def write(dataset: Dataset, folder: Path) -> list[str]:
    classes = list(dataset.labels.numbers)
    folder_of = dict(zip(classes, portable(classes), strict=True))
    stems, splits = image_files.stems(dataset), dataset_card.filled_splits(dataset)

    def saved(root: Path, batch: pa.Table) -> pa.Table:
        folders = [folder_of[label] for label in batch["label"].to_pylist()]
        names = _numbered([stems[item] for item in batch["item"].to_pylist()], folders)
        paths = image_files.save(batch, root, folders, names).cast(pa.string())
        return batch.drop_columns("image").add_column(0, "file_name", paths)

    for split in splits:
        (folder / split).mkdir()
        with (folder / split / "metadata.parquet").open("wb") as file:
            write_parquet(file, map(partial(saved, folder / split), dataset.batches(split)))
    lacks_a_class = _fill_gaps([folder / split for split in splits])
    dataset_card.write(dataset, folder, "{split}/**")

    notes = []
    if renamed := [name for name in classes if folder_of[name] != name]:
        notes.append(
            f"Classes whose folders have safer names: {len(renamed):,}, such as {renamed[0]!r} in "
            f"{folder_of[renamed[0]]}. Each split's metadata.parquet has the exact labels."
        )
    if lacks_a_class:
        notes.append(
            "Some class has no image in some split, so its folder there is empty. "
            "torchvision's ImageFolder needs allow_empty=True to read that."
        )
    if dataset.has_weights:
        notes.append(
            "Folders have no weights, so a loader of class folders counts every file the same. "
            "Use weight from metadata.parquet."
        )
    return notes


def _fill_gaps(splits: list[Path]) -> bool:
    """Add empty folders so that a class has one number in all splits. True if any was added."""
    present = {split: {p.name for p in split.iterdir() if p.is_dir()} for split in splits}
    # Loaders number the sorted folders, so a class after a split's last one shifts no number.
    gaps = [
        split / name
        for split, names in present.items()
        for name in set().union(*present.values()) - names
        if name < max(names, default="")
    ]
    for gap in gaps:
        gap.mkdir()
    return bool(gaps)


def _numbered(stems: list[str], folders: list[str]) -> list[str]:
    """A name for each row, so that a loader of folders counts two equal votes as two."""
    seen: Counter[tuple[str, str]] = Counter()
    names = []
    for stem, folder in zip(stems, folders, strict=True):
        seen[stem, folder] += 1
        names.append(stem if seen[stem, folder] == 1 else f"{stem}~{seen[stem, folder]}")
    return names


FORMAT = Format(write, uses=("images",), requires=("images",))
