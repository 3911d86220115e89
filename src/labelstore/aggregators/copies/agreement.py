"""How far two sets of votes agree beyond chance, on the items that both cover."""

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
    """The agreement between one vote from each side on the same item, averaged over items."""

    n_comparisons: int
    """How many of the first side's votes have another vote to be compared with."""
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

    # An item gets the mean weight of its pairs, so one with many votes does not dominate.
    counts = totals(item[ones], len(items)), totals(item[others], len(items))
    item_weight = over_paired(pairs * paired, counts[0] * (counts[1] - (one is other)))
    item_weight /= item_weight.sum()
    equal = over_paired(totals(cell_item, len(items), weights[0] * weights[1]) - selves, pairs)
    shares = [over_paired(w, total[cell_item]) for w, total in zip(weights, sums, strict=True)]
    habits = [totals(cell_label, len(labels), share * item_weight[cell_item]) for share in shares]
    chance, mean = float(habits[0] @ habits[1]), float(item_weight @ equal)
    error = np.sqrt(item_weight**2 @ (equal - mean) ** 2 + item_weight.max() ** 2)
    n_comparisons = int((counts[0] - (one is other)) @ paired)
    return Agreement(n_comparisons, chance, mean - chance, float(error))


def explained_excess(one: Side, other: Side) -> float:
    """The part of `other`'s agreement beyond chance that `one`'s labels explain.

    It compares pairs of `other`'s votes on different items to which `one` gave the same label.
    """
    items, first, n_votes = np.unique(one.item, return_index=True, return_counts=True)
    first += items % n_votes  # use one vote per item, and vary whose it is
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
