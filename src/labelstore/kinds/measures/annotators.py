"""Scoring annotators against the other votes, from one similarity for each vote."""

import numpy as np
from numpy.typing import NDArray

from labelstore.kernels.grouping import ratio, totals
from labelstore.records import NONE, Floats, Mask, Votes

_Z = 1.959964  # for 95%
_DOUBT = 10  # votes of an average annotator, so that one unlucky answer makes nobody a spammer
_LEAST_CROWD_SKILL = 0.2


def per_annotator(votes: Votes, values: Floats | Mask | None = None) -> NDArray[np.float64]:
    """Each named annotator's sum of the values, or number of votes."""
    return totals(votes.annotator, votes.n_annotators + 1, values)[:-1]


def annotator_columns(
    votes: Votes, agreement: Floats, chance: Floats, gold: Floats, has_gold: Mask
) -> dict[str, NDArray[np.generic]]:
    """The columns of `annotator_stats` that every shape of label has.

    Per vote: its mean similarity to the item's other votes (0 if it is alone), to the votes of
    any item, and to the item's gold answer (0 without one).
    """
    compared = (np.diff(votes.offsets) > 1)[votes.item]
    n_compared, gold_votes = per_annotator(votes, compared), per_annotator(votes, has_gold)
    agreed = per_annotator(votes, agreement)
    chance = chance * compared
    low, high = wilson_interval(ratio(agreed, n_compared), n_compared)
    room = compared.sum() - chance.sum(dtype=float)
    spam_score = _spam_score(
        above_chance=agreed - per_annotator(votes, chance),
        n_compared=n_compared,
        room=float(ratio(room, compared.sum())),
        kappa=float(ratio(agreement.sum(dtype=float) - chance.sum(dtype=float), room)),
    )
    return {
        "annotator": np.arange(votes.n_annotators, dtype=np.int32),
        "n_votes": per_annotator(votes).astype(np.int64),
        "n_compared": n_compared.astype(np.int64),
        "agreement": ratio(agreed, n_compared),
        "agreement_low": low,
        "agreement_high": high,
        "gold_votes": gold_votes.astype(np.int64),
        "gold_accuracy": ratio(per_annotator(votes, gold), gold_votes),
        "spam_score": spam_score,
    }


def wilson_interval(mean: Floats, n: Floats) -> tuple[Floats, Floats]:
    """A 95% interval for a mean of n values in [0, 1] (Wilson 1927); NaN where the mean is."""
    centre = mean * n + _Z**2 / 2
    reach = _Z * np.sqrt(np.maximum(mean * (1 - mean), 0) * n + _Z**2 / 4)
    low, high = (centre - reach) / (n + _Z**2), (centre + reach) / (n + _Z**2)
    return np.clip(low, 0, mean), np.clip(high, mean, 1)


def _spam_score(above_chance: Floats, n_compared: Floats, room: float, kappa: float) -> Floats:
    """The share of an annotator's answers that do not follow the item.

    If two people know the answer on shares s and t of the items and guess otherwise, their kappa
    is s * t. So the crowd's share is the root of its kappa, and a person's is their kappa over it.
    """
    crowd = np.sqrt(np.maximum(kappa, _LEAST_CROWD_SKILL**2))
    knows = (ratio(above_chance, room) / crowd + _DOUBT * crowd) / (n_compared + _DOUBT)
    return np.where(n_compared > 0, np.clip(1 - knows, 0, 1), np.nan)


def favoured(
    annotator: NDArray[np.int32],
    label: NDArray[np.int32],
    given: Floats,
    expected: Floats,
    size: int,
) -> dict[str, NDArray[np.generic]]:
    """Per annotator, the class given most above expectation, if that is no accident."""
    excess = (given - expected) / np.sqrt(given + expected + 1)
    notable = np.flatnonzero((excess > 3) & (given > 1.25 * expected))
    notable = notable[np.argsort(excess[notable], kind="stable")]
    favourite, how_much = np.full(size, NONE, np.int32), np.full(size, np.nan)
    favourite[annotator[notable]] = label[notable]
    how_much[annotator[notable]] = given[notable] / np.maximum(expected[notable], 1)
    return {"favoured_label": favourite, "favour_ratio": how_much}
