"""Annotators who copy each other, and so are one voter: second accounts, bots, related models.

It compares whole answers, so it serves every kind of label.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelstore.aggregators.copies.candidates import candidates
from labelstore.aggregators.copies.trial import Trial
from labelstore.arrays import look_up
from labelstore.kernels.coding import Coded
from labelstore.kernels.grouping import ranges
from labelstore.kernels.pairs import ByAnnotator
from labelstore.records import Codes, Mask, Votes

_OPENING = 40  # characters; long answers are seldom equal as a whole, even among good annotators


@dataclass(frozen=True)
class Copies:
    groups: tuple[Codes, ...] = ()
    """Of annotator codes, each in one group at most. The best annotator of a group is first."""

    def with_group(self, members: Codes) -> Copies:
        """Groups that share an annotator with the new one become part of it."""
        touched = [np.isin(group, members).any() for group in self.groups]
        joined = np.concatenate(
            [members, *(g for g, t in zip(self.groups, touched, strict=True) if t)]
        )
        _, first = np.unique(joined, return_index=True)
        others = (group for group, t in zip(self.groups, touched, strict=True) if not t)
        return Copies((*others, joined[np.sort(first)]))

    def counted_once(self, votes: Votes) -> Votes:
        """On each item, a group keeps the vote of its best member there."""
        if not self.groups:
            return votes
        index, counted = ByAnnotator.of(votes), np.ones(len(votes), bool)
        for group in self.groups:
            _drop_repeats(counted, votes, index, group)
        return votes.select(counted)


def find(votes: Votes, gold: Codes, found: Copies = Copies()) -> Copies:
    """Adds to those already `found`. Where the votes mark machines, a new group must hold one."""
    if votes.n_annotators < 2:
        return found
    votes, gold = _by_openings(found.counted_once(votes), gold)
    trial = Trial(votes, ByAnnotator.of(votes), gold, np.ones(len(votes), bool))
    for members in candidates(votes, trial.index):
        if votes.is_machine is not None and not votes.is_machine[members].any():
            continue
        if (ranked := trial.copies(members)) is not None:
            found = found.with_group(ranked)
            _drop_repeats(trial.counted, votes, trial.index, ranked)
    return found


def _drop_repeats(counted: Mask, votes: Votes, index: ByAnnotator, group: Codes) -> None:
    start = index.offsets[group]
    own = index.positions[ranges(start, index.offsets[group + 1] - start)]
    own = own[counted[own]]
    _, first = np.unique(votes.item[own], return_index=True)
    counted[np.delete(own, first)] = False


def _by_openings(votes: Votes, gold: Codes) -> tuple[Votes, Codes]:
    """With one code for the answers, other than classes, that begin alike."""
    n_classes = votes.n_classes
    if len(votes.labels) == n_classes:
        return votes, gold
    texts: pa.Array = votes.labels.texts[n_classes:]
    openings = Coded.of(pc.utf8_slice_codeunits(texts, 0, _OPENING)).codes
    code = np.append(np.arange(n_classes), n_classes + openings).astype(np.int32)
    return replace(votes, label=code[votes.label]), look_up(gold, code)
