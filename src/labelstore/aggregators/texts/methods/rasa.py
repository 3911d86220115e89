"""RASA (Li and Fukumoto, 2019): the vote nearest to a reliability-weighted mean embedding."""

import numpy as np

from labelstore.aggregators.texts.embedded import nearest_to_mean
from labelstore.records import Codes, Consensus, MethodOptions, Votes


def aggregate(votes: Votes, known: Codes, options: MethodOptions) -> Consensus:
    return nearest_to_mean(votes, known, options, lambda part: np.ones(len(part.square)))
