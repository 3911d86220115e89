"""Embeddings, cached by content and encoder, so that a run encodes only what is new."""

from __future__ import annotations

import hashlib
import operator
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from labelstore import files
from labelstore.models.base import Rows, Weights
from labelstore.models.encoders import Encoder, TextEncoder, find_place_for_downloads
from labelstore.models.executor import Executor
from labelstore.models.tensor_files import load_or_drop, save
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
    found, is_found = np.empty((0, 0), np.float16), np.zeros(len(distinct), bool)

    def fill(at: Rows, vectors: NDArray[np.float16]) -> None:
        nonlocal found
        if not found.size:
            found = np.empty((len(distinct), vectors.shape[1]), np.float16)
        found[at], is_found[at] = vectors, True

    for at, cached in _cached(distinct, folder):
        fill(at, cached)
    missing = np.sort(first[~is_found])
    if len(missing):
        log.info("Encoding %s new items with %s.", f"{len(missing):,}", encoder.name)
        find_place_for_downloads(cache.with_name("downloads"))
        load = np.maximum(sizes[missing] / BYTES_PER_PIECE, 1 / encoder.rows_per_piece).cumsum()
        pieces = np.split(missing, np.flatnonzero(np.diff(np.ceil(load))) + 1)
        with bar("Encoding", len(missing)) as advance:
            for start in range(0, len(pieces), PIECES_AT_ONCE):
                wave, new = pieces[start : start + PIECES_AT_ONCE], []
                contents = [read(rows) for rows in wave]
                for vectors in executor.map(operator.call, encoder, contents, gpu=True):
                    new.append(vectors.clip(-65504, 65504).astype(np.float16))
                    advance(len(vectors))
                rows, encoded = np.concatenate(wave), np.concatenate(new)
                fill(position[rows], encoded)
                _add(folder, hashes[rows], encoded)
    return found[position].astype(np.float32)


def keep_only(file: Path, wanted: Hashes) -> None:
    """Take all but the sorted hashes `wanted` out of a file of the cache."""
    if arrays := load_or_drop(file, ["hashes", "vectors"]):
        _, kept = _matches(wanted, arrays)
        if not len(kept):
            files.remove(file)
        elif len(kept) < len(arrays["hashes"]):
            save(file, {name: array[kept] for name, array in arrays.items()})


def _add(folder: Path, keys: Hashes, vectors: NDArray[np.float16]) -> None:
    file = folder / f"{hashlib.sha256(keys.tobytes()).hexdigest()[:32]}.safetensors"
    with suppress(FileNotFoundError):  # deleting a task removes the cache's drafts
        save(file, {"hashes": keys[:, None].view(np.uint8), "vectors": vectors})


def _cached(distinct: Hashes, folder: Path) -> Iterator[tuple[Rows, NDArray[np.float16]]]:
    """From each whole file that has some: their places in `distinct`, and their vectors."""
    for file in sorted(folder.glob("*.safetensors")):
        keys = load_or_drop(file, ["hashes"], only_those=True)
        has_some = keys and len(_matches(distinct, keys)[0])
        if has_some and (arrays := load_or_drop(file, ["hashes", "vectors"])):
            at, rows = _matches(distinct, arrays)
            yield at, arrays["vectors"][rows]


def _matches(wanted: Hashes, arrays: Weights) -> tuple[Rows, Rows]:
    """Of the hashes in both: their places in the sorted `wanted`, and their rows in the file."""
    keys = arrays["hashes"].view(f"S{arrays['hashes'].shape[1]}")[:, 0]
    at = np.searchsorted(wanted, keys)
    rows = np.flatnonzero(at < len(wanted))
    rows = rows[wanted[at[rows]] == keys[rows]]
    return at[rows], rows


def _identity(encoder: Encoder) -> str:
    """What the vectors depend on. A local model counts as another once its files change."""
    model = Path(encoder.name)
    parts = sorted(file for file in model.glob("*") if file.is_file())
    stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in parts]
    return hashlib.sha256(repr((replace(encoder, device=""), stamps)).encode()).hexdigest()[:16]
