"""Reads a whole source. Images and numbers go into a pack, and items refer to them by hash."""

import os
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from labelstore.arrays import table, to_arrow, to_numpy, to_strings
from labelstore.db.packs import hash_of
from labelstore.importers.names import shown
from labelstore.kernels.coding import Coded
from labelstore.models import images
from labelstore.progress import bar
from labelstore.records import Floats
from labelstore.steps.attach.packing import Packer
from labelstore.steps.attach.source import ContentBatch, Source

MAX_IMAGE_BYTES = 256 * 2**20
THREADS = min(os.cpu_count() or 1, 8)


def gather(source: Source, pack: Packer) -> dict[str, pa.Table]:
    """For each form that some item has: distinct items, with a text or a blob's hash as `value`."""
    found = defaultdict(list)
    for batch in source.batches():
        if isinstance(batch.values, list):
            values = to_strings([*_pack_images(batch, source, pack)])
        elif isinstance(batch.values, np.ndarray):
            values = to_strings(_pack_numbers(batch.values, pack))
        else:
            values = batch.values.cast(pa.large_string())
        rows = table(item=batch.item, row=batch.row, value=values).drop_null()
        if len(rows):
            found[batch.form].append(rows)
    return {form: _distinct(pa.concat_tables(rows), form, source) for form, rows in found.items()}


def _pack_numbers(matrix: Floats, pack: Packer) -> list[str]:
    rows = np.ascontiguousarray(matrix, "<f4").view(np.uint8)
    hashes = [hash_of(row.data) for row in rows]
    pack.add(hashes, rows)
    return hashes


def _pack_images(batch: ContentBatch, source: Source, pack: Packer) -> Iterator[str | None]:
    """Each image's hash, or None for one that is set aside."""
    step = 16 * THREADS
    with ThreadPoolExecutor(THREADS) as pool, bar("Reading images", len(batch.row)) as advance:
        for start in range(0, len(batch.row), step):
            results = pool.map(partial(_checked, pack=pack), batch.values[start : start + step])
            usable = {}
            for at, result in enumerate(results, start):
                if isinstance(result, str):
                    item = shown(batch.item[at].as_py())
                    source.set_aside.append(
                        f"{source.locate(batch.row[at])}: item {item}: {result}."
                    )
                    yield None
                else:
                    usable[result[0]] = result[1]
                    yield result[0]
                advance(1)
            pack.add([*usable], [*usable.values()])


def _checked(file: bytes | Path, pack: Packer) -> tuple[str, bytes] | str:
    """An image's hash and bytes, or what is wrong with it. A bad image must not fail a run."""
    try:
        if isinstance(file, Path) and not file.is_file():
            return f"there is no file {shown(str(file))}"
        if (file.stat().st_size if isinstance(file, Path) else len(file)) > MAX_IMAGE_BYTES:
            return f"more than {MAX_IMAGE_BYTES >> 20} MB"
        data = file.read_bytes() if isinstance(file, Path) else file
        if not pack.has_seen(hash := hash_of(data)):
            images.decode(data, "RGB", (1, 1))
    except OSError as error:
        return f"its file cannot be read ({error.strerror})"
    except images.UnreadableImageError as error:
        return str(error)
    return hash, data


def _distinct(rows: pa.Table, form: str, source: Source) -> pa.Table:
    """An item may recur, as it does in a table of votes, but only with the same content."""
    items = Coded.of(rows["item"])
    if len(items.texts) == len(rows):
        return rows
    values, row = Coded.of(rows["value"]).codes, to_numpy(rows["row"])
    first = np.unique(items.codes, return_index=True)[1]
    for at in np.flatnonzero(values != values[first[items.codes]]).tolist():
        source.reject(
            int(row[at]),
            f"item {shown(rows['item'][at].as_py())} differs in its {form.partition(':')[0]} from "
            f"{source.locate(row[first[items.codes[at]]])}. Keep one of the two.",
        )
    return rows.take(to_arrow(first))
