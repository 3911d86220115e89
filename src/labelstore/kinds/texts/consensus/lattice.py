"""A shard's word alignment as candidates to choose from, with the votes for each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from labelstore.arrays import to_arrow
from labelstore.kernels.grouping import offsets_of, ranges, totals
from labelstore.kinds.texts.alignment import align
from labelstore.kinds.texts.edits import share_of_longer
from labelstore.kinds.texts.panels import PANEL_SIZE, panel_of
from labelstore.kinds.texts.readings import TextShard
from labelstore.kinds.texts.tokens import LOOSE, Tokens, tokenise
from labelstore.records import Codes, Floats, Keys, Mask, Offsets

_PASSING = 1 / 64  # only breaks ties, toward the slot that has the same word


@dataclass(frozen=True)
class Lattice:
    """Rows are texts: first the readings, then one proposed and one gold text for each item.

    A slot is a column of an item's alignment. Every row has a cell in each slot of its item, and a
    cell holds a candidate: a word, or a gap for no word. Candidate s is the gap of slot s. The
    words come after all the gaps, and are compared without case and punctuation.
    """

    shard: TextShard
    rows: pa.Array
    """The rows' texts. A proposed or known text is empty where there is none."""
    slot_offsets: Offsets
    """Per item."""
    slot: Codes
    """Per candidate, as is the next."""
    word: Keys
    all_cells: Codes
    """Row by row, and slot by slot."""
    is_known: Mask
    """Per item."""

    @property
    def n_slots(self) -> int:
        return int(self.slot_offsets[-1])

    @property
    def is_word(self) -> Mask:
        return np.arange(len(self.slot)) >= self.n_slots

    @cached_property
    def slot_item(self) -> Codes:
        return np.arange(len(self.is_known), dtype=np.int32).repeat(np.diff(self.slot_offsets))

    @cached_property
    def cell_offsets(self) -> Offsets:
        """Per reading."""
        width = np.diff(self.slot_offsets)[self.shard.item]
        return np.cumulative_sum(width, include_initial=True)

    @property
    def cells(self) -> Codes:
        """The readings' cells."""
        return self.all_cells[: self.cell_offsets[-1]]

    @property
    def proposed(self) -> Codes:
        """Per slot: the candidate in the proposed text."""
        return self.all_cells[self.cell_offsets[-1] :][: self.n_slots]

    @property
    def known(self) -> Codes:
        """Per slot: the candidate in the known text."""
        return self.all_cells[self.cell_offsets[-1] + self.n_slots :]

    @cached_property
    def votes(self) -> Floats:
        """Per candidate."""
        return self.support(self.shard.count)

    def per_cell(self, of_reading: Floats | Offsets) -> Floats:
        return of_reading.astype(float).repeat(np.diff(self.cell_offsets))

    def per_reading(self, of_cell: Floats) -> Floats:
        return np.add.reduceat(of_cell, self.cell_offsets[:-1])

    def support(self, of_reading: Floats | Offsets) -> Floats:
        """Per candidate: the sum over the readings that have it."""
        return totals(self.cells, len(self.slot), self.per_cell(of_reading))

    def per_slot(self, of_candidate: Floats | Mask) -> Floats:
        return totals(self.slot, self.n_slots, of_candidate)

    def shares(self, of_candidate: Floats) -> Floats:
        return of_candidate / self.per_slot(of_candidate)[self.slot]

    def with_gold(self, probability: Floats) -> Floats:
        """The candidates' probabilities, set to 1 or 0 on the items that have gold."""
        is_known = self.is_known[self.slot_item]
        certain = np.where(is_known[self.slot], 0.0, probability)
        certain[self.known[is_known]] = 1
        return certain

    def tokens(self) -> Tokens:
        """The rows' words. In order, they are the cells that hold no gap."""
        return tokenise(self.rows, "word", self.shard.folding)


def lattice_of(job: tuple[TextShard, pa.Array, pa.Array]) -> Lattice:
    """Align a shard's votes first, so that the proposed and gold texts cannot affect them."""
    whole, proposed, known = job
    shard = whole.commonest(PANEL_SIZE)
    n_items, n_readings = len(shard.items), len(shard.item)
    rows = pa.concat_arrays([shard.texts, proposed, known])
    row_item = np.concatenate([shard.item, np.arange(n_items), np.arange(n_items)])
    rank = np.concatenate([_remoteness(shard), np.full(2 * n_items, np.inf)])
    order = np.lexsort((rank, row_item))

    tokens = tokenise(rows.take(to_arrow(order)), "word", shard.folding)
    word, letters = tokens.gist()
    alignment = align(word, tokens.offsets, offsets_of(row_item, n_items), letters, _PASSING)

    first_slot = alignment.slot_offsets[row_item]
    width = np.diff(alignment.slot_offsets)[row_item]
    cells = ranges(first_slot, width).astype(np.int32)
    origin = (np.cumsum(width) - width - first_slot)[order]
    cells[origin[tokens.text] + alignment.slot] = alignment.n_slots + alignment.variant
    gaps = np.arange(alignment.n_slots)
    return Lattice(
        shard,
        rows,
        alignment.slot_offsets,
        slot=np.concatenate([gaps, alignment.variant_slot], dtype=np.int32),
        word=np.concatenate([np.zeros(len(gaps), np.uint64), word[alignment.example]]),
        all_cells=cells,
        is_known=np.diff(tokens.offsets)[np.argsort(order)][n_readings + n_items :] > 0,
    )


def _remoteness(shard: TextShard) -> Floats:
    """Per reading: its distance to the item's votes. Aligning central ones first works best."""
    panel, tokens = panel_of(shard), tokenise(shard.texts, "word", LOOSE)
    length = np.diff(tokens.offsets)
    edits = panel.edits(tokens)
    return panel.total(share_of_longer(edits, length[panel.reading], length[panel.other]))
