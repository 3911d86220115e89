"""Reading a task's content: for models, for exports, and one item at a time."""

from __future__ import annotations

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from labelstore.arrays import to_arrow, to_numpy, whole
from labelstore.db import classes, content, names
from labelstore.db.content import FEATURES, IMAGE, PREDICTIONS, REFERENCE, TEXT
from labelstore.db.packs import Packs, hash_of
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.engine.workspace import Workspace
from labelstore.errors import InputError
from labelstore.progress import log
from labelstore.records import Codes, Floats

if TYPE_CHECKING:
    from labelstore.models.base import Rows

FORMS = {"features": FEATURES, "images": IMAGE, "texts": TEXT}
"""The forms of content that models can read, in order of preference, and the slot of each."""
EMBEDDINGS = "embeddings"
"""The cache, in the hidden folder."""
PACKS_LOCK = "packs"
"""Held from the writing of a pack until its commit, and to delete packs. Readers need none."""


@dataclass(frozen=True)
class ItemContent:
    text: str | None
    image: bytes | None
    """The file as it was attached."""
    image_reference: str | None
    """A path or link that a platform or a table gave. Nobody has checked or opened it."""


def packs_of(workspace: Workspace) -> Packs:
    """The result opens sessions of its own, so do not use it inside one."""

    def locate(hashes: pa.Array) -> pa.Table:
        with workspace.db.read() as session:
            return content.blobs_with(session, hashes)

    return Packs(workspace.hidden / "content", locate)


def text_hashes(texts: pa.Array) -> NDArray[np.bytes_]:
    """The keys of texts in the cache of embeddings."""
    return np.array([hash_of(text.encode()) for text in texts.to_pylist()], "S32")


def form_of(task: Task, counts: dict[str, int]) -> str | None:
    """The preferred form among those with at least half as many items as the commonest."""
    having = {form: counts[slot] for form, slot in FORMS.items() if slot in counts}
    if task.settings.content != "auto":
        return task.settings.content if task.settings.content in having else None
    return next((form for form in having if 2 * having[form] >= max(having.values())), None)


def fingerprint(session: Session, task: Task) -> dict[str, Any]:
    """Facts that change whenever the content that models read may have changed."""
    form = form_of(task, content.counts(session, task))
    settings = {"images": {"image_encoder", "image_side"}, "texts": {"text_encoder"}}
    encoding = task.settings.model_dump(include=settings.get(form or "", set()))
    return {"content": content.revision(session, task), "form": form} | encoding


def of_item(workspace: Workspace, task: Task, item: str) -> ItemContent:
    with workspace.db.read() as session:
        ids = [names.item_id(session, task, item)]
        text, image, link = (content.read(session, task, s, ids) for s in (TEXT, IMAGE, REFERENCE))
    columns = (text["text"], packs_of(workspace).read(image), link["text"])
    return ItemContent(*(next(iter(column.to_pylist()), None) for column in columns))


def embed_texts(workspace: Workspace, task: Task, device: str, texts: pa.Array) -> Floats:
    """Any texts' embeddings under the task's text encoder, through the cache."""
    from labelstore.models.embeddings import embed
    from labelstore.models.encoders import TextEncoder

    return embed(
        TextEncoder(task.settings.text_encoder, device),
        text_hashes(texts),
        to_numpy(pc.binary_length(texts)),
        lambda rows: texts.take(to_arrow(rows)),
        workspace.hidden / EMBEDDINGS,
        workspace.executor,
    )


class TaskContent:
    """Each reader gives item ids in rising order, and their content.

    It opens short sessions of its own, so do not use it inside one.
    """

    def __init__(self, workspace: Workspace, task: Task, device: str = "auto") -> None:
        self._workspace, self._task, self._device = workspace, task, device
        self._packs = packs_of(workspace)
        self._slots: dict[str, tuple[Codes, pa.Table, list[str]]] = {}

    @cached_property
    def counts(self) -> dict[str, int]:
        """How many items have something in each slot."""
        with self._workspace.db.read() as session:
            return content.counts(session, self._task)

    @property
    def form(self) -> str | None:
        """features, images or texts."""
        return form_of(self._task, self.counts)

    @property
    def feature_names(self) -> list[str]:
        return self._slot(FEATURES)[2]

    def embeddings(self) -> tuple[Codes, Floats]:
        """float32 [item, feature] for `form`: attached features, or an encoder's output."""
        from labelstore.models.embeddings import embed
        from labelstore.models.encoders import ImageEncoder

        ids, rows, columns = self._slot(FORMS[self.form or "features"])
        if self.form == "texts":
            return ids, embed_texts(self._workspace, self._task, self._device, whole(rows["text"]))
        if self.form != "images":
            return ids, _without_gaps(self._packs.matrix(rows, len(columns)))
        settings = self._task.settings
        return ids, embed(
            ImageEncoder(settings.image_encoder, self._device, settings.image_side),
            np.array(rows["hash"].to_pylist(), "S32"),
            to_numpy(rows["size"]),
            partial(self._bytes, rows),
            self._workspace.hidden / EMBEDDINGS,
            self._workspace.executor,
        )

    def pixels(self, side: int) -> tuple[Codes, NDArray[np.uint8]]:
        """[item, 3, side, side]"""
        from labelstore.models.images import square

        ids, rows, _ = self._slot(IMAGE)
        if not len(ids):
            raise InputError("This model reads images, and the task has none. Attach some.")
        pixels = np.empty((len(ids), 3, side, side), np.uint8)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for some in _by_size(to_numpy(rows["size"])):
                files = self._bytes(rows, some).to_pylist()
                pixels[some] = list(pool.map(partial(square, size=side), files))
        return ids, pixels

    def image_bytes(self) -> tuple[Codes, pa.Array]:
        ids, rows, _ = self._slot(IMAGE)
        return ids, self._packs.read(rows)

    def outside(self) -> dict[str, tuple[Codes, list[str], Floats]]:
        """Attached predictions by model: item ids, classes as now named, and [item, class]."""
        with self._workspace.db.read() as session:
            current = classes.read(session, self._task).current_names()
        models = {}
        for slot in [slot for slot in self.counts if slot.startswith(PREDICTIONS)]:
            ids, rows, columns = self._slot(slot)
            stored = self._packs.matrix(rows, len(columns))
            pooled: dict[str, Floats] = {}
            for name, column in zip(columns, stored.T, strict=True):
                if name in current:  # classes that have since been merged add up
                    pooled[current[name]] = np.minimum(pooled.get(current[name], 0) + column, 1)
            matrix = np.array([*pooled.values()], np.float32).reshape(len(pooled), len(ids)).T
            models[slot.removeprefix(PREDICTIONS)] = (ids, [*pooled], matrix)
        return models

    def columns(self, item_ids: Codes) -> dict[str, pa.Array]:
        """A column for each sort of content that the task has, NULL where an item lacks it.

        They are `image` (a file's bytes), `image_reference`, `text`, and `features` (a list of
        float32 in the order of `feature_names`). `image_sizes` tells how many items fit in memory.
        """
        headers = {IMAGE: "image", REFERENCE: "image_reference", TEXT: "text", FEATURES: "features"}
        columns = {}
        for slot in [slot for slot in headers if slot in self.counts]:
            ids, rows, numbers = self._slot(slot)
            at, has = _positions(ids, item_ids)
            rows = rows.take(to_arrow(at[has]))
            values = self._packs.read(rows) if slot == IMAGE else whole(rows["text"])
            if slot == FEATURES:
                flat = to_arrow(self._packs.matrix(rows, len(numbers)).ravel())
                values = pa.FixedSizeListArray.from_arrays(flat, len(numbers))
                values = values.cast(pa.list_(pa.float32()))
            columns[headers[slot]] = values.take(to_arrow(has.cumsum() - 1, ~has))
        return columns

    def image_sizes(self, item_ids: Codes) -> NDArray[np.int64]:
        """In bytes; 0 for an item without an image."""
        ids, rows, _ = self._slot(IMAGE)
        at, has = _positions(ids, item_ids)
        return np.where(has, np.append(to_numpy(rows["size"]), 0)[at], 0)

    def _slot(self, slot: str) -> tuple[Codes, pa.Table, list[str]]:
        if slot not in self._slots:
            with self._workspace.db.read() as session:
                rows = content.read(session, self._task, slot).combine_chunks()
                columns = content.columns(session, self._task, slot)
            self._slots[slot] = (to_numpy(rows["item_id"]), rows, columns)
        return self._slots[slot]

    def _bytes(self, blobs: pa.Table, rows: Rows) -> pa.Array:
        return self._packs.read(blobs.take(to_arrow(rows)))


def _positions(ids: Codes, wanted: Codes) -> tuple[Rows, NDArray[np.bool_]]:
    """Where each wanted id is among the sorted `ids`, and whether it is there at all."""
    at = np.searchsorted(ids, wanted)
    found = at < len(ids)
    found[found] = ids[at[found]] == np.asarray(wanted)[found]
    return at, found


def _by_size(sizes: NDArray[np.int64]) -> Iterator[Rows]:
    """Rows in runs of about 64 MB, or of 4,096."""
    load = np.maximum(sizes, 2**14).cumsum() // 2**26
    return iter(np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(load)) + 1))


def _without_gaps(features: Floats) -> Floats:
    gaps = np.isnan(features)
    for column in np.flatnonzero(gaps.any(0)):
        known = features[~gaps[:, column], column]
        features[gaps[:, column], column] = np.median(known) if len(known) else 0
    if n_gaps := gaps.sum():
        log.info("Read %s missing feature values as their columns' medians.", f"{n_gaps:,}")
    return features
