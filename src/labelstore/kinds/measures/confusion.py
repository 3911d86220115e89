"""What each annotator gave, against what the item's other votes say."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from labelstore.arrays import table
from labelstore.kernels.grouping import distinct_pairs, totals
from labelstore.kernels.tally import Tally, leaders
from labelstore.kinds.measures.annotators import favoured
from labelstore.records import NONE, Codes, Votes


def confusion(votes: Votes, cells: Tally) -> tuple[pa.Table, dict[str, NDArray[Any]]]:
    """The rows of `confusion_counts`, and each annotator's favoured class."""
    others = _others_label(votes, cells)[cells.cell]
    compared = (others != NONE) & (votes.annotator != NONE)
    width = votes.n_classes
    row_annotator, row_label, row = distinct_pairs(
        votes.annotator[compared], others[compared], width
    )
    cell_row, given, cell = distinct_pairs(row, votes.label[compared], width)
    count, row_count = totals(cell, len(given)), totals(row, len(row_label))
    annotator = row_annotator[cell_row]
    rows = table(
        annotator=annotator,
        others_label=row_label[cell_row],
        given_label=given,
        votes=count.astype(np.int64),
        share=count / row_count[cell_row],
    )

    # The crowd as a whole gives some classes more often than they lead; that is nobody's bias.
    usual = (totals(given, width, count) + 1) / (totals(row_label, width, row_count) + 1)
    who, label, entry = distinct_pairs(
        np.concatenate([annotator, row_annotator]), np.concatenate([given, row_label]), width
    )
    n_given = totals(entry[: len(given)], len(who), count)
    expected = totals(entry[len(given) :], len(who), row_count) * usual[label]
    return rows, favoured(who, label, n_given, expected, votes.n_annotators)


def _others_label(votes: Votes, cells: Tally) -> Codes:
    """Per cell: the label that leads without one of its votes; NONE if no vote is left."""
    count = cells.count.astype(np.float32)
    first, _ = leaders(votes, cells.item, cells.label, count)
    others = cells.label[first[cells.item]]  # which only a vote for the leader can change
    first = first[first != NONE]
    count[first] -= 1
    second, _ = leaders(votes, cells.item, cells.label, count)
    second = second[second != NONE]
    others[first] = np.where(count[second] > 0, cells.label[second], NONE)
    return others
