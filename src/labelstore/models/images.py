"""Decoding users' images: any mode, any size up to a limit, upright as a viewer shows them."""

from __future__ import annotations

import io
import warnings

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

MAX_PIXELS = 80_000_000
FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "GIF", "BMP", "JPEG2000", "AVIF", "PPM")
"""Pillow's other formats are left out: some of them run outside programs."""

# Pillow warns of odd metadata, which we never read. `catch_warnings` is not thread-safe.
warnings.filterwarnings("ignore", module=r"PIL\.")


class UnreadableImageError(Exception):
    """Its text says why, in words that can follow the item's name."""


def decode(data: bytes, mode: str, at_least: tuple[int, int] | None = None) -> Image.Image:
    """The first frame in mode `L` or `RGB`, on white where it is transparent.

    With `at_least`, a large JPEG is decoded at a fraction of its size, which is much faster.
    """
    try:
        image: Image.Image = Image.open(io.BytesIO(data), formats=FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        image.draft(None, at_least)
        ImageOps.exif_transpose(image, in_place=True)
        return _flatten(image).convert(mode)
    except Image.DecompressionBombError:
        raise UnreadableImageError(f"more than {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise UnreadableImageError("not an image in a known format") from None
    except Exception as error:  # Pillow's decoders raise many kinds of error on damaged files
        raise UnreadableImageError(f"a damaged image ({error})") from None


def square(data: bytes, size: int) -> NDArray[np.uint8]:
    """[3, size, size]: the whole image, stretched, since a crop could cut off what was labelled."""
    image = decode(data, "RGB", (size, size)).resize((size, size), Image.Resampling.BICUBIC)
    return np.asarray(image).transpose(2, 0, 1)


def _flatten(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255
        deep = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
        deep -= deep.min()
        return Image.fromarray((deep * (255 / (deep.max() or 1))).round().astype(np.uint8))
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "L" else image.convert("RGB")
