"""Runs one of crowd-kit's methods."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from labelstore.errors import InputError
from labelstore.kinds.classes.consensus.beliefs import Beliefs
from labelstore.kinds.classes.consensus.class_votes import ClassVotes
from labelstore.records import Floats

_MAX_VOTES_BY_CLASSES = 200_000_000  # it holds several tables of this size


def infer(votes: ClassVotes, method: Any, most_votes: int | None = None) -> Beliefs:
    """The method never sees gold. Anonymous votes all count, as those of one annotator.

    An item with more than `most_votes` votes is reduced to an even sample of that many.
    """
    if len(votes) * votes.n_classes > _MAX_VOTES_BY_CLASSES:
        raise InputError(
            f"crowd-kit's methods take at most {_MAX_VOTES_BY_CLASSES:,} votes x classes, and this "
            f"task has {len(votes):,} x {votes.n_classes:,}. Use --method auto."
        )
    if len(np.unique(votes.label)) == 1:
        return votes.beliefs(votes.start)
    frame = pd.DataFrame({"task": votes.item, "worker": votes.annotator, "label": votes.label})
    if most_votes:
        size, place = np.diff(votes.offsets)[votes.item], np.arange(len(votes))
        place -= votes.offsets[votes.item]
        frame = frame[place * most_votes % size < most_votes].reset_index(drop=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about its own use of pandas
        found = method.fit_predict_proba(frame)
    probability: Floats = found.reindex(
        index=range(votes.n_items), columns=range(votes.n_classes), fill_value=0
    ).to_numpy(float)
    return votes.beliefs_from_matrix(probability)
