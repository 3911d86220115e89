"""Uses people's votes to decide which machines label the items that no person voted on.

Machines share errors far more than people do, but often too loosely to be detected as copies.
"""

import numpy as np

from labelstore.kernels.grouping import ratio, totals
from labelstore.kernels.tally import tally
from labelstore.protocols.kind import Kind
from labelstore.records import NONE, Codes, MethodOptions, Votes

_FEWEST_CHECKED = 30
_SLIGHT = 0.05


def are_checked_fairly(people: Votes, everyone: Votes) -> bool:
    """Whether the items that people voted on are a fair sample for scoring the machines.

    Each machine must agree with the other machines as often on those items as on the rest. People
    are often sent the items on which machines disagree, where the best may look the worst.
    """
    assert everyone.is_machine is not None
    votes = everyone.select(np.append(everyone.is_machine, False)[everyone.annotator])
    cells, n_others = tally(votes), np.diff(votes.offsets)[votes.item] - 1
    seconded = (cells.count[cells.cell] - 1) / np.maximum(n_others, 1)
    has_person = (np.diff(people.offsets) > 0)[votes.item]
    n_checked, n_other = sizes = [
        totals(votes.annotator, votes.n_annotators, (n_others > 0) & side)
        for side in (has_person, ~has_person)
    ]
    checked, other = (
        ratio(totals(votes.annotator, votes.n_annotators, seconded * side), size)
        for side, size in zip((has_person, ~has_person), sizes, strict=True)
    )
    by_luck = 0.4 * np.sqrt(1 / np.maximum(n_checked, 1) + 1 / np.maximum(n_other, 1))
    return not (np.abs(checked - other) > np.maximum(3 * by_luck, _SLIGHT)).any()


def best_alone(kind: Kind, people: Votes, everyone: Votes, gold: Codes) -> int | None:
    """The machine that matches gold and people at least as often as the machines' consensus.

    That consensus is scored in two folds, each with people's votes and gold hidden on its items.
    """
    assert everyone.is_machine is not None
    by_machine = np.append(everyone.is_machine, False)[everyone.annotator]
    n_machines = totals(everyone.item[by_machine], everyone.n_items)
    has_person = np.diff(people.offsets) > 0
    checked = np.flatnonzero((n_machines > 1) & (has_person | (gold != NONE)))
    if len(checked) < _FEWEST_CHECKED or has_person[n_machines > 1].all():
        return None

    def labels_of(votes: Votes, known: Codes) -> Codes:
        label = kind.aggregate("auto", votes, known, MethodOptions()).label
        # Codes of newly built labels differ from fit to fit, so they cannot be compared.
        return np.where(label < len(votes.labels), label, NONE)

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
    """Drop the other machines' votes from the items that `machine` voted on and no person did."""
    is_led = np.zeros(everyone.n_items, bool)
    is_led[everyone.item[everyone.annotator == machine]] = True
    is_led &= np.diff(people.offsets) == 0
    return everyone.select(~is_led[everyone.item] | (everyone.annotator == machine))
