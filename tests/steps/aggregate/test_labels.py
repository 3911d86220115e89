"""Labels and quality figures follow from the records and the settings alone."""

import math

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.stats import entropy

from labelstore import InputError
from tests.support.data import real_data
from tests.support.stores import labels, open_new, rows, simulated, view, votes

DERIVED = [
    "item_quality",
    "nda",
    "annotator_quality",
    "task_quality",
    "annotator_confusion",
    "train",
]


def assert_same_results(one, other):
    for name in DERIVED:
        assert_frame_equal(view(one, name), view(other, name), check_exact=True, obj=name)


@pytest.mark.parametrize("kind", ["class", "ordinal", "multilabel", "text"])
def test_results_ignore_row_order_batching_and_runs_in_between(tmp_path, kind):
    crowd = simulated(kind)
    at_once, piecemeal = open_new(tmp_path / "a"), open_new(tmp_path / "b")
    at_once.import_(crowd, kind=kind)
    at_once.run("aggregate")
    shuffled = crowd.sample(frac=1, random_state=1)
    for part in (shuffled[:3], shuffled[3:100], shuffled[100:]):
        piecemeal.import_(part, kind=kind)
        piecemeal.run("aggregate")
    assert_same_results(at_once, piecemeal)


def test_what_was_undone_leaves_no_trace_in_the_results(new_store):
    plain, edited = new_store(), new_store()
    plain.import_(simulated())
    plain.run("aggregate")

    (mistake,) = edited.import_(votes("item1=qqq stray=rrr"))
    edited.import_(simulated())
    edited.run("aggregate")
    edited.undo_import(mistake.batch)
    edited.ban("person1")
    edited.merge_classes("ash", into="oak")
    edited.decide("item2", label="fir")
    edited.undo_class_edit()
    edited.decide("item2", undo=True)
    edited.unban("person1")
    assert_same_results(plain, edited)


def test_a_tie_is_marked_and_not_always_won_by_the_first_class(store):
    store.import_(votes(" ".join(f"i{n}=xy" for n in range(40))))
    store.run("aggregate", method="majority")
    assert set(labels(store).values()) == {"x", "y"}
    figures = rows(store, "SELECT DISTINCT is_tie, agreement, entropy FROM item_quality")
    assert figures == [(True, 0.5, pytest.approx(math.log(2)))]


def test_an_item_whose_answers_are_all_blank_keeps_its_row_with_no_label(store):
    store.import_(pd.DataFrame({"item": ["a", "a", "b"], "label": ["x", " ", ""]}))
    store.run("aggregate")
    query = "SELECT item, label, n_votes, agreement, split IS NULL FROM item_quality ORDER BY item"
    assert rows(store, query) == [("a", "x", 1, None, False), ("b", None, 0, None, False)]
    ((alpha, reason),) = rows(store, "SELECT alpha, undefined_reason FROM task_quality")
    assert alpha is None
    assert reason


@pytest.mark.parametrize("kind", ["class", "multilabel", "text"])
def test_a_task_with_no_vote_left_still_aggregates(duck_store, kind):
    duck_store.import_(votes("a=x b=y"), kind=kind)
    duck_store.ban("1")
    duck_store.run()
    assert labels(duck_store) == {"a": None, "b": None}


def test_five_thousand_declared_classes_cost_no_rows(duck_store):
    names = [f"c{n}" for n in range(5_000)]
    crowd = pd.DataFrame({"item": list("aabbcc"), "label": ["c1", "c2", "c3", "c3", "c9", "c0"]})
    duck_store.import_(crowd, classes=names)
    duck_store.run("aggregate")
    assert rows(duck_store, "SELECT count(*) FROM nda") == [(5,)]
    assert labels(duck_store)["b"] == "c3"


@pytest.mark.parametrize("method", ["auto", "majority", "dawid-skene", "bwa", "ebcc", "one-coin"])
def test_gold_pins_its_item_under_every_method_and_the_run_scores_the_method(duck_store, method):
    duck_store.import_(votes("a=xx b=yy"))
    duck_store.gold(votes("a=z b=y")[["item", "label"]])
    (run,) = duck_store.run("aggregate", method=method)
    assert labels(duck_store) == {"a": "z", "b": "y"}
    assert run.summary["gold"]["majority"] == 0.5
    assert "majority vote on 50.0%" in run.summary["message"]


@pytest.mark.parametrize("kind", ["class", "text"])
def test_machines_label_only_what_no_person_did_and_never_val_or_test(store, kind):
    store.import_(votes("a=x"), kind=kind)
    machines = votes("a=-yy " + " ".join(f"m{n}=-yy" for n in range(40)))
    store.import_(machines, source="machine")
    store.run("aggregate", method="majority" if kind == "class" else "auto")
    state = "SELECT label, label_source, n_votes, agreement FROM item_quality WHERE item = '{}'"
    assert rows(store, state.format("a")) == [("x", "votes", 1, None)]
    assert rows(store, state.format("m1")) == [("y", "machine", 0, None)]
    held_out = "SELECT item FROM val UNION ALL SELECT item FROM test"
    assert set(rows(store, held_out)) <= {("a",)}
    assert set(rows(store, "SELECT reason FROM left_out")) == {("machine label",)}

    store.configure(count_machine_votes=True)
    store.run("aggregate")
    assert rows(store, state.format("a"))[0][:3] == ("y", "votes", 3)


def test_an_ordinal_task_needs_an_order_and_alpha_uses_it(store):
    crowd = votes("a=ll b=mh c=hh d=hm")
    with pytest.raises(InputError, match="needs its order"):
        store.import_(crowd, kind="ordinal")
    store.import_(crowd, kind="ordinal", classes=["l", "m", "h"])
    store.run("aggregate")
    alphas = rows(store, "SELECT alpha, alpha_nominal, alpha_interval FROM task_quality")[0]
    assert alphas == pytest.approx((0.5625, 0.3, 0.6818), abs=1e-4)


def test_tasks_keep_apart_and_must_be_named_once_there_are_two(store):
    store.import_(votes("a=xx"), task="first")
    store.import_(votes("a=yy b=yy"), task="it's 100% :second")
    store.run("aggregate")
    assert rows(store, "SELECT task, item, label FROM item_quality ORDER BY label, item") == [
        ("first", "a", "x"),
        ("it's 100% :second", "a", "y"),
        ("it's 100% :second", "b", "y"),
    ]
    with pytest.raises(InputError, match="several tasks"):
        store.decide("a", accept=True)


def test_odd_text_stays_text(store):
    odd = ["'; DROP TABLE _items; --", 'a"b', "\\N", "%s :x $1", "back\\", "NULL", "é😀", "\\."]
    store.import_(pd.DataFrame({"item": odd, "annotator": odd, "label": odd}))
    store.run("aggregate")
    assert labels(store) == dict(zip(odd, odd, strict=True))
    for text in odd:
        assert store.decide(text, label=odd[0], note=text) == odd[0]
    assert store.explain(odd[4]).decisions[0]["note"] == odd[4]


def test_nda_and_entropy_of_half_a_million_anonymous_votes_match_pandas(duck_store):
    path = real_data("classes", "cifar10h", "annotations.parquet")
    duck_store.import_(path)
    duck_store.run("aggregate")
    raw = pd.read_parquet(path)
    expected = pd.crosstab(raw["item"], raw["label"], normalize="index")
    nda = duck_store.sql("SELECT * FROM nda").pivot(index="item", columns="label", values="share")
    np.testing.assert_allclose(nda.fillna(0).loc[expected.index], expected)
    quality = duck_store.sql("SELECT item, entropy FROM item_quality").set_index("item")
    np.testing.assert_allclose(
        quality.loc[expected.index, "entropy"], entropy(expected, axis=1), atol=1e-12
    )
