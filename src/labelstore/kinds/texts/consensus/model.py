"""The model of annotators' error rates and of word usage, fitted on a whole task."""

from dataclasses import dataclass

import pyarrow as pa

from labelstore.arrays import text_scalar
from labelstore.kernels.compiled import in_threads
from labelstore.kinds.texts.consensus.evidence import WordEvidence, weigh
from labelstore.kinds.texts.consensus.lattice import Lattice, lattice_of
from labelstore.kinds.texts.consensus.skill import Skill, learn
from labelstore.kinds.texts.consensus.usage import KeyedSums, Usage
from labelstore.kinds.texts.readings import ChosenTexts, TextShard, spread, texts_of
from labelstore.records import Codes, Floats, MethodOptions, Votes


@dataclass(frozen=True)
class WordModel:
    lattices: list[Lattice]
    weights: list[Floats]
    """Per lattice and reading."""
    skill: Skill
    usage: list[KeyedSums]

    @classmethod
    def fit(cls, lattices: list[Lattice], n_annotators: int) -> "WordModel":
        skill, weights = learn(lattices, n_annotators)
        counted = in_threads(lambda n: Usage(lattices[n], weights[n]).counts(), range(len(weights)))
        return cls(
            lattices, weights, skill, in_threads(KeyedSums.merged, zip(*counted, strict=True))
        )

    def evidence(self, number: int) -> WordEvidence:
        """Scores and probabilities for the candidates of one lattice."""
        lattice, weight = self.lattices[number], self.weights[number]
        return weigh(lattice, self.skill, weight, Usage(lattice, weight).log_odds(self.usage))


def lattices_of(
    votes: Votes,
    known: Codes,
    options: MethodOptions,
    shards: list[TextShard],
    choices: list[ChosenTexts] | None = None,
) -> list[Lattice]:
    """Each shard aligned with its gold texts, and with another method's texts if given."""
    jobs = []
    for number, shard in enumerate(shards):
        answers = texts_of(known[shard.items], votes.labels.texts)
        proposed = choices[number].texts if choices else pa.repeat(text_scalar(""), len(answers))
        jobs.append((shard, proposed, answers))
    return spread(options, lattice_of, jobs)
