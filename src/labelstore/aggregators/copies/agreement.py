"""How far two sides' votes agree on the items that both voted on, beyond chance."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from labelstore.kernels.coding import row_keys
from labelstore.kernels.grouping import totals
from labelstore.records import Codes, Floats, Mask


@dataclass(frozen=True)
class Side:
    """Some of the votes on a sample of items."""

    item: Codes
    annotator: Codes
    label: Codes
    weight: Floats

    def select(self, keep: Mask) -> Side:
        return Side(self.item[keep], self.annotator[keep], self.label[keep], self.weight[keep])


@dataclass(frozen=True)
class Agreement:
    """Between a vote of each side on one item, as a mean over the items."""

    n_comparisons: int
    """Of the first side's votes with a different vote."""
    chance: float
    excess: float
    """The share of equal votes, less `chance`."""
    error: float
    """The standard error of the share of equal votes."""

    @property
    def disagreement(self) -> float:
        return max(1 - self.chance - self.excess, 0)

    @property
    def discord(self) -> float:
        """1 - kappa."""
        return self.disagreement / max(1 - self.chance, 1e-9)


def agreement(one: Side, other: Side) -> Agreement:
    """A side may be compared with itself. A vote is then never paired with itself."""
    items, item = np.unique(np.append(one.item, other.item), return_inverse=True)
    labels, label = np.unique(np.append(one.label, other.label), return_inverse=True)
    cells, cell = np.unique(item * len(labels) + label, return_inverse=True)
    cell_item, cell_label = np.divmod(cells, max(len(labels), 1))
    ones, others = slice(len(one.item)), slice(len(one.item), None)
    weights = (
        totals(cell[ones], len(cells), one.weight),
        totals(cell[others], len(cells), other.weight),
    )
    sums = [totals(cell_item, len(items), each) for each in weights]
    selves = totals(item[ones], len(items), one.weight**2) * (one is other)
    pairs = sums[0] * sums[1] - selves
    paired = pairs > 1e-9
    if not paired.any():
        return Agreement(0, 0, 0, np.inf)

    def over_paired(values: Floats, whole: Floats) -> Floats:
        return np.divide(values, whole, out=np.zeros(len(values)), where=whole > 1e-9)

    # An item weighs as much as one of its pairs of votes does, however many it has.
    counts = totals(item[ones], len(items)), totals(item[others], len(items))
    say = over_paired(pairs * paired, counts[0] * (counts[1] - (one is other)))
    say /= say.sum()
    equal = over_paired(totals(cell_item, len(items), weights[0] * weights[1]) - selves, pairs)
    shares = [over_paired(w, total[cell_item]) for w, total in zip(weights, sums, strict=True)]
    habits = [totals(cell_label, len(labels), share * say[cell_item]) for share in shares]
    chance, mean = float(habits[0] @ habits[1]), float(say @ equal)
    error = np.sqrt(say**2 @ (equal - mean) ** 2 + say.max() ** 2)
    n_comparisons = int((counts[0] - (one is other)) @ paired)
    return Agreement(n_comparisons, chance, mean - chance, float(error))


def foretold_excess(one: Side, other: Side) -> float:
    """How far two of `other`'s votes agree beyond chance when `one` answered their items alike.

    The items differ, so this is the part of their agreement that those answers explain.
    """
    items, first, n_votes = np.unique(one.item, return_index=True, return_counts=True)
    first += items % n_votes  # its members take turns
    other = other.select(np.isin(other.item, items))
    given = one.label[first][items.searchsorted(other.item)]
    answers, answer = np.unique(given, return_inverse=True)

    def n_pairs(*columns: Codes) -> Floats:
        """Per answer of `one`: the ordered pairs of votes that are equal in these columns."""
        _, row, count = np.unique(row_keys(*columns), return_index=True, return_counts=True)
        return totals(answer[row], len(answers), count**2)

    pairs = n_pairs(given) - n_pairs(other.item)
    equal = n_pairs(given, other.label) - n_pairs(other.item, other.label)
    chance = n_pairs(other.label).sum() / len(given) ** 2
    share = totals(answer, len(answers)) / len(given)
    return float(share @ ((equal - chance * pairs) / np.maximum(pairs, 1)))
