"""Frozen pretrained encoders. torch and the weights load only on the first call."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from labelstore.records import Floats


@dataclass(frozen=True)
class ImageEncoder:
    name: str
    """A local folder, or a name on the Hugging Face Hub, optionally as `name@revision`."""
    device: str = "auto"
    side: int | None = None
    """The size that images are brought to. Left out: the size that the encoder asks for."""
    rows_per_piece = 128

    def __call__(self, images: pa.Array) -> Floats:
        """From the bytes of image files, float32 [image, feature]."""
        from labelstore.models.pretrained import encode_images

        return encode_images(images.to_pylist(), self.name, self.device, self.side)


@dataclass(frozen=True)
class TextEncoder:
    name: str
    device: str = "auto"
    rows_per_piece = 4096

    def __call__(self, texts: pa.Array) -> Floats:
        """float32 [text, feature]: the mean over each text's first 512 tokens."""
        from labelstore.models.pretrained import encode_texts

        return encode_texts(texts.to_pylist(), self.name, self.device)


Encoder = ImageEncoder | TextEncoder


def find_place_for_downloads(folder: Path) -> None:
    """Downloads go to `folder` if there is no cache and no writable home, as in a container."""
    home = os.path.expanduser("~")  # noqa: PTH111 (pathlib raises for a user with no home)
    is_named = os.environ.keys() & {"HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME"}
    has_cache = os.access(Path(home, ".cache", "huggingface"), os.R_OK)
    if not (is_named or has_cache or os.access(home, os.W_OK)):
        os.environ["HF_HOME"] = str(folder)
