"""How well the methods recover the truth, on planted crowds and on public data."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from labelstore.kinds.classes import consensus as classes
from labelstore.kinds.classes.consensus import confusions, rounds
from labelstore.kinds.classes.consensus.class_votes import ClassVotes
from labelstore.kinds.classes.consensus.shards import Shards
from labelstore.records import NONE, MethodOptions
from tests.support.crowds import (
    anonymous,
    frame_of,
    nothing_known,
    outcome,
    read_crowd,
    simulate,
    spelled,
    votes_from,
)
from tests.support.data import real_data

MODELS = ["auto", "bwa", "dawid-skene", "ebcc"]


def consensus(method, votes, known=None):
    known = nothing_known(votes) if known is None else known
    return classes.aggregate(method, votes, known, MethodOptions())


def accuracy(method, votes, truth, known=None):
    scored = (truth != NONE) if known is None else (known == NONE)
    return (consensus(method, votes, known).label == truth)[scored].mean()


def with_liars(votes, n_liars):
    """The first annotators give the class after the one that they mean."""
    return replace(votes, label=(votes.label + (votes.annotator < n_liars)) % votes.n_classes)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("n_rounds", [0, 1, 8])
def test_dawid_skene_equals_crowd_kits_without_smoothing(n_rounds, monkeypatch):
    from crowdkit.aggregation import DawidSkene

    monkeypatch.setattr(rounds, "TOLERANCE", 0)
    votes, _ = simulate(items=600, annotators=12, classes=4, skew=1)
    frame = pd.DataFrame({"task": votes.item, "worker": votes.annotator, "label": votes.label})
    theirs = DawidSkene(n_rounds + 1, tol=-np.inf).fit_predict_proba(frame).sort_index(axis=1)
    compact = ClassVotes.of(votes, nothing_known(votes))
    shards = Shards.of(compact, 1)
    start = shards.count(lambda shard: shard.shares(4))
    ours = confusions.fit(compact, shards, start, 1e-9, n_rounds).beliefs()
    assert_allclose(ours.probability, theirs.to_numpy()[ours.item, ours.label], atol=1e-5)
    assert_allclose(ours.posterior(np.arange(600)), theirs, atol=2e-3)


def test_dawid_skene_stops_at_a_fixed_point_or_says_that_it_did_not(monkeypatch, caplog):
    caplog.set_level(logging.INFO, "labelstore")
    votes, _ = simulate(items=1000)
    stopped = consensus("dawid-skene", votes).confidence
    assert not caplog.text
    monkeypatch.setattr(rounds, "TOLERANCE", 0)
    assert np.abs(stopped - consensus("dawid-skene", votes).confidence).mean() < 3e-3
    assert "not quite settled" in caplog.text


@pytest.mark.parametrize("method", MODELS)
def test_models_see_through_a_majority_of_guessers(method):
    votes, truth = simulate(items=1500, per_item=7, skill=np.tile([0.9, 0, 0, 0], 5))
    assert accuracy(method, votes, truth) > accuracy("majority", votes, truth) + 0.15
    weight = consensus(method, votes).weight
    assert weight[::4].min() > 1 > np.delete(weight, np.s_[::4]).max()


@pytest.mark.parametrize("method", MODELS)
def test_known_answers_expose_a_majority_that_colludes(method):
    votes, truth = simulate(items=1000, per_item=9, skill=(0.85, 0.9))
    votes = with_liars(votes, 11)
    known = np.where(np.arange(1000) < 100, truth, NONE).astype(np.int32)
    assert accuracy(method, votes, truth) < 0.5
    assert accuracy(method, votes, truth, known) > (0.85 if method != "bwa" else 0.7)


@pytest.mark.parametrize(
    "shape",
    [
        {"classes": 2, "per_item": 3, "skew": 4},
        {"classes": 2, "annotators": 50, "per_item": 5, "skew": 4},
        {"classes": 30, "annotators": 100},
        {"annotators": 4000, "per_item": 3},
        {"per_item": 1},
        {"per_item": 2},
        {"items": 100, "annotators": 2000, "per_item": 1000, "skill": (0, 0.15)},
    ],
    ids=str,
)
@pytest.mark.parametrize("named", [True, False])
def test_auto_is_never_far_behind_majority_vote(shape, named):
    votes, truth = simulate(**{"items": 3000} | shape)
    votes = votes if named else anonymous(votes)
    assert accuracy("auto", votes, truth) >= accuracy("majority", votes, truth) - 0.015


@pytest.mark.parametrize("method", ["auto", "bwa", "dawid-skene"])
def test_an_item_that_everybody_answered_leaves_the_others_as_right(method):
    votes, truth = simulate(items=1000, annotators=100, classes=10)
    tutorial, _ = simulate(items=1, annotators=100_000, classes=10, per_item=100_000, seed=1)
    both = pd.concat([frame_of(votes), frame_of(tutorial).assign(item="tutorial")])
    beside = consensus(method, votes_from(both)).label[:1000]
    assert (beside == truth).mean() > accuracy(method, votes, truth) - 0.01


def test_a_split_vote_is_less_certain_than_a_unanimous_one():
    found = consensus("auto", spelled("a=xxy b=yyy c=xxx"))
    assert found.label.tolist() == [0, 1, 0]
    assert found.confidence[0] < min(0.99, found.confidence[2])


def test_a_crowd_of_guessers_earns_little_confidence():
    votes, _ = simulate(items=2000, skill=(0, 0))
    assert consensus("auto", votes).confidence.mean() < 0.6


@pytest.mark.parametrize("method", ["auto", "dawid-skene"])
def test_ordered_classes_meet_in_the_middle(method):
    assert consensus(method, spelled("a=123", "12345")).is_tie[0]
    found = consensus(method, spelled("a=234", "12345", ordered=True))
    assert found.label[0] == 2 and not found.is_tie[0]


def test_held_out_scores_hide_each_gold_answer_from_the_fit():
    def gold_scores(method, votes, gold):
        return outcome(votes, gold, method=method).gold_scores

    votes, truth = simulate(items=300, per_item=9, skill=(0.85, 0.9))
    votes = with_liars(votes, 11)
    scores = gold_scores("dawid-skene", votes, truth)
    assert scores.n_items == 300 and scores.method > 0.9
    assert scores.majority == accuracy("majority", votes, truth)

    # Each annotator appears on one item, so only a leak could show that they are all wrong.
    votes = spelled(" ".join(f"{i}={'--' * i}{'xy'[i % 2] * 2}" for i in range(10)))
    wrong = (1 - np.arange(10) % 2).astype(np.int32)
    assert gold_scores("bwa", votes, wrong).method == 0
    assert gold_scores("auto", votes, nothing_known(votes)) is None


def test_auto_beats_majority_vote_on_public_data():
    names = "adult bird cf dog labelme music product rte sp trec weather web zc_us"
    found = {}
    for name in [*names.split(), "zc_all", "leaves", "tweets"]:
        votes, truth = read_crowd(real_data("classes", name))
        auto, majority = (outcome(votes, method=m) for m in ("auto", "majority"))
        assert not auto.votes.copies.groups
        found[name] = accuracy_and_calibration(auto.consensus, truth)
        assert found[name][0] > accuracy_and_calibration(majority.consensus, truth)[0] - 0.01
    right, calibration_error = np.mean([found[name] for name in names.split()], axis=0)
    assert right >= 0.85 and calibration_error <= 0.05 and found["zc_all"][0] >= 0.85


def test_many_anonymous_votes_speak_for_themselves():
    votes, truth = read_crowd(real_data("classes", "cifar10h"))
    right, calibration_error = accuracy_and_calibration(outcome(votes).consensus, truth)
    assert right > accuracy("majority", votes, truth) - 0.001 and calibration_error < 0.05


def accuracy_and_calibration(found, truth):
    is_right, confidence = (found.label == truth)[truth != NONE], found.confidence[truth != NONE]
    gaps = np.bincount(np.minimum(confidence * 10, 9).astype(int), is_right - confidence)
    return is_right.mean(), np.abs(gaps).sum() / len(is_right)
