"""Adjusts and reports the aggregate step's statistics for annotators who copy each other."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from labelstore.arrays import to_arrow, to_numpy
from labelstore.engine.task_votes import TaskVotes
from labelstore.records import NONE, Codes, Mask, Measures, MethodOptions

if TYPE_CHECKING:
    from labelstore.aggregators.outcome import Independent

_NAMED = 5


def counted_as(votes: Independent) -> Codes:
    """Per annotator: the best member of their group of copies, or NONE if they are in no group."""
    first = np.full(votes.people.n_annotators, NONE, np.int32)
    for group in votes.copies.groups:
        first[group] = group[0]
    return first


def allowed_for(
    measures: Measures, task_votes: TaskVotes, votes: Independent, options: MethodOptions
) -> Measures:
    """Add a `pair_stats` row for each pair of copies, and correct their spam scores.

    Copies agree with each other, so the scores are recomputed with each group counted once.
    """
    if not votes.copies.groups:
        return measures
    tables, first = dict(measures.tables), counted_as(votes)
    tables["pair_stats"] = _with_pairs(tables.get("pair_stats"), task_votes, first)
    if "annotator_stats" in tables and len(votes.people) < len(task_votes.votes):
        once = task_votes.task.kind.measure(votes.people, votes.people, task_votes.gold, options)
        stats = tables["annotator_stats"]
        before, spam = (
            to_numpy(each["spam_score"]) for each in (stats, once.tables["annotator_stats"])
        )
        spam = np.where(first == NONE, spam, spam[first])
        spam = np.where(votes.is_machine, before, spam)
        at = stats.column_names.index("spam_score")
        tables["annotator_stats"] = stats.set_column(at, "spam_score", to_arrow(spam))
    return replace(measures, tables=tables)


def _with_pairs(listed: pa.Table | None, task_votes: TaskVotes, first: Codes) -> pa.Table:
    from labelstore.measures.pairs import pair_stats
    from labelstore.measures.scored import Scored

    def are_copies(rows: pa.Table) -> Mask:
        one, other = (first[to_numpy(rows[name])] for name in ("annotator", "other_annotator"))
        same: Mask = (one == other) & (one != NONE)
        return same

    theirs = task_votes.everyone.select(
        np.append(first, NONE)[task_votes.everyone.annotator] != NONE
    )
    pairs = pair_stats([Scored(theirs, theirs)])
    pairs = pairs.filter(to_arrow(are_copies(pairs)))
    if listed is None:
        return pairs
    return pa.concat_tables([listed.filter(to_arrow(~are_copies(listed))), pairs])


def described(groups: list[list[str]]) -> str:
    def listed(names: list[str], between: str) -> str:
        more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
        return between.join(names[:_NAMED]) + more

    return (
        "Annotators who agree more than their skill explains, and so count as one: "
        f"{listed([listed(names, ' + ') for names in groups], '; ')}. "
        "If they are independent experts, gold on 30 of their items will show it."
    )
