"""A folder of images, each named after its item."""

import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import numpy as np

from labelstore.arrays import to_strings
from labelstore.errors import InputError
from labelstore.importers.names import listed
from labelstore.steps.attach.source import ContentBatch

SUFFIXES = frozenset(
    ".jpg .jpeg .jfif .png .tif .tiff .webp .gif .bmp .jp2 .avif .pbm .pgm .ppm".split()  # noqa: SIM905
)

Naming = Callable[[PurePosixPath], str]


class Folder:
    """`references` maps each item of the task to the image that a platform named, or to itself."""

    def __init__(self, path: Path, references: Mapping[str, str]) -> None:
        self.name = _printable(str(path))
        self.notes: list[str] = []
        self.set_aside: list[str] = []
        self.columns: list[str] = []
        found = sorted(_visible_files(path))
        self._files = [file for file in found if file.suffix.lower() in SUFFIXES]
        if not self._files:
            raise InputError(
                f"{self.name} holds no images ({', '.join(sorted(SUFFIXES))}). "
                "Name a folder of images, or one table."
            )
        if others := [_printable(f.name) for f in found if f.suffix.lower() not in SUFFIXES]:
            self.notes.append(f"Left out, as they are not images: {listed(others, 5)}.")
        names = [_printable(file.relative_to(path).as_posix()) for file in self._files]
        self._items = _item_names([PurePosixPath(name) for name in names], references)

    def batches(self) -> Iterator[ContentBatch]:
        yield ContentBatch(
            "image", to_strings(self._items), np.arange(len(self._files)), [*self._files]
        )

    def locate(self, row: int) -> str:
        return _printable(str(self._files[row]))

    def reject(self, row: int, fault: str) -> None:
        raise InputError(f"{self.locate(row)}: {fault}")


def _item_names(files: list[PurePosixPath], references: Mapping[str, str]) -> list[str]:
    """Name all files by one rule: that which matches the most items, then repeats fewest names."""
    ends = {item: _last_part(reference) for item, reference in references.items()}
    uses = Counter(ends.values())
    referred = {end: item for item, end in ends.items() if uses[end] == 1}
    namings: list[Naming] = [
        lambda file: file.stem,
        lambda file: file.name,
        lambda file: str(file.with_suffix("")),
        str,
        lambda file: referred.get(file.name, file.name),
    ]
    choices = [[naming(file).strip() or file.name for file in files] for naming in namings]
    return max(choices, key=lambda names: (len(references.keys() & names), len(set(names))))


def _last_part(reference: str) -> str:
    """The file's name in a path or link."""
    if "://" in reference:
        reference = unquote(reference.partition("?")[0])
    return unicodedata.normalize("NFC", reference.replace("\\", "/").rpartition("/")[2])


def _visible_files(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{_printable(error.filename)}: {error.strerror}. Nothing was attached.")

    seen: set[Path] = set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := Path(parent).resolve()) in seen:  # This is a link back to a folder above.
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in files if not name.startswith("."))


def _printable(name: str) -> str:
    """The name in NFC, like item ids, since macOS keeps file names decomposed."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))
