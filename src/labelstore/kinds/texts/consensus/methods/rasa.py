"""RASA (Li and Fukumoto, 2019): the vote nearest to a reliability-weighted mean embedding."""

import numpy as np

from labelstore.kinds.texts.consensus.embedded import NearestToMean

_method = NearestToMean(lambda part: np.ones(len(part.square)))
aggregate, held_out = _method.aggregate, _method.held_out
