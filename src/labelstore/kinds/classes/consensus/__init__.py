"""Consensus on class labels. Each module of `methods` is one method, named after it."""

from dataclasses import replace

import numpy as np

from labelstore.kernels.grouping import totals
from labelstore.kinds.classes.consensus.beliefs import Beliefs
from labelstore.kinds.classes.consensus.class_votes import ClassVotes
from labelstore.kinds.classes.registry import METHODS
from labelstore.records import Codes, Consensus, MethodOptions, Votes


def aggregate(method: str, votes: Votes, known: Codes, options: MethodOptions) -> Consensus:
    return beliefs(method, votes, known).consensus(votes)


def beliefs(method: str, votes: Votes, known: Codes) -> Beliefs:
    """Each item's distribution over the classes. `known` helps the fit, but is not copied in."""
    compact = ClassVotes.of(votes, known)
    if compact.n_classes < 2 or not compact.n_items:
        method = "majority"
    found = _uphold_newcomers(compact, METHODS.load(method)(compact))
    prior = np.full(votes.n_classes, 0.5 / max(compact.n_items, votes.n_classes, 1))
    prior[compact.task_class] = found.prior
    return replace(
        found,
        item=compact.task_item[found.item],
        label=compact.task_class[found.label],
        prior=prior / prior.sum(),
        weight=found.weight[1:],
    )


def _uphold_newcomers(votes: ClassVotes, found: Beliefs) -> Beliefs:
    """Fall back to vote shares where only new annotators voted and the fit overruled them all.

    Their skill is unknown, so a fit may prefer a class that nobody gave just because it is common.
    """
    cells = votes.cells
    is_new = (votes.n_votes <= 1)[votes.annotator]
    if not is_new.any():
        return found
    size = np.diff(votes.offsets)
    upheld = totals(votes.item, votes.n_items, is_new) == size
    if votes.labels.ordered:  # votes that differ may point to a class between them
        upheld &= totals(cells.item, votes.n_items) == 1
    believed, voted = (
        (each.item.astype(np.int64) * votes.n_classes + each.label)[upheld[each.item]]
        for each in (found, cells)
    )
    theirs = found.probability[upheld[found.item]] * np.isin(believed, voted)
    upheld &= totals(believed // votes.n_classes, votes.n_items, theirs) <= 0.5

    kept, added = ~upheld[found.item], np.flatnonzero(upheld[cells.item])
    item, n_votes = cells.item[added], size[cells.item[added]]
    at = found.item[kept].searchsorted(item)
    share = cells.count[added] / n_votes * (n_votes + 1) / (n_votes + 2)
    return replace(
        found,
        item=np.insert(found.item[kept], at, item),
        label=np.insert(found.label[kept], at, cells.label[added]),
        probability=np.insert(found.probability[kept], at, share),
    )
