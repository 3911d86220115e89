"""Consensus on a frame of votes, by the steps that a store runs, with no folder and no file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from labelstore import keywords
from labelstore.arrays import to_numpy
from labelstore.db import listings
from labelstore.engine import in_memory, running
from labelstore.errors import InputError
from labelstore.importers import cells
from labelstore.importers.tables.typed import from_frame, from_series
from labelstore.kernels.coding import tidied
from labelstore.protocols.kind import Kind
from labelstore.settings import Settings, TaskSettings
from labelstore.steps import aggregate as step
from labelstore.steps import ingest

_ROLES = ("item", "annotator", "label")
_NOTHING = pd.Series([], dtype=object)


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
    _originals: tuple[_Originals, _Originals] = field(kw_only=True)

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
    classes: Sequence[object] | None = None,
    item: str | None = None,
    annotator: str | None = None,
    label: str | None = None,
    time: str | None = None,
    case: Literal["fold", "keep"] | None = None,
) -> Aggregation:
    """Each item's label from a frame of votes, as a store would give it.

    The frame is read as by `import_`, so crowd-kit's `task`, `worker` and `label` or `text` will
    do. `gold` is a Series or a mapping from items to known labels, a frame of both, or the name of
    a column. No column is taken for gold unless it is named.
    """
    if isinstance(frame, pd.DataFrame):
        table = from_frame(frame)
    elif isinstance(frame, pa.Table):
        table, frame = frame, None
    else:
        raise InputError("`aggregate` takes a pandas frame or an Arrow table of votes.")
    options = ingest.ImportOptions.of(
        kind=kind, classes=classes, item=item, annotator=annotator, label=label, time=time,
        case=case, gold=gold if isinstance(gold, str) else "none",
    )  # fmt: skip
    known = _gold_frame(gold)
    settings = Settings(tasks={ingest.FIRST_TASK: TaskSettings().changed(method=method)})
    with in_memory.workspace(settings) as workspace, ThreadPoolExecutor(1) as beside:
        imported = ingest.add(workspace, [table], options)
        if known is not None and len(known):
            imported += ingest.add(workspace, [known], ingest.ImportOptions.of(format="gold"))
        task, mapping = workspace.task(), imported[0].mapping
        task.kind.check_method(method)
        columns = [_column(table, frame, mapping.get(role)) for role in _ROLES]
        originals = beside.submit(_originals, *columns, known, classes)
        run = running.run(workspace, task, step.STEP)
        with workspace.db.read() as session:
            items, nda = listings.labels(session, task), listings.nda(session, task)
            annotators = listings.annotators(session, task)
            quality = listings.quality(session, task)

    item_ids, names, class_names = originals.result()
    read_as = ", ".join(f"{role} = {name}" for role, name in mapping.items() if name != "none")
    return Aggregation(
        _items(items, item_ids, class_names, task.kind),
        _annotators(annotators, names, class_names),
        quality,
        [
            *run.summary["message"].splitlines(),
            f"Read as {task.kind.name} labels: {read_as}.",
            *(f"{n:,} rows do not count: {why}." for why, n in imported[0].excluded.items()),
            *(note for each in imported for note in each.notes),
        ],
        _nda=nda,
        _originals=(item_ids, class_names),
    )


class _Originals:
    """From the store's texts back to the values that they were made from."""

    def __init__(self, given: pd.Series) -> None:
        self._values = given.dropna().drop_duplicates().array
        self._texts = tidied(cells.as_text(from_series(pd.Series(self._values))))

    def places(self, texts: pa.ChunkedArray) -> np.ndarray:
        """Where each text's value first stood among the distinct ones; -1 if nowhere."""
        return to_numpy(pc.index_in(texts.cast(self._texts.type), self._texts), -1)

    def of(self, texts: pa.ChunkedArray, places: np.ndarray | None = None) -> Any:
        """A text that no value gave, such as a merged transcription, stays text."""
        places = self.places(texts) if places is None else places
        is_own = (places == -1) & to_numpy(texts.is_valid())
        if is_own.all() or (is_own.any() and self._values.dtype == "str"):
            return texts.to_pandas().array
        values = pd.Series(self._values)
        if is_own.any():
            return np.where(is_own, texts.to_numpy(), values.astype(object).reindex(places))
        if (places == -1).any() and values.dtype.kind in "iub":
            values = values.convert_dtypes()  # or a missing one would turn all into floats
        return values.reindex(places).array


def _originals(
    ids: pd.Series,
    annotators: pd.Series,
    labels: pd.Series,
    gold: pd.DataFrame | None,
    classes: Sequence[object] | None,
) -> tuple[_Originals, _Originals, _Originals]:
    labels = _joined(_members(labels), pd.Series([] if classes is None else classes))
    if gold is not None:
        ids, labels = _joined(ids, gold["item"]), _joined(labels, _members(gold["label"]))
    return _Originals(ids), _Originals(annotators), _Originals(labels)


def _gold_frame(gold: Any) -> pd.DataFrame | None:
    if gold is None or isinstance(gold, str):
        return None
    if isinstance(gold, pd.DataFrame):
        frame = gold.reset_index() if gold.shape[1] == 1 else gold
        if frame.shape[1] != 2:
            raise InputError("A frame of gold has two columns: the item, and then its label.")
        return frame.set_axis(["item", "label"], axis="columns")
    if not isinstance(gold, pd.Series | Mapping):
        raise InputError(
            "`gold` is a Series or a mapping from items to labels, or a column's name."
        )
    return pd.Series(gold).dropna().rename("label").rename_axis("item").reset_index()


def _column(table: pa.Table, frame: pd.DataFrame | None, name: str | None) -> pd.Series:
    """The frame's own column where there is one, since Arrow has no type for mixed values."""
    for column, values in () if frame is None else frame.items():
        if str(column).strip() == name:
            return values
    return table[name].to_pandas() if name in table.column_names else _NOTHING


def _members(labels: pd.Series) -> pd.Series:
    return labels.explode().dropna().infer_objects() if labels.dtype == object else labels


def _joined(first: pd.Series, second: pd.Series) -> pd.Series:
    """The first keeps its type if the second adds no value."""
    if not len(first) or not len(second):
        return first if len(first) else second
    first = first.drop_duplicates()
    new = second[~second.astype(str).isin(first.astype(str))]
    return pd.concat([first, new], ignore_index=True) if len(new) else first


def _items(rows: pa.Table, ids: _Originals, classes: _Originals, kind: Kind) -> pd.DataFrame:
    places = ids.places(rows["item"])
    rows = rows.take(order := np.argsort(places, kind="stable"))
    frame = rows.drop_columns(["item", "label"]).to_pandas()
    frame.insert(0, "label", kind.as_given(rows["label"], classes.of))
    return frame.set_axis(pd.Index(ids.of(rows["item"], places[order]), name="item"))


def _annotators(rows: pa.Table, names: _Originals, classes: _Originals) -> pd.DataFrame:
    frame = rows.drop_columns(["task", "annotator", "banned"]).to_pandas()
    frame["favoured_label"] = classes.of(rows["favoured_label"])
    return frame.set_axis(pd.Index(names.of(rows["annotator"]), name="annotator"))
