"""Consensus on a frame of votes, by the steps that a store runs, with no folder and no file."""

from __future__ import annotations

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from itertools import chain
from typing import Any, Unpack

import numpy as np
import pandas as pd
import pyarrow as pa

from labelstore import keywords
from labelstore.db import listings
from labelstore.engine import in_memory, running
from labelstore.engine.workspace import Workspace
from labelstore.errors import InputError
from labelstore.frames.originals import Originals, as_texts
from labelstore.importers import read_table
from labelstore.importers.cells import from_values
from labelstore.importers.layout import ROW_NUMBER
from labelstore.importers.names import best_named
from labelstore.importers.tables.typed import from_frame, with_index_as_columns
from labelstore.keywords import FrameKeywords
from labelstore.protocols.kind import AnswerForm, Kind
from labelstore.settings import Settings, TaskSettings
from labelstore.steps import aggregate as step
from labelstore.steps import ingest

_COLUMN_OPTIONS = ("item", "annotator", "label", "time")
_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


@dataclass(frozen=True, repr=False, eq=False)
class Aggregation:
    """What the votes say. Items, annotators and classes have the types that the frame gave them."""

    items: pd.DataFrame
    """By item, in the frame's order: `label`, `confidence`, `agreement`, `entropy` and more."""
    annotators: pd.DataFrame
    """By annotator, the likeliest spammers first: the columns of `annotator_quality`."""
    quality: dict[str, Any]
    """The columns of `task_quality`, such as `alpha`."""
    notes: list[str]
    """How the frame was read, and what the method found."""
    _nda: pa.Table = field(kw_only=True)
    _originals: tuple[Originals, Originals] = field(kw_only=True)

    @cached_property
    def nda(self) -> pd.DataFrame:
        """`item`, `label`, `votes` and `share`: a row for each label that an item was given."""
        items, labels = self._originals
        order = np.lexsort((labels.places(self._nda["label"]), items.places(self._nda["item"])))
        rows = self._nda.take(order)
        frame = rows.select(["votes", "share"]).to_pandas()
        frame.insert(0, "label", labels.of(rows["label"]))
        frame.insert(0, "item", items.of(rows["item"]))
        return frame

    def __repr__(self) -> str:
        return "\n".join([*self.notes, repr(self.items)])

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        return notes + str(self.items.to_html(max_rows=10, float_format="{:.3f}".format))


@keywords.checked
def aggregate(
    frame: pd.DataFrame | pa.Table,
    *,
    kind: str | None = None,
    method: str = "auto",
    gold: pd.Series | Mapping[Any, Any] | pd.DataFrame | str | None = None,
    **options: Unpack[FrameKeywords],
) -> Aggregation:
    """Each item's label from a frame of votes, as a store would give it.

    The frame is read as by `import_`, so crowd-kit's `task`, `worker` and `label` or `text` will
    do. In a frame with a column for each annotator and none for the item, the index names the
    items. `gold` is a Series or a mapping from items to known labels, a frame with those two
    columns, or the name of a column. No column is taken for gold unless it is named.

    In the result, `items` has `label`, `label_source`, `confidence`, `n_votes`, `agreement`,
    `entropy` and `is_tie`, in the frame's order. `annotators` (the likeliest spammers first),
    `nda` and `quality` have the columns of the views `annotator_quality`, `nda` and `task_quality`.
    """
    if isinstance(frame, pa.Table):
        frame = frame.to_pandas(integer_object_nulls=True)
    if not isinstance(frame, pd.DataFrame) or frame.empty:
        raise InputError("`aggregate` takes a pandas frame or an Arrow table that has some votes.")
    flat = with_index_as_columns(frame)
    table = from_frame(flat)
    settings = Settings(tasks={ingest.FIRST_TASK: TaskSettings().changed(method=method)})
    with in_memory.workspace(settings) as workspace, ThreadPoolExecutor(1) as beside:
        (imported,) = ingest.add(workspace, [table], _import_options(kind, gold, options))
        if imported.mapping["item"] == ROW_NUMBER:
            again: Any = options | {"item": "item", "format": imported.format}
            return aggregate(_by_index(frame), kind=kind, method=method, gold=gold, **again)
        task, notes = workspace.task(), _notes(imported)
        task.kind.check_method(method)
        originals = beside.submit(_originals, flat, table, imported.mapping, task.kind, options)
        if not isinstance(gold, str | None) and len(known := _known(gold, imported.mapping)):
            notes += _add_gold(workspace, known, *originals.result()[::2])
        run = running.run(workspace, task, step.STEP)
        with workspace.db.read() as session:
            items, nda = listings.labels(session, task), listings.nda(session, task)
            annotators = listings.annotators(session, task)
            quality = listings.quality(session, task)

    ids, names, classes = originals.result()
    return Aggregation(
        _items(items, ids, classes, task.kind),
        _annotators(annotators, names, classes),
        quality,
        [*run.summary["message"].splitlines(), *notes],
        _nda=nda,
        _originals=(ids, classes),
    )


def _import_options(kind: str | None, gold: object, options: FrameKeywords) -> ingest.ImportOptions:
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    given |= {name: str(given[name]) for name in _COLUMN_OPTIONS if name in given}
    if not isinstance(classes := given.get("classes", ""), str):
        given["classes"] = as_texts(pd.Series(list(classes))).to_pylist()
    return ingest.ImportOptions.of(
        kind=kind, gold=gold if isinstance(gold, str) else "none", **given
    )


def _by_index(frame: pd.DataFrame) -> pd.DataFrame:
    if not frame.index.is_unique or "item" in frame.columns:
        raise InputError(
            "The frame has no column of items, and its index does not name each row once. "
            "Pass item=COLUMN, or call reset_index(drop=True) first."
        )
    return frame.set_axis(frame.index.to_flat_index().rename("item")).reset_index()


def _notes(imported: ingest.Imported) -> list[str]:
    roles = [(role, name) for role, name in imported.mapping.items() if role != "format"]
    read_as = ", ".join(f"{role} = {name}" for role, name in roles if name != "none")
    return [
        f"Read as the kind {imported.kind}, with {read_as}.",
        *(f"{n:,} rows do not count: {why}." for why, n in imported.excluded.items()),
        *imported.notes,
        *imported.set_aside,
    ]


def _originals(
    frame: pd.DataFrame,
    table: pa.Table,
    mapping: dict[str, str],
    kind: Kind,
    options: FrameKeywords,
) -> tuple[Originals, Originals, Originals]:
    """Of items, annotators and classes."""
    nothing = pd.Series([], dtype=object)
    header = read_table(table).header  # the importer names blank and repeated columns anew
    columns = dict(zip(header, (values for _, values in frame.items()), strict=True))
    ids = columns.get(mapping["item"], nothing)
    others = {name: values for name, values in columns.items() if name != mapping["item"]}
    headers = pd.Series([values.name for values in others.values()])
    if "label" in mapping:
        names, labels = (
            columns.get(mapping.get("annotator", ""), nothing),
            columns.get(mapping["label"], nothing),
        )
    elif mapping["format"] == "wide":
        answers = [values.dropna() for values in others.values()]
        is_alike = len({each.dtype.kind for each in answers if len(each)}) == 1
        names = headers
        labels = pd.concat(
            [each if is_alike else each.astype(object) for each in answers if len(each)]
            or [nothing]
        )
    else:
        names, labels = nothing, headers
    if labels.dtype == object and kind.answer_form is AnswerForm.SEVERAL:
        labels = labels.explode().dropna().infer_objects()
    classes = Originals(labels)
    if not isinstance(declared := options.get("classes"), str | None):
        classes.adopt(declared)
    return Originals(ids), Originals(names), classes


def _known(gold: Any, mapping: dict[str, str]) -> pd.Series:
    """The known labels, by item."""
    if isinstance(gold, pd.DataFrame) and gold.shape[1] == 1:
        gold = gold.iloc[:, 0]
    elif isinstance(gold, pd.DataFrame):
        names = {str(name): name for name in gold.columns}
        found = [mapping["item"]] if mapping["item"] in names else best_named("item", names)
        if len(names) != 2 or len(found) != 1:
            raise InputError(
                f"A frame of gold has two columns: {mapping['item']!r}, and the known labels."
            )
        gold = gold.set_index(names[found[0]]).iloc[:, 0]
    elif isinstance(gold, Mapping):
        items = pd.Index(list(gold), dtype=object, tupleize_cols=False)
        gold = pd.Series(list(gold.values()), items, object)
    elif not isinstance(gold, pd.Series):
        raise InputError(
            "`gold` is a Series or a mapping from items to labels, or a column's name."
        )
    return gold.dropna()


def _add_gold(
    workspace: Workspace, known: pd.Series, ids: Originals, classes: Originals
) -> list[str]:
    items, labels = known.index.tolist(), known.tolist()
    sets = [list(label) if isinstance(label, _COLLECTIONS) else None for label in labels]
    members = ([label] if own is None else own for label, own in zip(labels, sets, strict=True))
    item_text, text = ids.adopt(items), classes.adopt(chain.from_iterable(members))
    answers = [
        text[label] if own is None else [text[member] for member in own]
        for label, own in zip(labels, sets, strict=True)
    ]
    rows = pa.table({"item": [item_text[item] for item in items], "label": from_values(answers)})
    (added,) = ingest.add(workspace, [rows], ingest.ImportOptions.of(format="gold"))
    new = [f"Gold has classes that no vote has: {', '.join(added.new_classes)}."]
    return added.notes + new * bool(added.new_classes)


def _items(rows: pa.Table, ids: Originals, classes: Originals, kind: Kind) -> pd.DataFrame:
    places = ids.places(rows["item"])
    rows = rows.take(order := np.argsort(places, kind="stable"))
    frame = rows.drop_columns(["item", "label"]).to_pandas()
    frame.insert(0, "label", kind.as_given(rows["label"], classes.of))
    return frame.set_axis(pd.Index(ids.of(rows["item"], places[order]), name="item"))


def _annotators(rows: pa.Table, names: Originals, classes: Originals) -> pd.DataFrame:
    frame = rows.drop_columns(["task", "annotator", "banned"]).to_pandas()
    frame["favoured_label"] = classes.of(rows["favoured_label"])
    return frame.set_axis(pd.Index(names.of(rows["annotator"]), name="annotator"))
