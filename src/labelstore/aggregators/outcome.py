"""A task's consensus from start to end: which votes count, which method runs, who labels."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from labelstore.aggregators import copies, machines
from labelstore.aggregators.copies import Copies
from labelstore.aggregators.held_out import HeldOut
from labelstore.arrays import to_arrow, to_numpy, to_strings
from labelstore.protocols.kind import Kind
from labelstore.records import NONE, Codes, Consensus, Floats, Mask, MethodOptions, Votes

AUTO = "auto"


@dataclass(frozen=True)
class Independent:
    """The votes that a method gets. Under `auto`, annotators who copy each other vote once."""

    people: Votes
    everyone: Votes
    """`is_machine` is set on it only if people's votes are a fair check of the machines'."""
    copies: Copies
    is_machine: Mask
    best_machine: int | None = None
    """The machine that labels alone where no person voted, if the others add nothing to it."""

    @classmethod
    def of(
        cls, kind: Kind, method: str, people: Votes, everyone: Votes, gold: Codes
    ) -> Independent:
        # Copies among people are found without the machines, which must not change people's labels.
        found = copies.find(people, gold) if method == AUTO else Copies()
        once = found.counted_once(people)
        if len(everyone) == len(people):
            return cls(once, once, found, np.zeros(people.n_annotators, bool))
        is_machine = everyone.only_outside(people)
        everyone = replace(everyone, is_machine=is_machine)
        is_fair = machines.are_checked_fairly(people, everyone)
        if method == AUTO:
            found = copies.find(everyone, gold, found)
        everyone = replace(found.counted_once(everyone), is_machine=is_machine if is_fair else None)
        best = kind.best_machine(once, everyone, gold) if method == AUTO and is_fair else None
        everyone = everyone if best is None else machines.led_by(best, once, everyone)
        return cls(once, everyone, found, is_machine, best)


@dataclass(frozen=True)
class GoldScores:
    """Accuracy on the gold items that have votes, with their gold hidden from the method."""

    n_items: int
    method: float
    majority: float
    auto: float | None = None
    """The accuracy of `auto`, if it fell back to a simpler method."""


@dataclass(frozen=True)
class Outcome:
    consensus: Consensus
    from_machine: Mask
    """Per item: whether machines labelled it, as no person voted."""
    method: str
    """The one that was used."""
    votes: Independent
    gold_scores: GoldScores | None

    @classmethod
    def of(
        cls,
        kind: Kind,
        method: str,
        people: Votes,
        everyone: Votes,
        gold: Codes,
        options: MethodOptions,
    ) -> Outcome:
        votes = Independent.of(kind, method, people, everyone, gold)
        given, judged = (people, votes.people) if len(people) else (everyone, votes.everyone)
        scores = None
        if held_out := HeldOut.of(kind, given, gold, options):
            method, scores = _tried_on_gold(held_out, method, given, judged)

        def consensus_of(some: Votes) -> Consensus:
            found = kind.aggregate(method, some, gold, options)
            if not _any_is_checked(some, gold):
                return replace(found, confidence=np.full(some.n_items, np.nan))
            return found

        consensus, of_all = consensus_of(votes.people), None
        from_machine = (np.diff(people.offsets) == 0) & (np.diff(everyone.offsets) > 0)
        if from_machine.any():
            of_all = consensus_of(votes.everyone)
            consensus = _filled(consensus, of_all, from_machine, len(people.labels))
        weight = _weights(votes, consensus.weight, of_all.weight if of_all else np.nan)
        return cls(replace(consensus, weight=weight), from_machine, method, votes, scores)


def _any_is_checked(votes: Votes, gold: Codes) -> bool:
    """Whether any item has two votes, or a vote and gold. If not, accuracy cannot be estimated."""
    n_votes = np.diff(votes.offsets)
    return bool((n_votes > (gold == NONE)).any())


def _weights(votes: Independent, of_people: Floats, of_machines: Floats | float) -> Floats:
    """Copies share one annotator's weight. A person keeps theirs when a machine copies them."""
    is_machine = votes.is_machine
    weight = np.where(is_machine, of_machines, of_people)
    for group in votes.copies.groups:
        for members in filter(len, (group[is_machine[group]], group[~is_machine[group]])):
            weight[members] = weight[members[0]] / len(members)
    return weight


def _tried_on_gold(
    held_out: HeldOut, method: str, given: Votes, independent: Votes
) -> tuple[str, GoldScores]:
    """The method to use, which for `auto` may be a simpler one."""
    right = held_out.is_right(method, independent)
    majority = right if method == "majority" else held_out.is_right("majority", given)
    scores = GoldScores(len(right), float(right.mean()), float(majority.mean()))
    if method == AUTO and (better := held_out.clearly_better(right, independent)):
        return better[0], replace(scores, method=float(better[1].mean()), auto=scores.method)
    return method, scores


def _filled(people: Consensus, everyone: Consensus, unvoted: Mask, n_labels: int) -> Consensus:
    """People's consensus, and everyone's on the items that no person voted on."""
    built = [to_strings([]) if c.new_texts is None else c.new_texts for c in (people, everyone)]
    label = everyone.label[unvoted]
    is_built = label >= n_labels
    used, place = np.unique(label[is_built] - n_labels, return_inverse=True)
    label[is_built] = n_labels + len(built[0]) + place
    labels = people.label.copy()
    labels[unvoted] = label
    tables = dict(people.tables)
    for name, rows in everyone.tables.items():
        rows = rows.filter(to_arrow(unvoted[to_numpy(rows["item"])]))
        tables[name] = pa.concat_tables([tables[name], rows]) if name in tables else rows
    texts = built[0], built[1].take(to_arrow(used))
    return Consensus(
        label=labels,
        confidence=np.where(unvoted, everyone.confidence, people.confidence),
        is_tie=np.where(unvoted, everyone.is_tie, people.is_tie),
        weight=people.weight,
        new_texts=pa.concat_arrays([each.cast(pa.large_string()) for each in texts]),
        tables=tables,
    )
