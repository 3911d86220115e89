"""Tests whether a group of annotators agree more than their skill explains.

The kappa of two independent annotators is the product of their skills. The group's skill is bounded
by "witnesses": gold, or the annotators outside the group. An outside witness is imperfect, so the
group's agreement with them is corrected by how well they agree with each other.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from labelstore.aggregators.copies.agreement import Agreement, Side, agreement, explained_excess
from labelstore.aggregators.copies.candidates import EXACT
from labelstore.kernels.coding import row_keys
from labelstore.kernels.grouping import Integers, ranges, totals
from labelstore.kernels.pairs import ByAnnotator, at_most
from labelstore.records import NONE, Codes, Mask, Votes

COPIED = 2 / 3
"""Copies disagree at most this share as often as independent annotators of their skill would."""
_FEW = 10  # larger groups need stronger proof, since good annotators also share some errors
_Z = 2
_MOST_VOTES = 25_000  # in a sample
_GOLD_TO_CLEAR = 30
_FEWEST_DISSENTS = 200


@dataclass(frozen=True)
class IndependenceTest:
    votes: Votes
    index: ByAnnotator
    gold: Codes
    counted: Mask
    """Per vote: False if it is already known to be a copy."""

    def copies(self, members: Codes) -> Codes | None:
        """The members, sorted by agreement with the witnesses, if they are copies; else None."""
        shared = self._shared_items(members)
        golden = self._sample(shared[self.gold[shared] != NONE])
        gold = Side(golden, golden, self.gold[golden], np.ones(len(golden)))
        by_gold, _ = self._sides(golden, members)
        group, outsiders = self._sides(self._sample(shared), members)

        within, right = agreement(by_gold, by_gold), agreement(by_gold, gold)
        flawless = _with_itself(gold)
        if len(golden) >= _GOLD_TO_CLEAR and flawless.excess > 0:
            expected = _expected_disagreement(within, right, flawless, z=0)
            if within.disagreement >= COPIED * expected:
                return None
        if not _is_proven(within, right, flawless) and not self._outsiders_prove(group, outsiders):
            return None
        return _ranked(members, [(by_gold, gold), (group, outsiders)])

    def _outsiders_prove(self, group: Side, outsiders: Side) -> bool:
        # A third vote may be bought only where the first two differ, so both figures have to come
        # from the same items.
        witnessed = group.select(np.isin(group.item, outsiders.item))
        within, across = agreement(witnessed, witnessed), agreement(witnessed, outsiders)
        if not within.n_comparisons or within.disagreement > COPIED**0.5 * across.disagreement:
            return False
        members = np.unique(group.annotator)
        among = self._among(outsiders, members)
        # If two tight camps barely agree with each other, the larger one is taken to be honest.
        are_camps = across.excess < among.excess / 2 and among.discord < COPIED
        is_larger = len(members) > len(np.unique(outsiders.annotator))
        if are_camps and is_larger and within.discord > EXACT / 2:
            return False
        if within.discord > EXACT / 2 and _dissent_at_random(witnessed, outsiders):
            return False
        # Poor witnesses' labels may depend on the group's without being equal to them.
        explained = np.sqrt(max(explained_excess(witnessed, outsiders), 0) * (1 - within.chance))
        across = replace(across, excess=max(across.excess, explained))
        return _is_proven(within, across, among, COPIED ** (1 + (len(members) > _FEW)))

    def _among(self, outsiders: Side, members: Codes) -> Agreement:
        """The outsiders' agreement with each other, weighted by their votes on the group's items.

        Other items are included, since two outsiders may never share one of the group's.
        """
        anywhere = self._sample(np.arange(min(self.votes.n_items, _MOST_VOTES)))
        _, theirs = self._sides(np.union1d(outsiders.item, anywhere), members)
        size = self.votes.n_annotators + 1
        beside, overall = (totals(side.annotator, size) for side in (outsiders, theirs))
        theirs = replace(theirs, weight=beside[theirs.annotator] / overall[theirs.annotator])
        return agreement(theirs, theirs)

    def _shared_items(self, members: Codes) -> Codes:
        own = self.index.votes_of(members)
        items, n_members = np.unique(self.votes.item[own[self.counted[own]]], return_counts=True)
        return items[n_members > 1]

    def _sample(self, items: Integers) -> Codes:
        """Items are numbered by their hashes, so the first are a random sample."""
        size = self.votes.offsets[items + 1] - self.votes.offsets[items]
        items, size = items[size < _MOST_VOTES / 10], size[size < _MOST_VOTES / 10]
        return items[size.cumsum() <= _MOST_VOTES].astype(np.int32)

    def _sides(self, items: Integers, members: Codes) -> tuple[Side, Side]:
        """The members' votes on these items, and the others'."""
        votes, start = self.votes, self.votes.offsets[items]
        cast = ranges(start, votes.offsets[items + 1] - start)
        cast = cast[self.counted[cast]]
        both = Side(votes.item[cast], votes.annotator[cast], votes.label[cast], np.ones(len(cast)))
        is_member = np.isin(both.annotator, members)
        return both.select(is_member), both.select(~is_member)


def _dissent_at_random(group: Side, outsiders: Side) -> bool:
    """Whether outsiders who disagree with the group also disagree with each other.

    If so, the outsiders are the ones who are wrong, on items too hard for them. This cannot be seen
    with only two labels.
    """
    both = row_keys(np.append(group.item, outsiders.item), np.append(group.label, outsiders.label))
    dissent = outsiders.select(~np.isin(both[len(group.item) :], both[: len(group.item)]))
    among = agreement(dissent, dissent)
    if among.n_comparisons < _FEWEST_DISSENTS or among.disagreement < _Z * among.error:
        return False
    return among.excess - explained_excess(group, dissent) < _Z * among.error


def _with_itself(gold: Side) -> Agreement:
    _, count = np.unique(gold.label, return_counts=True)
    chance = float(count @ count / len(gold.label) ** 2) if len(count) else 1
    return Agreement(len(gold.label), chance, 1 - chance, 0)


def _is_proven(
    within: Agreement, across: Agreement, among: Agreement, most: float = COPIED
) -> bool:
    if among.excess <= _Z * among.error or not within.n_comparisons:
        return False
    seen = at_most(within.disagreement * within.n_comparisons) / within.n_comparisons
    return seen < most * _expected_disagreement(within, across, among, _Z)


def _expected_disagreement(
    within: Agreement, across: Agreement, among: Agreement, z: float
) -> float:
    """How often independent members would disagree, with skill z standard errors above estimate.

    `across` is the members' agreement with the witnesses, and `among` the witnesses' own.
    """

    def explained(across_by: float, among_by: float) -> float:
        excess = max(across.excess, 0) + across_by * across.error
        return excess**2 / (among.excess - among_by * among.error)

    usual = explained(0, 0)
    margin = float(np.hypot(explained(z, 0) - usual, explained(0, z) - usual))
    return 1 - within.chance - usual - margin


def _ranked(members: Codes, witnessed: list[tuple[Side, Side]]) -> Codes:
    equal, n_votes = np.zeros((2, len(members)))
    for group, witnesses in witnessed:
        member = members.searchsorted(group.annotator)
        width = int(max(group.label.max(initial=0), witnesses.label.max(initial=0))) + 1
        own, theirs = (
            side.item.astype(np.int64) * width + side.label for side in (group, witnesses)
        )
        theirs.sort()
        n_equal = theirs.searchsorted(own, "right") - theirs.searchsorted(own)
        equal += totals(member, len(members), n_equal)
        n_votes += totals(member, len(members))
    return members[np.argsort(-equal / (n_votes + 1), kind="stable")]
