"""Checks for files that can be read, but have probably been misunderstood."""

import numpy as np
import pyarrow.compute as pc

from labelstore.arrays import to_arrow
from labelstore.errors import InputError
from labelstore.kernels.coding import Coded, row_keys
from labelstore.protocols.kind import FirstFile
from labelstore.records import NONE
from labelstore.steps.ingest.files import File
from labelstore.steps.ingest.rows import Encoded, dense, is_null


def require_one_person(file: File, annotators: Coded, n_replaced: int) -> None:
    """Stop if two people may share an id. Every Label Studio calls its first user 1."""
    name = annotators.texts[0].as_py() if len(annotators.texts) == 1 else None
    is_in_doubt = file.reading.format == "label-studio" and file.options.annotator is None
    if is_in_doubt and name == "1" and n_replaced > max(2, len(annotators.codes) / 2):
        raise InputError(
            f"{file.name}: annotator 1 would replace {n_replaced:,} earlier votes of annotator 1, "
            "which is what every Label Studio installation calls its first user. Nothing was "
            "imported. Pass --annotator-from-file if each file is another person's, or "
            f"--annotator {file.reading.mapping['annotator']} if they are one person's."
        )


def first_file(encoded: Encoded) -> FirstFile:
    """What a kind needs to check that it fits the file."""
    has_counts = "count" in encoded.details.column_names
    values = encoded.answers.values
    return FirstFile(encoded.file.name, values, has_counts, lambda: _count_pairs(encoded))


def _count_pairs(encoded: Encoded) -> tuple[int, int]:
    values, details = encoded.answers.values.codes, encoded.details
    voted = (values != NONE) & (encoded.annotators.codes != NONE) & is_null(details, "rejected")
    if not encoded.may_not_count.any():  # No pair has two rows.
        return 0, int(np.count_nonzero(voted))
    suspect = np.flatnonzero(voted & encoded.may_not_count[encoded.items.codes])
    pair = row_keys(encoded.items.codes[suspect], encoded.annotators.codes[suspect])
    submission = row_keys(pair, dense(details, "time")[suspect])
    order = np.argsort(row_keys(submission, values[suspect]))
    differs = (np.diff(submission[order]) == 0) & (np.diff(values[suspect][order]) != 0)
    several = np.count_nonzero(np.diff(pair[order][1:][differs], prepend=NONE))
    pairs = voted.sum() - np.count_nonzero(np.diff(pair[order]) == 0)
    return int(several), int(pairs)


def note_similar_names(encoded: Encoded) -> None:
    """Ids are exact, but `Ana` and `ana` are more often one person than two."""
    folded = Coded.of(pc.utf8_lower(encoded.annotators.texts))
    if len(folded.texts) < len(folded.codes):
        similar = folded.codes == folded.counts().argmax()
        first, second, *_ = encoded.annotators.texts.filter(to_arrow(similar)).to_pylist()
        encoded.file.reading.notes.append(
            f"The annotators {first!r} and {second!r} differ only in case, and count as two people."
        )
