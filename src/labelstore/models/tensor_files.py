"""Writing safetensors files whole or not at all."""

import os
import uuid
from pathlib import Path

import numpy as np
import safetensors.numpy

from labelstore.models.base import Weights


def save(path: Path, arrays: Weights) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(
                safetensors.numpy.save({k: np.asarray(v, order="C") for k, v in arrays.items()})
            )
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
