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
class Question:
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
    """The store's clock when it went out, as r1204: a spreadsheet would respell a bare number."""
    content: frozenset[str]
    """Those of image, image_reference and text that the task has."""
    questions: Iterable[Question]


def as_jpeg(image: Image.Image, size: tuple[int, int]) -> bytes:
    """Scaled down to fit."""
    image.thumbnail(size)
    image.save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue()
