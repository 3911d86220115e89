import numpy as np
import pytest

from labelstore.models.duplicates import across
from tests.support.features import blobs


@pytest.mark.parametrize("n_rows", [300, 6000])
def test_copies_and_near_copies_across_sides_are_found_and_nothing_else(n_rows):
    features = blobs(np.arange(n_rows) % 5, 64)
    side = (np.arange(n_rows) >= 0.8 * n_rows).astype(int)
    features[-1], features[-2] = features[7], features[8] + 0.02
    features[20] = features[21]
    rows, partners, distance = across(features, side)
    assert (rows.tolist(), partners.tolist()) == ([n_rows - 2, n_rows - 1], [8, 7])
    assert 0 == distance[1] < distance[0]


def test_neighbours_among_two_features_are_not_taken_for_duplicates():
    features = blobs(np.arange(1000) % 3, 2)
    assert len(across(features, np.arange(1000) % 2)[0]) <= 1


def test_one_item_or_all_alike_is_no_failure():
    assert not len(across(np.ones((1, 3), np.float32), np.zeros(1, int))[0])
    assert across(np.ones((3, 3), np.float32), np.arange(3))[0].tolist() == [1, 2]
