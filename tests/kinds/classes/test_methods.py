"""What every method for classes promises. A new method is covered unasked."""

import os
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from labelstore import plugins
from labelstore.kernels.hashing import pair_keys
from labelstore.kinds.classes import consensus as classes
from labelstore.kinds.classes.consensus import shards
from labelstore.records import NONE, MethodOptions
from tests.support.crowds import (
    anonymous,
    class_labels,
    frame_of,
    nothing_known,
    simulate,
    spelled,
    votes_from,
)

every_method = pytest.mark.parametrize("method", list(plugins.KINDS.load("class").methods))
OWN_METHODS = ["auto", "bwa", "dawid-skene", "ebcc", "majority"]
own_methods = pytest.mark.parametrize("method", OWN_METHODS)


def consensus(method, votes):
    return classes.aggregate(method, votes, nothing_known(votes), MethodOptions())


def labels(method, votes):
    texts = [*votes.labels.texts.to_pylist(), None]
    return [texts[code] for code in consensus(method, votes).label]


@every_method
def test_the_order_of_rows_changes_nothing(method):
    frame = frame_of(simulate(items=8, annotators=5, classes=3, per_item=4)[0])
    one, other = (consensus(method, votes_from(rows)) for rows in (frame, frame[::-1]))
    assert_array_equal(one.label, other.label)
    assert_array_equal(one.confidence, other.confidence)


@every_method
@pytest.mark.parametrize("declared", [[], ["x"], ["x", "y"]])
def test_a_task_without_votes_has_no_labels(method, declared):
    votes = spelled("a=x b=x")
    votes = votes.select(votes.item < 0)
    found = consensus(method, replace(votes, labels=class_labels(declared)))
    assert found.label.tolist() == [NONE, NONE]
    assert np.isnan(found.confidence).all() and not found.is_tie.any()


@every_method
def test_an_item_without_votes_keeps_its_place(method):
    votes = spelled("a=xx b=xy c=yy")
    assert labels(method, votes.select(votes.item != 1)) == ["x", None, "y"]


@every_method
@pytest.mark.parametrize("declared", [["x"], ["w", "x", "y"]])
@pytest.mark.parametrize("given", ["a=x", "a=xx b=x-"])
def test_one_vote_or_one_class_is_enough(method, declared, given):
    votes = spelled(given, declared)
    found = consensus(method, votes)
    assert labels(method, votes) == ["x"] * votes.n_items
    assert ((found.confidence > 0) & (found.confidence <= 1)).all()
    assert np.isfinite(found.weight).all() and len(found.weight) == votes.n_annotators


@every_method
def test_anonymous_votes_each_count(method):
    votes = anonymous(spelled("a=xxxy b=xyyy c=xxxx d=yyyy e=xxxx f=yyyy"))
    assert labels(method, votes) == list("xyxyxy")


@every_method
def test_three_newcomers_who_agree_are_not_overruled(method):
    others = " ".join(f"b{i}=---yyy" for i in range(200))
    assert labels(method, spelled(f"a=xxx {others}"))[0] == "x"


@own_methods
def test_a_vote_that_nothing_checks_is_not_overruled(method):
    others = " ".join(f"b{i}=y" for i in range(500))
    assert labels(method, spelled(f"a=x {others}"))[0] == "x"


@every_method
def test_a_tie_is_marked_and_goes_to_the_higher_hash(method):
    winners = set()
    for item in "abcdefgh":
        votes = spelled(f"{item}=xy")
        found = consensus(method, votes)
        assert found.is_tie[0] and found.confidence[0] == pytest.approx(0.5)
        assert found.label[0] == pair_keys(votes.item_keys, votes.labels.keys).argmax()
        assert labels(method, votes) == labels(method, spelled(f"{item}=yx", ["y", "x"]))
        winners.update(labels(method, votes))
    assert winners == {"x", "y"}


@every_method
def test_a_class_with_few_items_keeps_its_majority(method):
    assert labels(method, spelled("1=001 2=111")) == ["0", "1"]


@every_method
def test_a_tie_beside_a_commoner_class_keeps_its_probability(method):
    others = " ".join(f"b{i}=--zz" for i in range(30))
    found = classes.beliefs(method, votes := spelled(f"a=xy {others}"), nothing_known(votes))
    x, y, _ = found.posterior(np.array([0]))[0]
    assert x == pytest.approx(y, abs=0.02) and x > 0.25


@own_methods
def test_known_answers_are_not_copied_in(method):
    votes = spelled("a=xxx b=yyy c=xxx d=xxx e=yyy", "xyz")
    known = np.array([1, NONE, NONE, NONE, NONE], np.int32)
    assert classes.aggregate(method, votes, known, MethodOptions()).label[0] == 0


@own_methods
def test_unused_classes_cost_no_memory(method):
    votes = spelled("a=xy b=yy c=zz", [*map(str, range(4997)), *"xyz"])
    consensus(method, spelled("a=xy b=yy"))  # loads the method
    tracemalloc.start()
    found = labels(method, votes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found[1:] == ["y", "z"] and peak < 3e6


@own_methods
def test_thousands_of_classes_in_use_are_kept_sparse(method):
    votes, truth = simulate(items=10_000, annotators=100, classes=3000, per_item=3)
    found = classes.beliefs(method, votes, nothing_known(votes))
    assert len(found.item) <= len(votes)
    assert (found.consensus(votes).label == truth).mean() > (0.74 if method == "majority" else 0.8)


@pytest.mark.parametrize("method", [*OWN_METHODS, "mace"])
@pytest.mark.parametrize("leader", "xy")
def test_very_many_votes_on_an_item_do_not_underflow(method, leader):
    frame = frame_of(anonymous(simulate(items=300, classes=2, skill=(0.8, 0.9))[0]))
    frame = frame.replace({"c0000": "x", "c0001": "y"})
    big = pd.DataFrame({"item": "big", "label": list("xy" * 2000 + leader * 2000)})
    votes = votes_from(pd.concat([frame, big]))
    assert labels(method, votes)[0] == leader
    assert np.isfinite(consensus(method, votes).confidence).all()


@own_methods
def test_posteriors_are_distributions_that_agree_with_the_consensus(method):
    votes, _ = simulate(items=200, classes=6, skew=1)
    votes = votes.select((votes.item != 7) & (votes.label != 5))
    found = classes.beliefs(method, votes, nothing_known(votes))
    posterior, chosen = found.posterior(np.arange(200)), found.consensus(votes)
    voted = chosen.label != NONE
    assert_allclose(posterior.sum(axis=1), 1, rtol=1e-5)
    assert_allclose(posterior.max(axis=1)[voted], chosen.confidence[voted], atol=1e-4)
    assert_allclose(posterior[7], found.prior, rtol=1e-5)
    assert_allclose(found.log_likelihood(np.array([9, 7]))[1], 0, atol=1e-5)
    assert np.isfinite(found.log_likelihood(np.arange(200))).all()


def test_results_do_not_depend_on_the_number_of_threads(monkeypatch):
    monkeypatch.setattr(shards, "_SHARD", 1000)  # so that a small crowd has many shards
    votes, _ = simulate(items=3000)
    found = []
    for n_threads in (1, 7):
        monkeypatch.setattr(os, "cpu_count", lambda n=n_threads: n)
        found.append(consensus("auto", votes).confidence)
    assert_array_equal(*found)


def test_the_default_path_loads_no_heavy_library():
    code = """
import sys
from labelstore.kinds.sets import consensus as sets
from labelstore.kinds.classes.consensus.methods import auto, bwa, dawid_skene, majority
import labelstore.kinds.classes.measures, labelstore.kinds.sets.measures
print(sorted({"pandas", "crowdkit", "sklearn", "scipy.special"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
