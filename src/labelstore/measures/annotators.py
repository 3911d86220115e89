"""Scoring annotators against the other votes, from one similarity for each vote."""

import numpy as np
from numpy.typing import NDArray

from labelstore.kernels.grouping import ratio, totals
from labelstore.measures.scored import Scores
from labelstore.measures.spam import Skills
from labelstore.records import NONE, Codes, Floats, Mask, Votes

_Z = 1.959964  # for 95%


def per_annotator(votes: Votes, values: Floats | Mask | None = None) -> NDArray[np.float64]:
    """Each named annotator's sum of the values, or number of votes."""
    return totals(votes.annotator, votes.n_annotators + 1, values)[:-1]


def annotator_columns(
    gold: Codes, people: Scores, *machines: Scores
) -> dict[str, NDArray[np.generic]]:
    """The columns of `annotator_stats`, with a row for each annotator code."""
    skills = Skills.of(people)
    columns = _columns(people, gold, skills)
    for theirs in (_columns(scores, gold, skills) for scores in machines):
        columns = {n: np.where(theirs["n_votes"], theirs[n], columns[n]) for n in columns}
    return columns


def _columns(scores: Scores, gold: Codes, skills: Skills) -> dict[str, NDArray[np.generic]]:
    votes = scores.of.votes
    n_compared = per_annotator(votes, scores.of.compared)
    agreement = ratio(per_annotator(votes, scores.agreement), n_compared)
    low, high = wilson_interval(agreement, n_compared)
    has_gold = (gold != NONE)[votes.item]
    on_gold = votes.select(has_gold)
    gold_votes = per_annotator(on_gold)
    return {
        "annotator": np.arange(votes.n_annotators, dtype=np.int32),
        "n_votes": per_annotator(votes).astype(np.int64),
        "n_compared": n_compared.astype(np.int64),
        "agreement": agreement,
        "agreement_low": low,
        "agreement_high": high,
        "gold_votes": gold_votes.astype(np.int64),
        "gold_accuracy": ratio(per_annotator(on_gold, scores.is_right[has_gold]), gold_votes),
        "spam_score": np.where(n_compared > 0, skills.spam_score(scores), np.nan),
        **scores.columns,
    }


def wilson_interval(mean: Floats, n: Floats) -> tuple[Floats, Floats]:
    """A 95% interval for a mean of n values in [0, 1] (Wilson 1927); NaN where the mean is."""
    centre = mean * n + _Z**2 / 2
    reach = _Z * np.sqrt(np.maximum(mean * (1 - mean), 0) * n + _Z**2 / 4)
    low, high = (centre - reach) / (n + _Z**2), (centre + reach) / (n + _Z**2)
    return np.clip(low, 0, mean), np.clip(high, mean, 1)


def favoured(
    annotator: NDArray[np.int32],
    label: NDArray[np.int32],
    given: Floats,
    expected: Floats,
    size: int,
) -> dict[str, NDArray[np.generic]]:
    """Per annotator: the class that they most overuse, if the excess is significant."""
    excess = (given - expected) / np.sqrt(given + expected + 1)
    notable = np.flatnonzero((excess > 3) & (given > 1.25 * expected))
    notable = notable[np.argsort(excess[notable], kind="stable")]
    favourite, how_much = np.full(size, NONE, np.int32), np.full(size, np.nan)
    favourite[annotator[notable]] = label[notable]
    how_much[annotator[notable]] = given[notable] / np.maximum(expected[notable], 1)
    return {"favoured_label": favourite, "favour_ratio": how_much}
