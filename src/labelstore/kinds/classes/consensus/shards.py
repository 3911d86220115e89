"""Class votes in shards of whole items, and the E-step that sums over the shards.

A round reads one shard at a time and adds to tables whose size does not depend on the number of
items. A state is a class, or a subtype of one.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from labelstore.kernels.compiled import in_threads
from labelstore.kernels.grouping import slices
from labelstore.kinds.classes.consensus.class_votes import ClassVotes
from labelstore.kinds.classes.consensus.kernels import add_rows, expect
from labelstore.records import NONE, Codes, Floats, Keys, Mask, Offsets

MAX_TABLE = 1 << 25
"""The most numbers in a table of responses x states, unless there are more votes than this."""
_SHARD = 1 << 17  # numbers in a table of items x states, to stay in the processor's cache
_MAX_PARTS = 16


@dataclass(frozen=True)
class ClassShard:
    items: slice
    offsets: Offsets
    """Its i-th item has the votes from offsets[i] up to offsets[i + 1]."""
    annotator: Codes
    """Per vote, as are the next three."""
    label: Codes
    response: Codes
    row: Codes
    """The row of the table of expected counts that the vote adds to."""
    known: Codes
    """Per item, as are the next three."""
    keys: Keys
    is_informative: Mask
    influence: Floats
    start_cells: tuple[Codes, Codes, Floats]
    """The item, label and share of each class that was voted for."""

    def shares(self, n_classes: int) -> Floats:
        """Where every fit starts, as [item, 1, class]."""
        item, label, share = self.start_cells
        shares = np.full((len(self.known), 1, n_classes), 1e-30)
        shares[item, 0, label] = share
        return shares

    def pinned(self, posterior: Floats) -> Floats:
        """The posterior, changed in place so that gold classes are certain."""
        items = np.flatnonzero(self.known != NONE)
        subtypes = posterior[items, :, self.known[items]]
        posterior[items] = 0
        posterior[items, :, self.known[items]] = subtypes / subtypes.sum(axis=1, keepdims=True)
        return posterior


Posterior = Callable[[ClassShard], Floats]
"""Gives a shard's probabilities as [item, subtype, class]."""


@dataclass(frozen=True)
class Parameters:
    """A fitted model, which is also its own `Posterior`."""

    likelihood: Floats
    """P(response | subtype, class) as float32 [response, subtype, class]."""
    prior: Floats
    """P(subtype, class), on any scale."""

    def __call__(self, shard: ClassShard) -> Floats:
        posterior = np.empty((len(shard.known), *self.prior.shape))
        likelihood, prior = flat(self.likelihood), self.prior.ravel()
        expect(shard.offsets, shard.response, likelihood, prior, flat(posterior))
        return posterior


@dataclass(frozen=True)
class ExpectedCounts:
    """Expected numbers of votes and items under a posterior."""

    votes: Floats
    """On informative items, as [response, subtype, class]."""
    checked: Floats | None
    """The same for the votes that `ClassVotes.is_checked` marks. `votes` excludes them."""
    items: Floats
    """As [subtype, class]."""


@dataclass(frozen=True)
class Shards:
    each: list[ClassShard]
    shape: tuple[int, int, int, int]
    """Of the counts: 2 if checked votes are counted apart, else 1; responses; subtypes; classes."""
    n_parts: int
    """Parts are summed in threads. Their number depends only on the data, so results repeat."""

    @classmethod
    def of(cls, votes: ClassVotes, n_subtypes: int, checked_apart: bool = False) -> Shards:
        cells, response = votes.cells, votes.responses.of_vote
        n_responses, n_states = len(votes.responses.label), n_subtypes * votes.n_classes
        apart = checked_apart and bool(votes.is_checked.any())
        row = np.where(votes.is_checked, response + n_responses, response) if apart else response

        def shard(items: slice) -> ClassShard:
            offsets = votes.offsets[items.start : items.stop + 1]
            cast = slice(offsets[0], offsets[-1])
            held = slice(*cells.item.searchsorted(np.array([items.start, items.stop], np.int32)))
            return ClassShard(
                items=items,
                offsets=offsets - offsets[0],
                annotator=votes.annotator[cast],
                label=votes.label[cast],
                response=response[cast],
                row=row[cast],
                known=votes.known[items],
                keys=votes.item_keys[items],
                is_informative=votes.is_informative[items],
                influence=votes.influence[items],
                start_cells=(cells.item[held] - items.start, cells.label[held], votes.start[held]),
            )

        each = [shard(items) for items in slices(votes.n_items, _SHARD // n_states)]
        # Each part allocates its own tables, which pays off only with enough votes.
        affordable = 2 * MAX_TABLE // (n_responses * n_states)
        n_parts = min(affordable, len(votes) // (10 * n_responses), len(each), _MAX_PARTS) or 1
        return cls(each, (1 + apart, n_responses, n_subtypes, votes.n_classes), n_parts)

    def count(self, posterior: Posterior, limit_influence: bool = False) -> ExpectedCounts:
        """The E-step. With `limit_influence`, each item's votes are weighted by its influence."""

        def count_part(part: int) -> tuple[Floats, Floats]:
            votes, items = np.zeros(self.shape), np.zeros(self.shape[2:])
            for shard in self.each[part :: self.n_parts]:
                probabilities = shard.pinned(posterior(shard))
                items += np.einsum("imk->mk", probabilities)
                probabilities[~shard.is_informative] = 0
                if limit_influence:
                    probabilities *= shard.influence[:, None, None]
                sums = votes.reshape(-1, items.size)
                add_rows(shard.offsets, shard.row, flat(probabilities), sums)
            return votes, items

        (votes, items), *others = in_threads(count_part, range(self.n_parts))
        for more_votes, more_items in others:
            votes += more_votes
            items += more_items
        return ExpectedCounts(votes[0], votes[1] if len(votes) > 1 else None, items)


def flat(table: Floats) -> Floats:
    return table.reshape(len(table), -1)
