"""Which items one more vote is worth most on."""

import numpy as np

from labelstore.protocols.learning import Material
from labelstore.records import Floats, Mask


def worth_of_a_vote(material: Material, doubt: Floats, is_checked: Mask) -> Floats:
    """Per item: the chance that its best label is wrong, over the root of its number of votes.

    Many votes that still disagree say that the next will settle little. An item that neither a
    second vote nor a model has checked gets 1 more, and so comes first: annotators are learnt from
    second votes, and if only doubtful items had them, everyone would look worse than they are.
    """
    n_votes = np.diff(material.independent.offsets)
    worth: Floats = doubt / np.sqrt(np.maximum(n_votes, 1)) + ((n_votes < 2) & ~is_checked)
    return worth
