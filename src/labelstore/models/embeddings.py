"""Embeddings, cached by content and encoder, so that a run encodes only what is new."""

from __future__ import annotations

import hashlib
import operator
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import safetensors.numpy
from numpy.typing import NDArray

from labelstore.models.base import Rows
from labelstore.models.encoders import Encoder, TextEncoder, find_place_for_downloads
from labelstore.models.executor import Executor
from labelstore.models.tensor_files import save
from labelstore.progress import bar, log
from labelstore.records import Floats

Hashes = NDArray[np.bytes_]

BYTES_PER_PIECE = 32 * 2**20
PIECES_AT_ONCE = 16
"""Only this much content is in memory, and an interruption loses at most this much work."""


def embed(
    encoder: Encoder,
    hashes: Hashes,
    sizes: NDArray[np.integer],
    read: Callable[[Rows], pa.Array],
    cache: Path,
    executor: Executor,
) -> Floats:
    """float32 [row, feature] for the contents with these hashes and sizes in bytes.

    `read` gives the content of some rows, and is called only for what `cache` lacks. Vectors always
    pass through the cache's float16, so the first run and later ones agree exactly.
    """
    folder = cache / _identity(encoder)
    if isinstance(encoder, TextEncoder):
        # What release 0.1.0 left under the plain name may come from an empty tokenizer.
        shutil.rmtree(folder, ignore_errors=True)
        folder = folder.with_suffix(".texts")
    distinct, first, position = np.unique(hashes, return_index=True, return_inverse=True)
    cached = [_hashes_in(file) for file in folder.glob("*.safetensors")]
    missing = np.sort(first[~np.isin(distinct, np.concatenate([distinct[:0], *cached]))])
    if len(missing):
        log.info("Encoding %s new items with %s.", f"{len(missing):,}", encoder.name)
        find_place_for_downloads(cache.with_name("downloads"))
        load = np.maximum(sizes[missing] / BYTES_PER_PIECE, 1 / encoder.rows_per_piece).cumsum()
        pieces = np.split(missing, np.flatnonzero(np.diff(np.ceil(load))) + 1)
        with bar("Encoding", len(missing)) as advance:
            for start in range(0, len(pieces), PIECES_AT_ONCE):
                wave, found = pieces[start : start + PIECES_AT_ONCE], []
                contents = [read(rows) for rows in wave]
                for vectors in executor.map(operator.call, encoder, contents, gpu=True):
                    found.append(vectors.clip(-65504, 65504).astype(np.float16))
                    advance(len(vectors))
                keys = hashes[np.concatenate(wave)]
                save(
                    folder / f"{hashlib.sha256(keys.tobytes()).hexdigest()[:32]}.safetensors",
                    {"hashes": keys[:, None].view(np.uint8), "vectors": np.concatenate(found)},
                )
    return _look_up(distinct, folder)[position].astype(np.float32)


def _look_up(distinct: Hashes, folder: Path) -> NDArray[np.float16]:
    found = np.empty((0, 0), np.float16)
    for file in sorted(folder.glob("*.safetensors")):
        keys = _hashes_in(file)
        at = np.searchsorted(distinct, keys)
        wanted = np.flatnonzero(at < len(distinct))
        wanted = wanted[distinct[at[wanted]] == keys[wanted]]
        if len(wanted):
            vectors = safetensors.numpy.load_file(file)["vectors"]
            if not found.size:
                found = np.empty((len(distinct), vectors.shape[1]), np.float16)
            found[at[wanted]] = vectors[wanted]
    return found


def _hashes_in(file: Path) -> Hashes:
    with safetensors.safe_open(file, "numpy") as tensors:
        keys = tensors.get_tensor("hashes")
    return np.asarray(keys.view(f"S{keys.shape[1]}")[:, 0])


def _identity(encoder: Encoder) -> str:
    """What the vectors depend on. A local model counts as another once its files change."""
    model = Path(encoder.name)
    files = sorted(file for file in model.glob("*") if file.is_file())
    stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(repr((replace(encoder, device=""), stamps)).encode()).hexdigest()[:16]
