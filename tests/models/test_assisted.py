import numpy as np
import pytest

from labelstore.models.answers import softmax
from labelstore.models.assisted import VoteEvidence, VotesByRow, posterior
from labelstore.records import NONE


def test_many_votes_do_not_hand_a_divided_item_to_the_rare_class():
    n_rare = np.repeat([2, 38, 16], [940, 50, 10])  # of each item's 40 votes
    label = (np.arange(40) < n_rare[:, None]).astype(np.int32).ravel()
    votes = VotesByRow(np.arange(1001) * 40, np.zeros_like(label), label)
    shares, prior = np.column_stack([40 - n_rare, n_rare]) / 40, np.array([[0.95, 0.05]])
    logs = np.log(shares / prior).astype(np.float32)[:, None]
    evidence = VoteEvidence(logs, prior, np.full((1000, 1), NONE), np.full(1000, 40), votes)
    found = posterior(evidence, evidence.posterior(), [np.full_like(logs, 0.5)], np.arange(1000))
    assert (found[:, 0].argmax(axis=1) == (n_rare > 20)).all()


def test_among_many_classes_a_calibrated_model_is_used_as_well_as_it_can_be():
    random, n_items, n_classes = np.random.default_rng(0), 6000, 300
    truth, stray = random.integers(0, n_classes, (2, n_items))
    voted, onehot = np.where(random.random(n_items) < 0.25, stray, truth), np.eye(n_classes)
    content = np.float32(4 * (4 * onehot[truth] + random.standard_normal((n_items, n_classes))))
    logs = np.log(np.float32(0.75 * onehot[voted] + 0.25 / n_classes))
    prior, known = np.full((1, n_classes), 1 / n_classes), np.full((n_items, 1), NONE)
    evidence = VoteEvidence(logs[:, None], prior, known, np.ones(n_items, int))
    found = posterior(
        evidence, evidence.posterior(), [softmax(content)[:, None]], np.arange(n_items)
    )
    best = ((logs + content).argmax(axis=1) == truth).mean()
    assert (found[:, 0].argmax(axis=1) == truth).mean() == pytest.approx(best, abs=0.01)
