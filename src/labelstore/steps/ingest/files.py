"""One source read whole: its votes, its gold and its items' content."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelstore import importers
from labelstore.arrays import table, to_arrow, to_numpy, whole
from labelstore.errors import InputError
from labelstore.importers import Memory, Reading, ReadOptions
from labelstore.importers.batches import concatenated
from labelstore.kernels.coding import Coded, tidied
from labelstore.progress import bar

_CONTENT = ("text", "image")


@dataclass(frozen=True)
class File:
    name: str
    options: ReadOptions
    reading: Reading
    content: dict[str, pa.Table]
    """For "text" and "image", if the file has them: an `item` and its `value`. Items may recur."""


def read(
    source: Any, options: ReadOptions, memory: Memory, given_by: str | None
) -> tuple[File, pa.Table, pa.Table]:
    """The file, its votes and its gold. `given_by` is the option `--source`."""
    name = source.name.encode(errors="replace").decode() if isinstance(source, Path) else "a table"
    batches: list[pa.Table] = []
    pieces: dict[str, list[pa.Table]] = {}
    with bar(f"Reading {name}"):
        reading = importers.read(source, options, memory)
        for batch in reading.batches:
            present = [column for column in _CONTENT if column in batch.column_names]
            for column in present:
                pieces.setdefault(column, []).append(_once_per_item(batch, column))
            batches.append(batch.drop_columns(present))
    if not batches:
        cause = f" The first bad row: {reading.set_aside[0]}" if reading.set_aside else ""
        raise InputError(f"{name} has no rows to import. Check that it is the right file.{cause}")
    rows = concatenated(batches)
    if options.format == "gold":
        return File(name, options, reading, {}), rows[:0], rows

    if given_by and "source" in reading.mapping:
        _require_agreement(reading, rows, given_by)
    gold = rows[:0]
    if "gold" in rows.column_names:
        gold = table(row=rows["row"], item=rows["item"], label=rows["gold"])
        gold = gold.filter(rows["gold"].is_valid())
    for flag, everywhere in (("machine", given_by == "machine"), ("uncertain", False)):
        marked = np.full(len(rows), everywhere)
        if flag in rows.column_names:
            marked, rows = marked | to_numpy(rows[flag]), rows.drop_columns(flag)
        rows = rows.append_column(flag, to_arrow(marked))
    content = {column: pa.concat_tables(tables) for column, tables in pieces.items()}
    return File(name, options, reading, content), rows, gold


def _require_agreement(reading: Reading, rows: pa.Table, given_by: str) -> None:
    says_otherwise = to_numpy(rows["machine"]) != (given_by == "machine")
    contradicts = says_otherwise & to_numpy(rows["machine"].is_valid())
    if contradicts.any():
        raise InputError(
            f"{reading.locate(rows['row'][int(contradicts.argmax())].as_py())}: the column "
            f"{reading.mapping['source']!r} contradicts --source {given_by}. Nothing was imported. "
            "Leave out --source, or rename the column if it does not say who answered."
        )


def _once_per_item(batch: pa.Table, column: str) -> pa.Table:
    """Each item's first content, so that a long text is not held once for every vote."""
    filled = np.flatnonzero(to_numpy(pc.binary_length(batch[column])))
    _, first = np.unique(Coded.of(batch["item"]).codes[filled], return_index=True)
    rows = batch.select(["item", column]).take(to_arrow(filled[first]))
    return table(item=tidied(whole(rows["item"])), value=rows[column])
