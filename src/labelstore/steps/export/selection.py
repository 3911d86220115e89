"""Choosing what to export: reading it in one transaction, filtering it and putting it in order."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelstore.arrays import look_up, table, to_arrow, to_numpy, to_strings, whole
from labelstore.class_list import ClassList
from labelstore.db import classes, events, export, splits, tasks
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.exporters.dataset import ContentColumns, Dataset, PerItem
from labelstore.exporters.formats import Need
from labelstore.kernels.coding import Coded, row_keys, sorted_rows
from labelstore.kernels.grouping import offsets_of
from labelstore.records import NONE, SPLITS, Codes, Mask

WHERE = "not matching --where"
_QUALITY = ("confidence", "n_votes", "agreement", "entropy", "is_tie")


class _ExportTables(TypedDict, total=False):
    """`Selection` removes each table as it uses it, so a large task is not in memory twice."""

    items: pa.Table
    values: pa.Table
    nda: pa.Table
    examples: pa.Table
    votes: pa.Table
    annotators: pa.Table
    probabilities: pa.Table
    matching: pa.Table


@dataclass(frozen=True)
class Snapshot:
    revision: int
    scheme: str | None
    class_list: ClassList
    groups: splits.Groups
    tables: _ExportTables


@dataclass(frozen=True)
class LeftOut:
    """A row for each item that is not exported."""

    split: Codes
    label: Codes
    reason: Coded


def read(
    session: Session, task: Task, uses: Collection[Need], matching: pa.Table | None = None
) -> Snapshot:
    """Call it in a session that is rolled back, since it makes the views follow `task.settings`.

    If `matching` is given, the items that it does not name will be left out.
    """
    tasks.apply_settings(session, task)
    tables = _ExportTables(
        items=export.items(session, task),
        values=export.values(session, task),
        nda=export.nda(session, task),
    )
    if task.settings.labels != "consensus":
        tables["examples"] = export.examples(session, task)
    if "votes" in uses:
        tables["votes"] = export.votes(session, task)
        tables["annotators"] = export.annotators(session, task)
    if "predictions" in uses:
        tables["probabilities"] = export.probabilities(session, task)
    if matching is not None:
        tables["matching"] = matching
    scheme = splits.current(session, task)
    return Snapshot(
        events.latest(session, task),
        scheme.name if scheme else None,
        classes.read(session, task),
        splits.groups(session, task),
        tables,
    )


class Selection:
    """Every item of a snapshot. An item that is left out has a reason."""

    def __init__(self, task: Task, snapshot: Snapshot) -> None:
        self._task, tables = task, snapshot.tables
        texts, self._code_of_value = _in_order(tables.pop("values"), "value_id", "label")
        self.labels = task.kind.exports.label_table(task.kind, snapshot.class_list, texts)

        stored = tables.pop("items")
        columns = dict(zip(stored.column_names, stored.columns, strict=True))
        del stored
        self._reason = Coded.of(columns.pop("excluded_reason"))
        self._order = np.argsort(to_numpy(columns.pop("name_key"))).astype(np.int32)
        self._split = to_numpy(columns.pop("split")).astype(np.int32)
        self.item_ids: Codes = to_numpy(columns.pop("item_id"))
        self._n_ids = int(self.item_ids.max(initial=0)) + 1
        sources = whole(columns.pop("label_source")), to_strings(export.SOURCES)
        self.items = table(
            item_id=self.item_ids,
            item=whole(columns.pop("item").cast(pa.large_string())),
            label=self._codes(columns.pop("value_id")),
            label_source=pa.DictionaryArray.from_arrays(*sources),
            **{name: whole(columns.pop(name)) for name in _QUALITY},
            **self._groups(snapshot.groups),
        )
        self.nda = self._nda(tables.pop("nda"))
        self.examples = self._weighted(tables.pop("examples", None), "weight")
        self.probabilities = self._weighted(tables.pop("probabilities", None), "probability")
        self.votes, self.annotators = None, None
        if "votes" in tables:
            self.annotators, code_of_id = _in_order(
                tables.pop("annotators"), "annotator_id", "name"
            )
            self.votes = self._votes(tables.pop("votes"), code_of_id)
        if "matching" in tables:
            names = whole(tables.pop("matching")[0]).cast(pa.large_string())
            self.keep_only(to_numpy(pc.is_in(self.items["item"], names)), WHERE)

    def keep_only(self, kept: Mask, reason: str) -> None:
        """Leave out the other items too. Each is counted under the first reason that it meets."""
        codes, texts = self._reason.codes, self._reason.texts
        codes = np.where((codes == NONE) & ~kept, np.int32(len(texts)), codes)
        self._reason = Coded(codes, pa.concat_arrays([texts, to_strings([reason])]))

    def left_out(self) -> LeftOut:
        rows = np.flatnonzero(self._reason.codes != NONE)
        label = to_numpy(self.items["label"])[rows]
        return LeftOut(self._split[rows], label, self._reason.take(rows))

    def dataset(self, content: ContentColumns | None, advance: Callable[[int], None]) -> Dataset:
        kept = self._order[self._reason.codes[self._order] == NONE]
        split = self._split[kept]
        return Dataset(
            self._task.name,
            self.labels,
            self.items,
            {name: kept[split == code] for code, name in enumerate(SPLITS)},
            self.nda,
            self.examples,
            content,
            self.votes,
            self.annotators,
            self.probabilities,
            advance,
        )

    def _codes(self, value_ids: pa.ChunkedArray) -> Codes:
        return look_up(to_numpy(value_ids, NONE), self._code_of_value)

    def _groups(self, groups: splits.Groups) -> dict[str, pa.Array]:
        if groups.names.null_count == len(groups.names):
            return {}
        row = np.full(max(self._n_ids, groups.item_ids.max() + 1), NONE, np.int32)
        row[groups.item_ids] = np.arange(len(groups.item_ids))
        row = row[self.item_ids]
        return {"group": groups.names.cast(pa.large_string()).take(to_arrow(row, row == NONE))}

    def _nda(self, rows: pa.Table) -> PerItem:
        """An item's labels are ordered from the most votes to the fewest."""
        votes = to_numpy(rows["votes"])
        most = votes.max(initial=0)
        columns = to_numpy(rows["item_id"]), most - votes, self._codes(rows["value_id"])
        del rows, votes
        item_ids, fewer, label = sorted_rows(*columns)
        return self._per_item(item_ids, label, most - fewer)

    def _weighted(self, rows: pa.Table | None, column: str) -> PerItem | None:
        if rows is None:
            return None
        item_ids, number = to_numpy(rows["item_id"]), to_numpy(rows[column])
        label = self._codes(rows["value_id"])
        order = np.lexsort((number, row_keys(item_ids, label)))
        return self._per_item(item_ids[order], label[order], number[order])

    def _votes(self, rows: pa.Table, code_of_annotator: Codes) -> PerItem:
        item_ids, annotator, label = sorted_rows(
            to_numpy(rows["item_id"]),
            look_up(to_numpy(rows["annotator_id"], NONE), code_of_annotator),
            self._codes(rows["value_id"]),
        )
        return self._per_item(item_ids, label, annotator)

    def _per_item(self, item_ids: Codes, label: Codes, number: np.ndarray) -> PerItem:
        n_ids = max(self._n_ids, int(item_ids.max(initial=0)) + 1)
        return PerItem(offsets_of(item_ids, n_ids), label, number)


def _in_order(rows: pa.Table, id_column: str, text_column: str) -> tuple[pa.Array, Codes]:
    """The distinct texts in sorted order, and each id's index among them.

    Codes that follow from the text give the same files whatever the order of the imports.
    """
    ids, coded = to_numpy(rows[id_column]), Coded.of(rows[text_column])
    order = pc.sort_indices(coded.texts)
    code_of_id = np.full(ids.max(initial=0) + 1, NONE, np.int32)
    code_of_id[ids] = look_up(coded.codes, np.argsort(to_numpy(order)).astype(np.int32))
    return coded.texts.take(order), code_of_id
