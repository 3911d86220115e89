"""Attached images, in a form that a browser shows."""

import io

import numpy as np
from PIL import Image

from labelstore.arrays import table, to_strings
from labelstore.db import cards
from labelstore.engine.content import packs_of
from labelstore.engine.workspace import Workspace
from labelstore.errors import InputError
from labelstore.models import images
from labelstore.protocols.card import Picture

_SHOWN_AS_THEY_ARE = {"JPEG", "PNG", "WEBP"}
_LARGEST_JPEG = 65_000


def find(workspace: Workspace, hash: str) -> Picture:
    with workspace.db.read() as session:
        found = cards.image(session, hash)
    if not found:
        raise InputError("No item of this store has that image.")
    return Picture(hash, **found[0])


def for_browser(workspace: Workspace, picture: Picture, side: int | None) -> tuple[bytes, str]:
    """The image's bytes and media type: whole, or scaled down to fit a square of this side."""
    place = table(
        hash=to_strings([picture.hash]),
        pack=to_strings([picture.pack]),
        start=np.array([picture.start]),
        size=np.array([picture.size]),
    )
    data: bytes = packs_of(workspace).read(place)[0].as_py()
    header = Image.open(io.BytesIO(data), formats=images.FORMATS)
    fits = side is None or max(header.size) <= side
    if fits and header.format in _SHOWN_AS_THEY_ARE and header.mode in ("RGB", "L"):
        return data, Image.MIME[header.format]

    side = side or _LARGEST_JPEG
    image, file = images.decode(data, "RGB", (side, side)), io.BytesIO()
    image.thumbnail((side, side))
    image.save(file, "JPEG", quality=92, subsampling=0)
    return file.getvalue(), "image/jpeg"
