"""What a store says and does about copies, machines, undone answers and the choice of method."""

import random

import numpy as np
import pandas as pd
import pytest

from labelstore.steps.review import annotators
from tests.support.crowds import frame_of, simulate
from tests.support.hard_crowds import Crowd
from tests.support.stores import command, labels, rows, view, votes
from tests.support.transcriptions import mistyped, sentences, simulate_typists, word_error

COPIES = "SELECT annotator, other_annotator FROM annotator_pairs WHERE counted_as_one ORDER BY 1"


def with_bots():
    crowd = Crowd("class", 600, np.ones(4), 0)
    return frame_of(crowd.votes(crowd.honest([0.8] * 4), crowd.guessing(1).repeat(2, axis=1)))


def test_copies_are_named_and_do_not_vouch_for_each_other(store):
    store.import_(with_bots())
    (run,) = store.run("aggregate")
    assert run.summary["copies"] == [["a000004", "a000005"]]
    assert "count as one: a000004 + a000005" in command(store, "status").stdout
    assert rows(store, COPIES) == [("a000004", "a000005"), ("a000005", "a000004")]
    quality = store.annotators().set_index("annotator").sort_index()
    assert quality.spam_score[:4].max() < 0.4 and quality.spam_score[4:].min() > 0.9
    assert quality.weight[4:].max() < 0.05

    assert annotators.read(store._workspace, None, "a000004")[0]["copies"] == ["a000005"]

    store.ban("a000005")
    assert rows(store, COPIES) == []


def test_other_methods_count_every_vote(duck_store):
    duck_store.import_(with_bots())
    (run,) = duck_store.run("aggregate", method="majority")
    assert run.summary["copies"] == [] and rows(duck_store, COPIES) == []


@pytest.mark.parametrize(
    ("n_words", "is_bot", "slips", "opening"),
    [
        (8, False, 0, ""),
        (8, True, 0.02, ""),
        (150, False, 0.01, ""),
        (8, True, 0, "and so on " * 5),
    ],
)
def test_copied_transcriptions_count_once(duck_store, n_words, is_bot, slips, opening):
    truth, draw = sentences(200, n_words), random.Random(0)
    honest = simulate_typists(truth, [0.2] * 3, per_item=3)
    original = honest[honest.annotator == "a000000"]
    if is_bot:
        original = original.assign(text=sentences(200, n_words, seed=1))
    copies = [
        original.assign(annotator=name, text=[mistyped(t, slips, draw) for t in original.text])
        for name in ("x", "y")
    ]

    def error(task, frame):
        duck_store.import_(frame.assign(text=opening + frame.text), kind="text", task=task)
        duck_store.run("aggregate", task=task)
        query = f"SELECT label FROM item_quality WHERE task = '{task}' ORDER BY item"
        return word_error(duck_store.sql(query).label, [opening + text for text in truth])

    assert error("copied", pd.concat([honest, *copies])) < error("honest", honest) + 1
    assert ("x", "y") in rows(duck_store, COPIES)


def test_a_run_says_when_machines_are_unchecked_or_one_labels_alone(duck_store):
    crowd = Crowd("class", 600, np.ones(3), 0)
    given = frame_of(crowd.votes(crowd.honest([0.98, 0.5, 0.5, 0.95])))
    duck_store.import_(given[given.annotator < "a000003"], source="machine")
    assert "No person or gold has checked" in duck_store.run("aggregate")[0].summary["message"]
    duck_store.import_(given[given.annotator == "a000003"][:200])
    assert "a000000 labels alone" in duck_store.run("aggregate")[0].summary["message"]


def test_a_machine_has_a_weight_only_where_machines_label(duck_store):
    crowd = Crowd("class", 400, np.ones(3), 0)
    given = frame_of(crowd.votes(crowd.honest([0.95, 0.5, 0.8, 0.8])))
    by_machine, later = given.annotator < "a000002", given["item"] >= "i00000200"
    weights = "SELECT weight FROM annotator_quality WHERE source = 'machine' ORDER BY annotator"
    duck_store.import_(given[~by_machine & ~later])
    duck_store.import_(given[by_machine & ~later], source="machine")
    duck_store.run("aggregate")
    assert rows(duck_store, weights) == [(None,), (None,)]
    duck_store.import_(given[by_machine & later], source="machine")
    duck_store.run("aggregate")
    (good,), (poor,) = rows(duck_store, weights)
    assert good > 1 > poor


@pytest.fixture
def doubtful(duck_store):
    """The items of a sparse crowd that a little evidence would turn."""
    duck_store.import_(frame_of(simulate(items=150, annotators=40, per_item=2)[0]))
    duck_store.run()
    return duck_store.sql("SELECT item FROM item_quality ORDER BY confidence LIMIT 20")["item"]


def test_undoing_decisions_after_a_run_restores_the_labels(duck_store, doubtful):
    before = view(duck_store, "item_quality")
    for item in doubtful:
        duck_store.decide(item, label="c0001")
    duck_store.run()
    for item in doubtful:
        duck_store.decide(item, undo=True)
    pd.testing.assert_frame_equal(view(duck_store, "item_quality"), before)


def test_undoing_gold_after_a_run_restores_the_labels_in_one_step(duck_store, doubtful):
    before = labels(duck_store)
    duck_store.gold(pd.DataFrame({"item": doubtful, "label": "c0001"}))
    duck_store.run()
    (since,) = rows(duck_store, "SELECT max(revision) FROM label_changes")[0]
    duck_store.undo_import(2)
    assert labels(duck_store) == before
    changes = duck_store.sql(f"SELECT * FROM label_changes WHERE revision > {since}")
    assert changes["item"].is_unique
    assert set(changes.cause[changes["item"].isin(doubtful)]) == {"import undone"}


@pytest.mark.parametrize("method", ["majority", "bwa", "ebcc"])
@pytest.mark.parametrize("with_model", [False, True])
def test_no_label_is_suspect_merely_because_auto_differs(duck_store, method, with_model):
    given = frame_of(simulate(items=600, classes=2, skill=np.tile([0.9, 0.1], 10))[0])
    duck_store.import_(given)
    if with_model:
        chance = np.random.default_rng(0).random(600)
        outside = pd.DataFrame(
            {"item": given["item"].unique(), "c0000": chance, "c0001": 1 - chance}
        )
        duck_store.attach(outside, predictions="guess", out_of_sample=True)
    duck_store.run("aggregate")
    by_auto = labels(duck_store)
    duck_store.run(method=method)
    assert labels(duck_store) != by_auto
    assert (
        rows(duck_store, "SELECT item FROM flags WHERE reason = 'suspect' AND score > 0.55") == []
    )


def test_a_class_that_the_model_lacks_is_not_suggested_without_a_vote(duck_store):
    items = [f"i{n}" for n in range(70)]
    duck_store.import_(
        pd.DataFrame(
            {"item": items, "annotator": "w", "label": list("b" + "a" * 29 + "b" * 30 + "c" * 10)}
        )
    )
    a = np.repeat([0.98, 0.02, 0.5], [30, 30, 10])
    duck_store.attach(
        pd.DataFrame({"item": items, "a": a, "b": 1 - a}), predictions="m", out_of_sample=True
    )
    duck_store.run()
    assert rows(duck_store, "SELECT item, suggestion FROM flags") == [("i0", "a")]


def test_needs_votes_asks_for_second_votes_and_then_for_divided_items(duck_store):
    sure = " ".join(f"s{n}={'xy'[n % 2] * 3}" for n in range(40))
    duck_store.import_(votes(f"lone=x split=xy leaning=xxy crowded=xxxyyy {sure}"))
    duck_store.run()
    wanted = [item for (item,) in rows(duck_store, "SELECT item FROM needs_votes")]
    assert wanted[:2] == ["lone", "split"] and set(wanted[2:4]) == {"leaning", "crowded"}


@pytest.mark.parametrize("kind", ["class", "multilabel", "text"])
def test_lone_votes_have_no_confidence_until_some_vote_is_checked(duck_store, kind):
    counts = "SELECT count(label), count(confidence), count(suspicion) FROM item_quality"
    duck_store.import_(votes("a=x b=y c=z"), kind=kind)
    duck_store.run()
    assert rows(duck_store, counts) == [(3, 0, 0)]
    duck_store.import_(votes("a=-x"))
    duck_store.run()
    assert rows(duck_store, counts) == [(3, 3, 3)]
