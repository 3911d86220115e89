"""The README.md that tells Hugging Face `datasets` which files make which split."""

from pathlib import Path

from labelstore.exporters.dataset import Dataset

_NAMES = {"train": "train", "val": "validation", "test": "test"}


def filled_splits(dataset: Dataset) -> list[str]:
    """The splits that have rows, since `datasets` refuses an empty one."""
    return [split for split, rows in dataset.splits.items() if len(rows)]


def write(dataset: Dataset, folder: Path, pattern: str) -> None:
    """Without this file `datasets` guesses, and takes a class called `test` for a split."""
    lines = ["---", "configs:", "- config_name: default", "  data_files:"]
    for split in filled_splits(dataset):
        lines += [f"  - split: {_NAMES[split]}", f'    path: "{pattern.format(split=split)}"']
    lines += ["---", "", "Exported by labelstore. manifest.json says how the labels were chosen."]
    (folder / "README.md").write_bytes("".join(f"{line}\n" for line in lines).encode())
