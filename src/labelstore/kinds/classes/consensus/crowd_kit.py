"""Running a method of crowd-kit's."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from labelstore.errors import InputError
from labelstore.kinds.classes.consensus.beliefs import Beliefs
from labelstore.kinds.classes.consensus.poll import Poll
from labelstore.records import Floats

_MAX_VOTES_BY_CLASSES = 200_000_000  # it holds several tables of this size
_TINY = 1e-300


def infer(poll: Poll, method: Any, most_votes: int | None = None) -> Beliefs:
    """The method never sees known answers. Anonymous votes all count, as those of one annotator.

    Of an item with more than `most_votes`, it gets an even sample of that many.
    """
    votes, cells = poll.votes, poll.cells
    if len(votes) * poll.n_classes > _MAX_VOTES_BY_CLASSES:
        raise InputError(
            f"crowd-kit's methods take at most {_MAX_VOTES_BY_CLASSES:,} votes x classes, and this "
            f"task has {len(votes):,} x {poll.n_classes:,}. Use --method auto."
        )
    if len(np.unique(votes.label)) == 1:
        return poll.beliefs(poll.start)
    frame = pd.DataFrame({"task": votes.item, "worker": votes.annotator, "label": votes.label})
    if most_votes:
        size, place = np.diff(votes.offsets)[votes.item], np.arange(len(votes))
        place -= votes.offsets[votes.item]
        frame = frame[place * most_votes % size < most_votes].reset_index(drop=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about its own use of pandas
        found = method.fit_predict_proba(frame)
    probability: Floats = found.reindex(
        index=range(poll.n_items), columns=range(poll.n_classes), fill_value=0
    ).to_numpy(float)
    # It may give nearly all to a class that nobody voted for, which here is never the label.
    voted = probability[cells.item, cells.label] + _TINY
    return poll.beliefs(voted / poll.per_item(voted)[cells.item])
