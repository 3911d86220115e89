from functools import cache

import pytest

from tests.support.crowds import frame_of, simulate
from tests.support.exported import fill, odd_votes
from tests.support.features import blobs, feature_frame
from tests.support.stores import open_new


@pytest.fixture(scope="session")
def odd_store(tmp_path_factory):
    """Stores that no test may change: one for each kind, and for each seed that shuffles it."""

    @cache
    def make(kind, seed):
        votes = odd_votes(kind)
        if seed is not None:
            votes = votes.sample(frac=1, random_state=seed, ignore_index=True)
        return fill(open_new(tmp_path_factory.mktemp(kind)), kind, votes)

    return lambda kind, seed=None: make(kind, seed)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture(scope="session")
def trained_store(tmp_path_factory):
    """A simulated crowd with features, after a whole run. Copy it before changing it."""
    store = open_new(tmp_path_factory.mktemp("trained"))
    votes, truth = simulate(
        items=300, annotators=8, classes=3, per_item=3, skill=(0.4, 0.8), seed=0
    )
    store.import_(frame := frame_of(votes))
    store.attach(feature_frame(frame["item"].unique(), blobs(truth)))
    store.run()
    return store
