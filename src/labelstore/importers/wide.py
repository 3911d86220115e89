"""Wide sheets: a row for each item and a column for each annotator."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from labelstore import arrays
from labelstore.importers import cells
from labelstore.importers.batches import reading, settings, unanswered
from labelstore.importers.layout import Layout
from labelstore.importers.names import listed, role_of, words
from labelstore.importers.reading import Reading, ReadOptions
from labelstore.protocols.kind import AnswerForm


def read(layout: Layout, options: ReadOptions, remembered: Mapping[str, str]) -> Reading:
    table = layout.table
    patterns = options.annotators or remembered.get("annotators")
    slots = {} if patterns else layout.slots
    columns = list(slots) or layout.annotators(patterns)
    mapping = layout.mapping("wide", [*columns, *slots.values()])
    mapping |= {k: v for k, v in settings(options, remembered).items() if k != "annotator"}
    if patterns:
        mapping["annotators"] = patterns
    elif slots:
        table.note(f"{listed(slots.values())} name the annotators of {listed(slots)}.")
    else:
        table.note(f"The annotators are the columns {listed(columns)} (--annotators).")
    is_text = all("transcription" in map(role_of, words(name)) for name in columns)
    form = AnswerForm.FREE_TEXT if is_text else AnswerForm.ONE
    form = AnswerForm.SEVERAL if "delimiter" in mapping else form
    return reading(table, options, mapping, form, _batches(layout, mapping, columns, slots))


def _batches(
    layout: Layout, mapping: Mapping[str, str], columns: list[str], slots: Mapping[str, str]
) -> Iterator[pa.Table]:
    table = layout.table
    for batch, items in layout.items(mapping):
        places, labels, annotators = [], [], []
        for name in columns:
            label = table.text(batch, name)
            used = ~cells.is_blank(label)
            if name in slots:
                annotator = table.plain(batch, slots[name])
                used |= ~cells.is_blank(annotator)
                annotators.append(annotator.filter(arrays.to_arrow(used)))
            else:
                annotators.append(cells.repeated(name, used.sum()))
            labels.append(label.filter(arrays.to_arrow(used)))
            places.append(np.flatnonzero(used))
        if any(map(cells.is_list, labels)):
            labels = [cells.as_sets(label, mapping.get("delimiter")) for label in labels]
        place = np.concatenate(places)
        votes = items.take(arrays.to_arrow(place))
        votes = votes.append_column("annotator", pa.concat_arrays(annotators))
        votes = votes.append_column("label", pa.concat_arrays(labels))
        yield unanswered(votes, items, np.bincount(place, minlength=len(items)) == 0).sort_by("row")
