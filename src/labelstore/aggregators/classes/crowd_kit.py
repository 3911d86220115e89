"""Running a method of crowd-kit's."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from labelstore.aggregators.beliefs import Beliefs
from labelstore.aggregators.classes.poll import Poll
from labelstore.errors import InputError
from labelstore.records import Floats

_MAX_VOTES_BY_CLASSES = 200_000_000  # it holds several tables of this size


def infer(poll: Poll, method: Any) -> Beliefs:
    """The method never sees known answers. Anonymous votes all count, as those of one annotator."""
    votes, cells = poll.votes, poll.cells
    if len(votes) * poll.n_classes > _MAX_VOTES_BY_CLASSES:
        raise InputError(
            f"crowd-kit's methods take at most {_MAX_VOTES_BY_CLASSES:,} votes x classes, and this "
            f"task has {len(votes):,} x {poll.n_classes:,}. Use --method auto."
        )
    if len(np.unique(votes.label)) == 1:
        return poll.beliefs(poll.start)
    frame = pd.DataFrame({"task": votes.item, "worker": votes.annotator, "label": votes.label})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about its own use of pandas
        found = method.fit_predict_proba(frame)
    probability: Floats = found.reindex(
        index=range(poll.n_items), columns=range(poll.n_classes), fill_value=0
    ).to_numpy(float)
    return poll.beliefs(probability[cells.item, cells.label])
