"""PyLaia's tables, symbols and line images."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import regex
from PIL import Image

from labelstore.exporters import image_files
from labelstore.exporters.dataset import Dataset
from labelstore.exporters.formats import Format
from labelstore.models.images import decode

HEIGHT = 128
_SPACE = "<space>"
_GRAPHEME = regex.compile(r"\X")


def write(dataset: Dataset, folder: Path) -> list[str]:
    ids, symbols = image_files.stems(dataset, blank="_"), set()
    has_images = "image" in dataset.schema.names
    if has_images:
        (folder / "images").mkdir()
    for split in dataset.splits:
        with ExitStack() as stack:
            table, texts, listing = (
                stack.enter_context((folder / name).open("w", encoding="utf-8", newline="\n"))
                for name in (f"{split}.txt", f"{split}_text.txt", f"{split}_ids.txt")
            )
            for batch in dataset.batches(split):
                lines = [ids[item] for item in batch["item"].to_pylist()]
                for line, text in zip(lines, batch["label"].to_pylist(), strict=True):
                    symbols.update(tokens := _tokens(text))
                    table.write(f"{line} {' '.join(tokens)}\n")
                    texts.write(f"{line} {' '.join(text.split())}\n")
                listing.writelines(f"{line}\n" for line in dict.fromkeys(lines))
                if has_images:
                    paths = [folder / "images" / f"{line}.png" for line in lines]
                    images = dict(zip(paths, batch["image"].to_pylist(), strict=True))
                    with ThreadPoolExecutor(os.cpu_count()) as pool:
                        list(pool.map(_save_line, images, images.values()))

    ordered = ["<ctc>", *sorted(symbols - {_SPACE}), "<unk>", _SPACE]
    numbered = "".join(f"{symbol} {number}\n" for number, symbol in enumerate(ordered))
    (folder / "syms.txt").write_bytes(numbered.encode())

    notes = [] if has_images else ["There are no images to export, so these are the tables alone."]
    if dataset.has_weights:
        notes.append("PyLaia's tables have no weights, so every row counts the same.")
    return notes


def _tokens(text: str) -> list[str]:
    """A letter keeps its marks. PyLaia splits at any white space, so all of it is one symbol."""
    words = [[_SPACE, *_GRAPHEME.findall(word)] for word in text.split()]
    return [token for word in words for token in word][1:]


def _save_line(path: Path, file: bytes) -> None:
    line = decode(file, "L")
    width = max(round(line.width * HEIGHT / line.height), 1)
    line.resize((width, HEIGHT), Image.Resampling.LANCZOS).save(path, compress_level=1)


FORMAT = Format(write, uses=("images",))
