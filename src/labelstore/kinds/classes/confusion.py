"""Each annotator's labels, cross-tabulated with the majority of the item's other votes."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from labelstore.arrays import table
from labelstore.kernels.grouping import distinct_pairs, totals
from labelstore.kernels.tally import Tally, leaders
from labelstore.measures.annotators import favoured, per_annotator
from labelstore.measures.scored import Scored
from labelstore.records import NONE, Codes


def confusion(groups: list[Scored], cells: Tally) -> tuple[pa.Table, dict[str, NDArray[Any]]]:
    """The rows of `confusion_counts`, and each annotator's favoured class. `cells` are people's."""
    votes = groups[0].people
    width = votes.n_classes
    parts = [_compared(group, cells) for group in groups]
    giver, others, said = parts.pop() if len(parts) == 1 else np.hstack(parts)
    row_annotator, row_label, row = distinct_pairs(giver, others, width)
    cell_row, given, cell = distinct_pairs(row, said, width)
    del giver, others, said
    count, row_count = totals(cell, len(given)), totals(row, len(row_label))
    annotator = row_annotator[cell_row]
    rows = table(
        annotator=annotator,
        others_label=row_label[cell_row],
        given_label=given,
        votes=count.astype(np.int64),
        share=count / row_count[cell_row],
    )

    # Everyone gives some classes more often than those classes win. That is no personal bias.
    is_person = per_annotator(votes) > 0
    usual = totals(given, width, count * is_person[annotator]) + 1
    usual /= totals(row_label, width, row_count * is_person[row_annotator]) + 1
    who, label, entry = distinct_pairs(
        np.concatenate([annotator, row_annotator]), np.concatenate([given, row_label]), width
    )
    n_given = totals(entry[: len(given)], len(who), count)
    expected = totals(entry[len(given) :], len(who), row_count) * usual[label]
    return rows, favoured(who, label, n_given, expected, votes.n_annotators)


def _compared(scored: Scored, cells: Tally) -> tuple[Codes, Codes, Codes]:
    """For each named vote that is not alone: its annotator, the others' label, and its own."""
    votes = scored.votes
    compared = scored.compared & (votes.annotator != NONE)
    return votes.annotator[compared], _others_label(scored, cells)[compared], votes.label[compared]


def _others_label(scored: Scored, cells: Tally) -> Codes:
    """Per vote: the label that leads among people's other votes; NONE if there is none."""
    votes, count = scored.people, cells.count.astype(np.float32)
    first, _ = leaders(votes, cells.item, cells.label, count)
    if not scored.own:
        return np.append(cells.label, np.int32(NONE))[first[scored.votes.item]]
    others = cells.label[first[cells.item]]  # only the removal of a vote for the leader changes it
    first = first[first != NONE]
    count[first] -= 1
    second, _ = leaders(votes, cells.item, cells.label, count)
    second = second[second != NONE]
    others[first] = np.where(count[second] > 0, cells.label[second], NONE)
    return others[cells.cell]
