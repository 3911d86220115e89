"""Consensus on multi-label votes, by any method for classes.

Each class that anyone ticked on an item becomes a yes-or-no question to all who voted there.
Classes that are about equally common form a pool, whose questions are answered together. Up to two
more questions for each item and pool, to which all say no, stand for the classes that nobody
ticked. So the cost follows the ticks and not the number of classes.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from labelstore.kernels.coding import Coded
from labelstore.kernels.grouping import Integers, totals
from labelstore.kernels.hashing import mix
from labelstore.kernels.tally import TIE, leaders
from labelstore.kinds.classes import consensus as classes
from labelstore.kinds.classes.consensus.beliefs import (
    NEGLIGIBLE,
    cells_of,
    doubted,
    relative_weight,
)
from labelstore.kinds.sets import set_texts
from labelstore.kinds.sets.consensus.questions import PoolQuestions, cell_keys
from labelstore.kinds.sets.ticks import Members, TickTally
from labelstore.records import (
    NONE,
    Codes,
    Consensus,
    Floats,
    Keys,
    Mask,
    MethodOptions,
    Votes,
)

_POOL_RANGE = 3  # a pool's commonest class is at most this many times as common as its rarest
_MOST_POOLS = 3
_FEW_ITEMS = 20


@dataclass(frozen=True)
class TickBeliefs:
    """The probability that a class applies to an item, for each cell of `ticks`."""

    ticks: TickTally
    probability: Floats
    missed: Floats
    """Per item: the probability that a class applies which nobody ticked; NaN without votes."""
    prior: Floats
    """Per class: the probability that it applies, before any vote."""
    weight: Floats

    def posterior(self, items: NDArray[np.integer]) -> Floats:
        """P(the class applies) as float32 [row, class]; the prior for an item without votes."""
        row, cell = cells_of(items, self.ticks.item)
        label = self.ticks.label[cell]
        unticked = self.prior.sum() - totals(row, len(items), self.prior[label])
        scale = np.fmin(self.missed[items] / np.maximum(unticked, NEGLIGIBLE), 1)
        posterior = np.outer(scale.astype(np.float32), self.prior.astype(np.float32))
        posterior[row, label] = self.probability[cell]
        return np.clip(posterior, NEGLIGIBLE, 1 - NEGLIGIBLE)

    def log_likelihood(self, items: NDArray[np.integer], doubt: Floats | float = 0) -> Floats:
        """log P(votes | it applies) - log P(votes | it does not), as float32 [row, class]."""
        prior = self.prior.astype(np.float32)
        posterior = doubted(self.posterior(items), prior, doubt)
        return np.log(posterior / (1 - posterior) * ((1 - prior) / prior))


def beliefs(method: str, votes: Votes, known: Codes) -> TickBeliefs:
    """`known` helps the fit, but is not copied in."""
    members = Members.of(votes.labels)
    ticks = TickTally.of(votes, members)
    pool_of = _pools(votes, ticks)
    probability, none_missed = np.zeros(len(ticks.item)), np.ones(votes.n_items)
    answers, weight = ticks.answers(votes), np.zeros(votes.n_annotators)
    for pool in np.unique(pool_of) if len(pool_of) else [0]:
        asked = PoolQuestions.of(votes, ticks, pool_of == pool)
        found = classes.beliefs(
            method, asked.as_votes(answers), asked.known_answers(members, known)
        )
        is_yes = np.zeros(len(asked.cells) + len(asked.items))
        is_yes[found.item] = np.where(found.label, found.probability, 1 - found.probability)
        probability[asked.cells], missed = np.split(is_yes, [len(asked.cells)])
        np.multiply.at(none_missed, asked.items, 1 - missed)
        weight += relative_weight(votes, found.weight) * ticks.count[asked.cells].sum()

    voted = np.diff(votes.offsets) > 0
    prior = (totals(ticks.label, votes.n_classes, probability) + 0.5) / (voted.sum() + 1)
    return TickBeliefs(ticks, probability, np.where(voted, 1 - none_missed, np.nan), prior, weight)


def _pools(votes: Votes, ticks: TickTally) -> Codes:
    """Per class: its pool. One tick is more often a slip for a rare class than a common one."""
    has_majority = 2 * ticks.count > np.diff(votes.offsets)[ticks.item]
    n_items = totals(ticks.label, votes.n_classes, has_majority) + _FEW_ITEMS
    steps = np.log(n_items.max(initial=1) / n_items) // np.log(_POOL_RANGE)
    pools: Codes = np.minimum(steps, _MOST_POOLS - 1).astype(np.int32)
    return pools


def aggregate(method: str, votes: Votes, known: Codes, options: MethodOptions) -> Consensus:
    """The classes that are more likely than not. The confidence is for the set as a whole."""
    found, members = beliefs(method, votes, known), Members.of(votes.labels)
    item, label, probability = found.ticks.item, found.ticks.label, found.probability
    is_even = np.abs(2 * probability - 1) <= TIE
    heads = cell_keys(votes, found.ticks) & np.uint64(1) == 1
    chosen = np.where(is_even, heads, probability > 0.5)
    is_tie = totals(item, votes.n_items, is_even) > 0

    def chance_of(ticked: Mask) -> Floats:
        each = np.clip(np.where(ticked, probability, 1 - probability), NEGLIGIBLE, 1 - NEGLIGIBLE)
        chance: Floats = np.exp(totals(item, votes.n_items, np.log(each))) * (1 - found.missed)
        return chance

    possible: Floats = np.ones(votes.n_items)
    if np.diff(members.offsets)[votes.label].all():  # no vote is empty, so no consensus may be
        likeliest, is_shared = leaders(votes, item, label, probability)
        bare = (totals(item, votes.n_items, chosen) == 0) & (likeliest != NONE)
        chosen[likeliest[bare]] = True
        is_tie |= bare & is_shared
        possible -= chance_of(np.zeros_like(chosen))

    confidence = np.minimum(chance_of(chosen) / possible, 1)
    code, new_texts = _coded(votes, members, item[chosen], label[chosen])
    return Consensus(code, confidence, is_tie, relative_weight(votes, found.weight), new_texts)


def _coded(votes: Votes, members: Members, item: Codes, label: Codes) -> tuple[Codes, pa.Array]:
    """Each item's code for the set of its labels, and the texts of the sets that have none yet."""
    labels, n_classes = votes.labels, votes.n_classes

    def set_keys(owner: Integers, label: Codes, size: int) -> Keys:
        keys = np.zeros(size, np.uint64)
        np.add.at(keys, owner, mix(labels.keys)[label])
        return keys

    n_sets = len(labels) - n_classes
    voted = np.flatnonzero(np.diff(votes.offsets))
    given = set_keys(*members.expand(np.arange(n_classes, len(labels))), n_sets)
    keys = np.concatenate([given, set_keys(item, label, votes.n_items)[voted]])
    _, first, distinct = np.unique(keys, return_index=True, return_inverse=True)
    is_new = first >= n_sets
    code = np.full(votes.n_items, NONE, np.int32)
    code[voted] = np.where(is_new, len(labels) + np.cumsum(is_new) - 1, n_classes + first)[
        distinct[n_sets:]
    ]

    examples = voted[first[is_new] - n_sets]
    row, tick = cells_of(examples, item)
    return code, set_texts(row, Coded(label[tick], labels.texts[:n_classes]), len(examples))
