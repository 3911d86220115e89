"""Finds annotators who copy each other, such as second accounts, bots and related models.

A group of copies counts as one annotator. Only whole labels are compared, so any kind will do.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from labelstore.aggregators.copies.candidates import candidates
from labelstore.aggregators.copies.independence import IndependenceTest
from labelstore.arrays import look_up, to_numpy
from labelstore.kernels.coding import Coded
from labelstore.kernels.pairs import ByAnnotator
from labelstore.records import Codes, Mask, Votes

_PIECE = 40  # characters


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
        """Keep one vote of each group on each item: that of the best member who voted there."""
        if not self.groups:
            return votes
        index, counted = ByAnnotator.of(votes), np.ones(len(votes), bool)
        for group in self.groups:
            _drop_repeats(counted, votes, index, group)
        return votes.select(counted)


def find(votes: Votes, gold: Codes, found: Copies = Copies()) -> Copies:
    """Adds groups to `found`. If the votes mark machines, each new group must include one."""
    if votes.n_annotators < 2:
        return found
    for code in _recodings(votes):
        once = found.counted_once(votes)
        found = _found_in(replace(once, label=code[once.label]), look_up(gold, code), found)
    return found


def _found_in(votes: Votes, gold: Codes, found: Copies) -> Copies:
    test = IndependenceTest(votes, ByAnnotator.of(votes), gold, np.ones(len(votes), bool))
    for members in candidates(votes, test.index):
        if votes.is_machine is not None and not votes.is_machine[members].any():
            continue
        if (ranked := test.copies(members)) is not None:
            found = found.with_group(ranked)
            _drop_repeats(test.counted, votes, test.index, ranked)
    return found


def _drop_repeats(counted: Mask, votes: Votes, index: ByAnnotator, group: Codes) -> None:
    own = index.votes_of(group)
    own = own[counted[own]]
    _, first = np.unique(votes.item[own], return_index=True)
    counted[np.delete(own, first)] = False


def _recodings(votes: Votes) -> Iterator[Codes]:
    """Ways to recode the labels for comparison: whole, then long ones by their start and end.

    Even good annotators seldom match on the whole of a long label. Both ends are tried, because
    either may be a fixed phrase.
    """
    yield np.arange(len(votes.labels), dtype=np.int32)
    n_classes, texts = votes.n_classes, votes.labels.texts[votes.n_classes :]
    if len(texts) and np.median(to_numpy(pc.binary_length(texts))) > _PIECE:
        for piece in ((0, _PIECE), (-_PIECE, None)):
            codes = Coded.of(pc.utf8_slice_codeunits(texts, *piece)).codes
            yield np.append(np.arange(n_classes), n_classes + codes).astype(np.int32)
