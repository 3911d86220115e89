"""safetensors files that are written whole or not at all, and carry a checksum."""

import zlib
from pathlib import Path

import numpy as np
import safetensors.numpy

from labelstore import files
from labelstore.errors import DamageError
from labelstore.models.base import Weights
from labelstore.progress import log


def save(path: Path, arrays: Weights) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    with files.replacing(path) as draft:
        draft.write_bytes(safetensors.numpy.save(contiguous, _checksum(contiguous)))


def load(path: Path, only: list[str] | None = None) -> Weights:
    """Raises DamageError.

    For `only` some arrays, or a file of format 0001, just the layout and size are checked.
    """
    try:
        # safetensors would report a file that may not be read as missing.
        with path.open("rb"), safetensors.safe_open(path, "numpy") as file:
            names = file.keys() if only is None else only
            arrays, recorded = {name: file.get_tensor(name) for name in names}, file.metadata()
    except (safetensors.SafetensorError, TypeError, ValueError) as error:
        raise DamageError(f"{path} is damaged.") from error
    if only is None and recorded and recorded != _checksum(arrays):
        raise DamageError(f"{path} is damaged.")
    return arrays


def load_or_drop(path: Path, needed: list[str], *, only_those: bool = False) -> Weights | None:
    """For data that can be recomputed. None if the file is missing. A damaged one is deleted."""
    try:
        arrays = load(path, needed if only_those else None)
        if arrays.keys() >= set(needed):
            return arrays
    except FileNotFoundError:
        return None
    except DamageError:
        pass
    log.warning("%s was damaged. What it held will be computed again.", path)
    files.remove(path)
    return None


def _checksum(arrays: Weights) -> dict[str, str]:
    checksum = 0
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name} {array.dtype.str} {array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.reshape(-1).view(np.uint8).data, checksum)
    return {"crc32": f"{checksum:08x}"}
