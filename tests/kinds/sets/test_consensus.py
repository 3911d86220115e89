"""Consensus and agreement for multi-label votes."""

import json
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from labelstore import plugins
from labelstore.kinds.sets import consensus as sets
from labelstore.kinds.sets import measures as set_measures
from labelstore.records import NONE, MethodOptions
from tests.support.crowds import anonymous, nothing_known, set_votes_from

CLASSES = list("pqrst")


def ticked(text, classes=None):
    """`a=pq,p,` means that three annotators gave item a the sets {p, q}, {p} and {}."""
    rows = [
        (item, str(annotator), set(given))
        for item, answers in (entry.split("=") for entry in text.split())
        for annotator, given in enumerate(answers.split(","))
    ]
    return set_votes_from(pd.DataFrame(rows, columns=["item", "annotator", "label"]), classes)


def simulated(items, error):
    """Each annotator gets each class wrong at their own rate."""
    random = np.random.default_rng(0)
    truth = random.random((items, len(CLASSES))) < 0.3
    rows = [
        (f"{item:05}", str(annotator), set(np.compress(given, CLASSES).tolist()))
        for annotator, rate in enumerate(error)
        for item, given in enumerate(truth ^ (random.random(truth.shape) < rate))
    ]
    frame = pd.DataFrame(rows, columns=["item", "annotator", "label"])
    return frame, ["".join(np.compress(row, CLASSES)) for row in truth]


def labels(method, votes, known=None):
    known = nothing_known(votes) if known is None else known
    found = sets.aggregate(method, votes, known, MethodOptions())
    texts = votes.labels.texts.to_pylist() + found.new_texts.to_pylist()
    assert len(set(texts)) == len(texts)
    return [None if c == NONE else "".join(json.loads(texts[c])) for c in found.label]


def measured(votes):
    return set_measures.measure(votes, votes, nothing_known(votes), MethodOptions())


def jaccard(one, other):
    return len(one & other) / len(one | other) if one | other else 1


@pytest.mark.parametrize("method", list(plugins.KINDS.load("multilabel").methods))
def test_each_class_is_decided_alone_even_if_nobody_gave_the_set(method):
    votes = ticked("a=pq,qr,pr b=p,p,p c=,,q d=q,q,q e=r,r,r")
    assert labels(method, votes.select(votes.item != 3)) == ["pqr", "p", "", None, "r"]
    assert labels(method, votes.select(votes.item < 0)) == [None] * 5


def test_anonymous_sets_each_count():
    assert labels("auto", anonymous(ticked("a=pq,pq,p b=q,q,pq c=p,p,p"))) == ["pq", "q", "p"]


def test_the_set_is_empty_only_in_a_task_where_someone_gave_an_empty_one():
    assert labels("majority", ticked("a=p,p,q,r,s b=p,p")) == ["p", "p"]
    assert labels("majority", ticked("a=p,p,q,r,s b=p,,")) == ["", ""]


def test_confidence_rules_out_the_empty_set_where_nobody_gives_it():
    votes = ticked("a=p,p,q,r,s")
    found = sets.aggregate("majority", votes, nothing_known(votes), MethodOptions())
    assert found.confidence[0] == pytest.approx(0.4 * 0.8**3 / (1 - 0.6 * 0.8**3))


def test_an_evenly_split_class_is_a_tie_that_the_hash_settles():
    votes = ticked(" ".join(f"{i}=p,pq" for i in range(20)))
    found = sets.aggregate("majority", votes, nothing_known(votes), MethodOptions())
    assert found.is_tie.all() and found.confidence == pytest.approx(0.5, abs=1e-4)
    assert set(labels("majority", votes)) == {"p", "pq"}


def test_auto_follows_the_careful_annotators():
    frame, truth = simulated(400, error=[0.03, 0.03, 0.4, 0.4, 0.4])
    votes = set_votes_from(frame, CLASSES)
    auto, majority = (np.mean(np.equal(labels(m, votes), truth)) for m in ("auto", "majority"))
    assert auto > majority + 0.15


def test_known_sets_show_who_is_right():
    votes = ticked(" ".join(f"{i:02}={'p,q,q' if i % 2 else 'q,p,p'}" for i in range(40)))
    first = votes.label[votes.annotator == 0]
    known = np.where(np.arange(40) < 20, first, NONE).astype(np.int32)
    assert labels("auto", votes)[-2:] == ["p", "q"]
    assert labels("auto", votes, known)[-2:] == ["q", "p"]


def test_beliefs_give_a_probability_for_every_class():
    votes = ticked("a=pq,pq,p b=p,p,p c=q,q,q", CLASSES)
    votes = votes.select(votes.item != 1)
    found = sets.beliefs("auto", votes, nothing_known(votes))
    posterior = found.posterior(np.arange(3))
    assert posterior[0, 0] > posterior[0, 1] > 0.5 > posterior[0, 2] > 0
    assert_allclose(posterior[1], found.prior, rtol=1e-5)
    assert_allclose(found.log_likelihood(np.array([1])), 0, atol=1e-5)


def test_a_set_is_the_same_in_any_order():
    found = measured(ticked("a=pq,qp,p"))
    assert found.tables["nda_counts"].to_pydict()["votes"] == [3, 2]
    assert found.agreement[0] == pytest.approx((1 + 0.5 + 0.5) / 3)
    assert found.entropy[0] == pytest.approx((np.log(3) - 2 / 3 * np.log(2)) / 2)


def test_agreement_and_alpha_equal_their_definitions():
    frame = simulated(30, error=[0.05, 0.1, 0.2, 0.3])[0].sample(frac=0.7, random_state=0)
    found = measured(set_votes_from(frame, CLASSES))
    panels = [list(given) for _, given in frame.groupby("item").label]

    def similarity(given):
        return np.mean([jaccard(*pair) for pair in permutations(given, 2)] or np.nan)

    assert_allclose(found.agreement, [similarity(given) for given in panels])
    panels = [given for given in panels if len(given) > 1]
    pool = [one for given in panels for one in given]
    observed = sum(len(given) * (1 - similarity(given)) for given in panels) / len(pool)
    alpha = found.tables["task_stats"]["alpha"][0].as_py()
    assert alpha == pytest.approx(1 - observed / (1 - similarity(pool)))


def test_alpha_from_a_sampled_pool_is_close(monkeypatch):
    votes = set_votes_from(simulated(300, error=[0.1] * 3)[0], CLASSES)
    exact = measured(votes).tables["task_stats"]["alpha"][0].as_py()
    monkeypatch.setattr(set_measures, "_POOL", 24)
    monkeypatch.setattr(set_measures, "_PARTS", 4)
    sampled = measured(votes).tables["task_stats"]["alpha"][0].as_py()
    assert sampled != exact and sampled == pytest.approx(exact, abs=0.02)


def test_someone_who_always_ticks_one_class_is_found():
    frame, _ = simulated(200, error=[0.1] * 5)
    frame["label"] = [{"r"} if a == "0" else s for a, s in frame[["annotator", "label"]].to_numpy()]
    found = measured(set_votes_from(frame, CLASSES)).tables["annotator_stats"].to_pandas()
    assert found.spam_score[0] > 0.8 > 0.4 > found.spam_score[1:].max()
    assert found.favoured_label[0] == CLASSES.index("r")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_votes", [0, 1, 2])
def test_only_empty_sets_give_no_alpha_and_say_why(n_votes):
    votes = ticked("a=,")
    votes = votes.select(np.arange(2) < n_votes)
    found = measured(votes).tables["task_stats"].to_pylist()[0]
    assert np.isnan(found["alpha"]) and found["undefined_reason"]
    assert labels("auto", votes) == ["" if n_votes else None]
