"""The flag queue, for experts who work away from the review page."""

from __future__ import annotations

import io
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from labelstore.protocols.kind import Kind

if TYPE_CHECKING:
    from PIL import Image

VERDICTS = ("accept", "suggestion", "remove")


@dataclass(frozen=True)
class QueueRow:
    """An open flag, with what an expert needs to judge it."""

    item: str
    label: str | None
    suggestion: str | None
    reason: str
    score: float | None
    votes: str
    text: str | None
    image: Image.Image | None
    image_reference: str | None


@dataclass(frozen=True)
class Queue:
    task: str
    kind: Kind
    classes: list[str]
    revision: str
    """The task's revision when it was sent, as r1204. A spreadsheet would reformat a number."""
    content: frozenset[str]
    """Which of image, image_reference and text the task has."""
    rows: Iterable[QueueRow]


def as_jpeg(image: Image.Image, size: tuple[int, int]) -> bytes:
    """Shrinks `image` in place to fit `size`, and encodes it."""
    image.thumbnail(size)
    image.save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue()
