"""Whether machines label better together than the best of them does alone.

Machines share errors far more than people do, and often too loosely to count as copies.
"""

from collections.abc import Callable

import numpy as np

from labelstore.kernels.grouping import totals
from labelstore.records import NONE, Codes, Votes

_FEWEST_CHECKED = 30


def best_alone(
    people: Votes, everyone: Votes, gold: Codes, labels_of: Callable[[Votes, Codes], Codes]
) -> int | None:
    """The machine that matches gold and people at least as often as all machines together do.

    Together they are scored in two folds, each by a fit that has only their votes on its items.
    """
    assert everyone.is_machine is not None
    by_machine = np.append(everyone.is_machine, False)[everyone.annotator]
    n_machines = totals(everyone.item[by_machine], everyone.n_items)
    has_person = np.diff(people.offsets) > 0
    checked = np.flatnonzero((n_machines > 1) & (has_person | (gold != NONE)))
    if len(checked) < _FEWEST_CHECKED or has_person[n_machines > 1].all():
        return None

    reference = np.where(gold == NONE, labels_of(people, gold), gold)
    checked = checked[reference[checked] != NONE]
    is_checked, together = np.zeros((2, everyone.n_items), bool)
    for fold in (checked[0::2], checked[1::2]):
        hidden = np.isin(np.arange(everyone.n_items), fold)
        fit_on = everyone.select(by_machine | ~hidden[everyone.item])
        labels = labels_of(fit_on, np.where(hidden, NONE, gold).astype(np.int32))
        together[fold], is_checked[fold] = labels[fold] == reference[fold], True

    scored = everyone.select(by_machine & is_checked[everyone.item])
    lead = (scored.label == reference[scored.item]).astype(int) - together[scored.item]
    leads = totals(scored.annotator, everyone.n_annotators, lead)
    leads[totals(scored.annotator, everyone.n_annotators) < _FEWEST_CHECKED] = -1
    return int(leads.argmax()) if leads.max() >= 0 else None


def led_by(machine: int, people: Votes, everyone: Votes) -> Votes:
    """Where it voted and no person did, the other machines' votes are left out."""
    is_led = np.zeros(everyone.n_items, bool)
    is_led[everyone.item[everyone.annotator == machine]] = True
    is_led &= np.diff(people.offsets) == 0
    return everyone.select(~is_led[everyone.item] | (everyone.annotator == machine))
