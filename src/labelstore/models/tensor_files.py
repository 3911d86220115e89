"""Writing safetensors files whole or not at all."""

import uuid
from pathlib import Path

import numpy as np
import safetensors.numpy

from labelstore.files import flush
from labelstore.models.base import Weights


def save(path: Path, arrays: Weights) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{uuid.uuid4().hex}.partial")
    try:
        contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
        partial.write_bytes(safetensors.numpy.save(contiguous))
        flush(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
