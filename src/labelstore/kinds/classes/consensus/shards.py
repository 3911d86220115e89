"""A poll in shards of whole items, and the counts that a round of fitting sums over them.

A round reads one shard at a time and adds to tables whose size does not depend on the number of
items. A shard holds all that its part of the sum needs.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from labelstore.kernels.compiled import in_threads
from labelstore.kernels.confusion import add_rows, expect
from labelstore.kernels.grouping import slices
from labelstore.kinds.classes.consensus.poll import Poll
from labelstore.records import NONE, Codes, Floats, Keys, Mask, Offsets

MAX_TABLE = 1 << 25
"""Numbers in a table of answers x states, unless the votes are more still."""
_SHARD = 1 << 17  # numbers in a table of items x states, to stay in the processor's cache
_MAX_PARTS = 16


@dataclass(frozen=True)
class Shard:
    items: slice
    offsets: Offsets
    """Its i-th item has the votes from offsets[i] up to offsets[i + 1]."""
    annotator: Codes
    """Per vote, as are the next three."""
    label: Codes
    answer: Codes
    row: Codes
    """Where the vote is counted: see `Counts.votes`."""
    known: Codes
    """Per item, as are the next three."""
    keys: Keys
    teaches: Mask
    say: Floats
    start_cells: tuple[Codes, Codes, Floats]
    """The item, label and share of each class that was voted for."""

    def shares(self, n_classes: int) -> Floats:
        """Where every fit starts, as [item, 1, class]."""
        item, label, share = self.start_cells
        shares = np.full((len(self.known), 1, n_classes), 1e-30)
        shares[item, 0, label] = share
        return shares

    def pinned(self, posterior: Floats) -> Floats:
        """The posterior, changed in place so that known answers are certain."""
        items = np.flatnonzero(self.known != NONE)
        subtypes = posterior[items, :, self.known[items]]
        posterior[items] = 0
        posterior[items, :, self.known[items]] = subtypes / subtypes.sum(axis=1, keepdims=True)
        return posterior


Posterior = Callable[[Shard], Floats]
"""Gives a shard's probabilities as [item, subtype, class]."""


@dataclass(frozen=True)
class Parameters:
    """A fitted model, which is also its own `Posterior`."""

    likelihood: Floats
    """P(answer | subtype, class) as float32 [answer, subtype, class]."""
    prior: Floats
    """P(subtype, class), on any scale."""

    def __call__(self, shard: Shard) -> Floats:
        posterior = np.empty((len(shard.known), *self.prior.shape))
        likelihood, prior = flat(self.likelihood), self.prior.ravel()
        expect(shard.offsets, shard.answer, likelihood, prior, flat(posterior))
        return posterior


@dataclass(frozen=True)
class Counts:
    """Expected numbers under a posterior. Those of two shards add up."""

    votes: Floats
    """On items that teach, as [answer, subtype, class]."""
    checked: Floats | None
    """The same for the votes that `Poll.is_checked` marks, which `votes` then leaves out."""
    items: Floats
    """As [subtype, class]."""


@dataclass(frozen=True)
class Shards:
    each: list[Shard]
    shape: tuple[int, int, int, int]
    """Of the counts of votes: 1, or 2 with checked ones apart; answers; subtypes; classes."""
    n_parts: int
    """Parts are summed side by side. The data alone set their number, so sums repeat anywhere."""

    @classmethod
    def of(cls, poll: Poll, n_subtypes: int, checked_apart: bool = False) -> Shards:
        votes, cells, answer = poll.votes, poll.cells, poll.answers.of_vote
        n_answers, n_states = len(poll.answers.label), n_subtypes * poll.n_classes
        apart = checked_apart and bool(poll.is_checked.any())
        row = np.where(poll.is_checked, answer + n_answers, answer) if apart else answer

        def shard(items: slice) -> Shard:
            offsets = votes.offsets[items.start : items.stop + 1]
            cast = slice(offsets[0], offsets[-1])
            held = slice(*cells.item.searchsorted(np.array([items.start, items.stop], np.int32)))
            return Shard(
                items=items,
                offsets=offsets - offsets[0],
                annotator=votes.annotator[cast],
                label=votes.label[cast],
                answer=answer[cast],
                row=row[cast],
                known=poll.known[items],
                keys=votes.item_keys[items],
                teaches=poll.teaches[items],
                say=poll.say[items],
                start_cells=(cells.item[held] - items.start, cells.label[held], poll.start[held]),
            )

        each = [shard(items) for items in slices(poll.n_items, _SHARD // n_states)]
        # Each part has tables of its own, which only enough votes repay.
        affordable = 2 * MAX_TABLE // (n_answers * n_states)
        n_parts = min(affordable, len(votes) // (10 * n_answers), len(each), _MAX_PARTS) or 1
        return cls(each, (1 + apart, n_answers, n_subtypes, poll.n_classes), n_parts)

    def count(self, posterior: Posterior, limit_say: bool = False) -> Counts:
        """With `limit_say`, each item's votes weigh its `say`."""

        def count_part(part: int) -> tuple[Floats, Floats]:
            votes, items = np.zeros(self.shape), np.zeros(self.shape[2:])
            for shard in self.each[part :: self.n_parts]:
                probabilities = shard.pinned(posterior(shard))
                items += np.einsum("imk->mk", probabilities)
                probabilities[~shard.teaches] = 0
                if limit_say:
                    probabilities *= shard.say[:, None, None]
                sums = votes.reshape(-1, items.size)
                add_rows(shard.offsets, shard.row, flat(probabilities), sums)
            return votes, items

        (votes, items), *others = in_threads(count_part, range(self.n_parts))
        for more_votes, more_items in others:
            votes += more_votes
            items += more_items
        return Counts(votes[0], votes[1] if len(votes) > 1 else None, items)


def flat(table: Floats) -> Floats:
    return table.reshape(len(table), -1)
