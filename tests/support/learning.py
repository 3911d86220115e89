"""Stores with votes and content, ready to train."""

import numpy as np
import pandas as pd

from tests.support.crowds import frame_of, simulate
from tests.support.features import blobs, feature_frame


def crowd(items=300, classes=3, **options):
    """A simulated crowd's votes, and the true class of each item."""
    votes, truth = simulate(items, 12, classes, **{"per_item": 3, "skill": (0.4, 0.8)} | options)
    names = np.array(votes.labels.texts.to_pylist())
    return frame_of(votes), pd.Series(names[truth], [f"i{n:08}" for n in range(items)])


def features_of(truth, **options):
    return feature_frame(truth.index, blobs(pd.factorize(truth, sort=True)[0], **options))


def filled(store, items=300, **options):
    """Give the store a crowd's votes and telling features. Returns the truth."""
    votes, truth = crowd(items, **options)
    store.import_(votes)
    store.attach(features_of(truth))
    return truth


def indexed(store, query):
    return store.sql(query).set_index("item").sort_index()


def summaries(store, *steps, **options):
    return {run.step: run.summary for run in store.run(*steps, **options)}
