"""Files that read without a fault, and yet probably do not mean what they were taken to."""

import numpy as np
import pyarrow.compute as pc

from labelstore.arrays import to_arrow
from labelstore.errors import InputError
from labelstore.kernels.coding import Coded, row_keys
from labelstore.records import NONE
from labelstore.steps.ingest.files import File
from labelstore.steps.ingest.rows import Encoded, dense, is_null


def require_one_person(file: File, annotators: Coded, n_replaced: int) -> None:
    """Every Label Studio installation calls its first user 1."""
    name = annotators.texts[0].as_py() if len(annotators.texts) == 1 else None
    is_in_doubt = file.reading.format == "label-studio" and file.options.annotator is None
    if is_in_doubt and name == "1" and n_replaced > max(2, len(annotators.codes) / 2):
        raise InputError(
            f"{file.name}: annotator 1 would replace {n_replaced:,} earlier votes of annotator 1, "
            "which is what every Label Studio installation calls its first user. Nothing was "
            "imported. Pass --annotator-from-file if each file is another person's, or "
            f"--annotator {file.reading.mapping['annotator']} if they are one person's."
        )


def require_one_label_each(encoded: Encoded) -> None:
    """A row per tick looks like people changing their minds, which would keep one tick of each."""
    if not encoded.may_not_count.any():
        return
    values, details = encoded.answers.values.codes, encoded.details
    voted = (values != NONE) & (encoded.annotators.codes != NONE) & is_null(details, "rejected")
    suspect = np.flatnonzero(voted & encoded.may_not_count[encoded.items.codes])
    pair = row_keys(encoded.items.codes[suspect], encoded.annotators.codes[suspect])
    submission = row_keys(pair, dense(details, "time")[suspect])
    order = np.argsort(row_keys(submission, values[suspect]))
    differs = (np.diff(submission[order]) == 0) & (np.diff(values[suspect][order]) != 0)
    several = np.count_nonzero(np.diff(pair[order][1:][differs], prepend=NONE))
    pairs = voted.sum() - np.count_nonzero(np.diff(pair[order]) == 0)
    if several >= 20 and several > 0.05 * pairs:
        raise InputError(
            f"{encoded.file.name}: in {several:,} of {pairs:,} cases a person gave an item several "
            "labels, with no times to order them. Nothing was imported. Pass --kind multilabel if "
            "each row is a tick, or --kind class to count each person's last row."
        )


def note_twins(encoded: Encoded) -> None:
    """Ids are exact, but `Ana` and `ana` are more often one person than two."""
    folded = Coded.of(pc.utf8_lower(encoded.annotators.texts))
    if len(folded.texts) < len(folded.codes):
        twins = folded.codes == folded.counts().argmax()
        first, second, *_ = encoded.annotators.texts.filter(to_arrow(twins)).to_pylist()
        encoded.file.reading.notes.append(
            f"The annotators {first!r} and {second!r} differ only in case, and count as two people."
        )


def note_free_text(encoded: Encoded) -> None:
    if "count" in encoded.details.column_names:  # a class on one row may have many votes
        return
    counts = encoded.answers.values.counts()
    if len(counts) > 12 and 2 * (counts == 1).sum() > len(counts) > counts.sum() / 5:
        encoded.file.reading.notes.append(
            "Most of these classes were given only once. If the answers are typed text, import "
            "them into a new task with --kind text."
        )
