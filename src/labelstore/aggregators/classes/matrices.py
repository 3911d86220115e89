"""Expectation-maximisation for models that give each annotator a confusion matrix.

Items pass through in blocks, so no table of items x classes is ever held.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from labelstore.aggregators.beliefs import Beliefs
from labelstore.aggregators.classes.poll import Poll
from labelstore.aggregators.classes.rounds import settle
from labelstore.kernels.compiled import in_threads
from labelstore.kernels.confusion import add_rows, expect
from labelstore.kernels.grouping import slices, totals
from labelstore.records import NONE, Codes, Floats

MAX_CLASSES = 100
_MAX_TABLE = 1 << 25  # numbers in a table of answers x states, unless the votes are more still
_BLOCK = 1 << 17  # numbers in a block of items x states, to stay in the processor's cache
_MAX_SHARDS = 16
_LISTED = 1e-3  # a class less likely than this gets no cell

Posterior = Callable[[slice], Floats]
"""From a range of items to their probabilities as [item, subtype, class]."""


@dataclass(frozen=True)
class Counts:
    """Expected numbers under a posterior."""

    votes: Floats
    """On items that teach, as [answer, subtype, class]."""
    items: Floats
    """As [subtype, class]."""


def room_for_subtypes(poll: Poll) -> int:
    """How many subtypes of each class are affordable; 0 if not even plain matrices are."""
    if poll.n_classes > MAX_CLASSES:
        return 0
    return max(_MAX_TABLE, len(poll.votes)) // (len(poll.answers.label) * poll.n_classes)


@dataclass(frozen=True)
class Matrices:
    poll: Poll
    n_subtypes: int = 1

    def fit(
        self, counts: Counts, model: Callable[[Counts], Posterior], rounds: int | None = None
    ) -> Beliefs:
        """Alternate between the model that the counts imply and the counts that it expects."""
        stride = counts.votes.size // (4 * _BLOCK) | 1  # a sample of a large table is enough

        def step() -> float:
            before = counts.votes[::stride].copy()
            self.count(model(counts), into=counts)
            return float(np.abs(counts.votes[::stride] - before).sum() / (before.sum() + 1))

        settle(step, rounds)
        sizes = counts.items.sum(axis=0) + 1
        prior = sizes / sizes.sum()
        weight = self.poll.informedness(self.n_right(counts), prior)
        posterior = model(counts)

        def likely(items: slice) -> Beliefs:
            block = np.einsum("imk->ik", posterior(items)).ravel()
            listed = np.flatnonzero(block > _LISTED).astype(np.int32)
            item, label = np.divmod(listed, self.poll.n_classes)
            return Beliefs(item, label, block[listed].astype(np.float32), prior, weight)

        return Beliefs.in_blocks(likely, self._blocks())

    def posterior(self, likelihood: Floats, prior: Floats) -> Posterior:
        """From float32 P(answer | subtype, class) and unscaled P(subtype, class)."""
        offsets, answer = self.poll.votes.offsets, self.poll.answers.of_vote
        likelihood = _flat(likelihood)

        def of(items: slice) -> Floats:
            block = np.empty((items.stop - items.start, *prior.shape))
            expect(offsets[items.start :], answer, likelihood, prior.ravel(), _flat(block))
            return block

        return of

    def shares(self, items: slice) -> Floats:
        """Where every fit starts, as [item, 1, class]."""
        cells = self.poll.cells
        held = slice(*cells.item.searchsorted(np.array([items.start, items.stop], np.int32)))
        block = np.full((items.stop - items.start, 1, self.poll.n_classes), 1e-100)
        block[cells.item[held] - items.start, 0, cells.label[held]] = self.poll.start[held]
        return block

    def count(
        self, posterior: Posterior, into: Counts | None = None, weight: Floats | None = None
    ) -> Counts:
        """An item with a known answer counts as that class. `weight` scales each item's votes."""
        poll, shape = self.poll, (self.n_subtypes, self.poll.n_classes)
        offsets, answers = poll.votes.offsets, poll.answers

        def empty() -> Counts:
            return Counts(np.empty((len(answers.label), *shape)), np.empty(shape))

        def count_shard(shard: int) -> Counts:
            counts = empty() if shard else into or empty()
            counts.votes[:] = counts.items[:] = 0
            for items in blocks[shard::n_shards]:
                block = _pin(posterior(items), poll.known[items])
                counts.items[:] += np.einsum("imk->mk", block)
                block[~poll.teaches[items]] = 0
                if weight is not None:
                    block *= weight[items, None, None]
                add_rows(offsets[items.start :], answers.of_vote, _flat(block), _flat(counts.votes))
            return counts

        # Each shard has a table of its own, which only enough votes repay.
        blocks, n_answers = self._blocks(), len(answers.label)
        affordable = 2 * _MAX_TABLE // (n_answers * self.n_subtypes * poll.n_classes)
        repaid = len(poll.votes) // (10 * n_answers)
        n_shards = min(affordable, repaid, len(blocks), _MAX_SHARDS) or 1
        total, *others = in_threads(count_shard, range(n_shards))
        for counts in others:
            total.votes[:] += counts.votes
            total.items[:] += counts.items
        return total

    def summed(self, counts: Counts, group: Codes, n_groups: int) -> Floats:
        """The counts of votes, summed over each group of answers."""
        sums = np.zeros((n_groups, *counts.items.shape))
        add_rows(np.arange(len(group) + 1), group, _flat(counts.votes), _flat(sums))
        return sums

    def n_right(self, counts: Counts) -> Floats:
        """Per annotator: the expected number of their votes that are right."""
        answers = self.poll.answers
        right = counts.votes[np.arange(len(answers.label)), :, answers.label].sum(axis=1)
        return totals(answers.annotator, self.poll.votes.n_annotators, right)

    def _blocks(self) -> list[slice]:
        return slices(self.poll.n_items, _BLOCK // (self.n_subtypes * self.poll.n_classes))


def _flat(table: Floats) -> Floats:
    return table.reshape(len(table), -1)


def _pin(block: Floats, known: Codes) -> Floats:
    items = np.flatnonzero(known != NONE)
    subtypes = block[items, :, known[items]]
    block[items] = 0
    block[items, :, known[items]] = subtypes / subtypes.sum(axis=1, keepdims=True)
    return block
