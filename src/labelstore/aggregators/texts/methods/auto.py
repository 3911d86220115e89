"""The default: word by word, weighing who typed a word and how it fares on other items."""

from labelstore.aggregators.texts.consensus import merged
from labelstore.records import Codes, Consensus, MethodOptions, Votes


def aggregate(votes: Votes, known: Codes, options: MethodOptions) -> Consensus:
    return merged(votes, known, options)
