"""The share of each annotator's answers that follow the item, given their co-voters' shares.

If two annotators know the answer on shares s and t of the items and guess otherwise, their kappa
is s * t. So s is an annotator's kappa over their co-voters' t, and the two are found in turns.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from labelstore.kernels.compiled import kernel
from labelstore.kernels.grouping import ratio
from labelstore.measures.scored import Scores
from labelstore.records import Codes, Floats, Offsets

# Everyone starts with votes of a typical annotator, so that one unlucky answer makes no spammer.
# They number this over (1 - chance): 8 for two even classes, and more where few items tell.
_DOUBT = 4
_LEAST_TYPICAL = 0.2
_NO_WITNESS = 1 / 3  # of the typical skill; a guesser's estimate is small, but seldom 0
_STEP = 2 / 3  # a whole step would overshoot: all co-voters' skills move at the same time
_SETTLED = 0.02
_MOST_ROUNDS = 30


@dataclass(frozen=True)
class Skills:
    """People's skills, by which any vote beside theirs is judged."""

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
            if np.abs(change).max() < _SETTLED:
                break
        return skills

    def spam_score(self, scores: Scores) -> Floats:
        """Per named annotator: the share of their answers that do not follow the item."""
        return 1 - self._estimate(scores)[0][:-1]

    def _estimate(self, scores: Scores) -> tuple[Floats, Floats]:
        """Per annotator: their skill, and the share of it that rests on their votes."""
        votes, people = scores.of.votes, scores.of.people
        trust = np.maximum(self.skill - _NO_WITNESS * self.typical, 0) / (1 - _NO_WITNESS)
        sums = np.zeros((len(self.skill), 3))
        _add_up(
            people.offsets, people.annotator, self.people.chance, self.chance, self.skill, trust,
            votes.offsets, votes.annotator, scores.of.own, scores.agreement, scores.chance,
            sums,
        )  # fmt: skip
        above_chance, co_skill, co_chance = sums.T
        # What one who always knew would reach. It is less on items of the commonest answer,
        # where knowing and guessing look alike. Rare answers do not raise it: they may be errors.
        possible = np.maximum((1 - self.chance) * co_skill - 2 * np.maximum(co_chance, 0), 0)
        doubt = _DOUBT * self.typical**2
        skill = (above_chance + doubt * self.typical) / (possible + doubt)
        return np.clip(skill, 0, 1), possible / (possible + doubt)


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
    """Per annotator, sum `agreement` above chance, the co-voters' skill, and `co_chance`.

    Each vote weighs its co-voters' mean trust, so a vote beside guessers adds nothing.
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
            # Co-voters who give common answers are easier to agree with, whoever tries.
            co_chance = (chances - own * chance[vote]) * each - mean_chance
            sums[who, 0] += weight * (agreement[vote] - chance[vote] - co_chance)
            sums[who, 1] += weight * (skills - own * skill[who]) * each
            sums[who, 2] += weight * co_chance
