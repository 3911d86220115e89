"""Estimates each annotator's skill: the share of items on which they know and do not guess.

If two annotators have skills s and t, their kappa is s * t. So s is an annotator's kappa divided by
the skill of their peers, who voted on the same items. All skills are found by iterating this.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from labelstore.kernels.compiled import kernel
from labelstore.kernels.grouping import ratio
from labelstore.measures.scored import Scores
from labelstore.records import Codes, Floats, Offsets

# Everyone starts with _PSEUDO_VOTES / (1 - chance) votes of a typical annotator, which is 8 for two
# balanced classes. This keeps one unlucky label from marking someone as a spammer.
_PSEUDO_VOTES = 4
_LEAST_TYPICAL = 0.2
_GUESSING = 1 / 3  # of the typical skill; peers below this are taken for guessers
_STEP = 2 / 3  # a whole step would overshoot, since all skills move at the same time
_TOLERANCE = 0.02
_MOST_ROUNDS = 30


@dataclass(frozen=True)
class Skills:
    """People's skills, which are used to score every vote on the same items."""

    skill: Floats
    """Per annotator, and last for the anonymous votes together."""
    typical: float
    """NaN where no two people's votes can be compared, or only one value occurs."""
    chance: float
    """The mean similarity of people's votes on different items."""
    people: Scores

    @classmethod
    def of(cls, people: Scores) -> Skills:
        compared = people.of.compared
        chance = float(ratio(people.chance.sum(dtype=float, where=compared), compared.sum()))
        agreement = ratio(people.agreement.sum(dtype=float), compared.sum())
        kappa = ratio(agreement - chance, 1 - chance)
        typical = float(np.sqrt(np.maximum(kappa, _LEAST_TYPICAL**2)))
        skills = cls(np.full(people.of.votes.n_annotators + 1, typical), typical, chance, people)
        for _ in range(0 if np.isnan(typical) else _MOST_ROUNDS):
            skill, known = skills._estimate(people)
            change = skill - skills.skill
            # A mean over annotators: over votes, a few busy spammers would pull everyone down.
            typical = float(np.fmax(ratio((skill * known).sum(), known.sum()), _LEAST_TYPICAL))
            skills = replace(skills, skill=skills.skill + _STEP * change, typical=typical)
            if np.abs(change).max() < _TOLERANCE:
                break
        return skills

    def spam_score(self, scores: Scores) -> Floats:
        """Per named annotator: the estimated share of their votes that are guesses."""
        return 1 - self._estimate(scores)[0][:-1]

    def _estimate(self, scores: Scores) -> tuple[Floats, Floats]:
        """Per annotator: their skill, and how much of it rests on their votes and not the prior."""
        votes, people = scores.of.votes, scores.of.people
        trust = np.maximum(self.skill - _GUESSING * self.typical, 0) / (1 - _GUESSING)
        sums = np.zeros((len(self.skill), 3))
        _add_up(
            people.offsets, people.annotator, self.people.chance, self.chance, self.skill, trust,
            votes.offsets, votes.annotator, scores.of.own, scores.agreement, scores.chance,
            sums,
        )  # fmt: skip
        above_chance, co_skill, co_chance = sums.T
        # A perfect annotator's score. It is lower on items of the commonest label, where knowing
        # and guessing look alike. Rare labels may be errors, so they do not raise it.
        possible = np.maximum((1 - self.chance) * co_skill - 2 * np.maximum(co_chance, 0), 0)
        prior = _PSEUDO_VOTES * self.typical**2
        skill = (above_chance + prior * self.typical) / (possible + prior)
        return np.clip(skill, 0, 1), possible / (possible + prior)


@kernel
def _add_up(
    people_offsets: Offsets,
    person: Codes,
    people_chance: Floats,
    mean_chance: float,
    skill: Floats,
    trust: Floats,
    offsets: Offsets,
    annotator: Codes,
    own: int,
    agreement: Floats,
    chance: Floats,
    sums: Floats,
) -> None:
    """Per annotator, sum `agreement` above chance, the peers' skill, and `co_chance`.

    Each vote is weighted by the mean trust in its peers, so a vote among guessers adds nothing.
    """
    for item in range(len(offsets) - 1):
        start, stop = people_offsets[item], people_offsets[item + 1]
        if stop - start <= own:
            continue
        skills, trusts, chances = 0.0, 0.0, 0.0
        # Unsigned positions spare the test for a negative index.
        for vote in range(np.uint64(start), np.uint64(stop)):
            skills += skill[person[vote]]
            trusts += trust[person[vote]]
            chances += people_chance[vote]
        each = 1 / (stop - start - own)
        for vote in range(np.uint64(offsets[item]), np.uint64(offsets[item + 1])):
            who = annotator[vote]
            weight = (trusts - own * trust[who]) * each
            # Peers who give common labels are easier for anyone to agree with.
            co_chance = (chances - own * chance[vote]) * each - mean_chance
            sums[who, 0] += weight * (agreement[vote] - chance[vote] - co_chance)
            sums[who, 1] += weight * (skills - own * skill[who]) * each
            sums[who, 2] += weight * co_chance
