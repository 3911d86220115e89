"""Gold, decisions, bans and class edits: what they do to labels, and that each can be undone."""

import pandas as pd
import pytest

from labelstore import InputError
from tests.support.stores import labels, rows, votes

CHANGES = """SELECT item, old_label, new_label, cause FROM label_changes
    WHERE old_label IS NOT NULL OR revision > (SELECT min(revision) FROM label_changes)
    ORDER BY revision, item"""


def aggregated(store, spelling, **options):
    store.import_(votes(spelling), **options)
    store.run("aggregate", method="majority")
    return store


def test_a_decision_outranks_gold_and_votes_and_survives_runs(store):
    aggregated(store, "a=xx b=yy", classes=["x", "y", "z"])
    store.gold(pd.DataFrame({"item": ["a"], "label": ["z"]}))
    state = "SELECT label, label_source, confidence FROM item_quality WHERE item = 'a'"
    assert rows(store, state) == [("z", "gold", 1)]

    assert store.decide("a", label="y", reviewer="first") == "y"
    store.import_(votes("a=--xxx"))
    store.run("aggregate")
    assert rows(store, state) == [("y", "review", 1)]

    assert store.decide("a", remove=True) is None
    assert rows(store, "SELECT reason FROM left_out") == [("removed in review",)]
    assert store.decide("a", undo=True) == "y"
    assert store.decide("a", undo=True) == "z"
    with pytest.raises(InputError, match="no decision to undo"):
        store.decide("a", undo=True)
    assert rows(store, CHANGES) == [
        ("a", "x", "z", "gold"),
        ("a", "z", "y", "decision"),
        ("a", "y", None, "decision"),
        ("a", None, "y", "decision"),
        ("a", "y", "z", "decision"),
    ]


def test_a_mistyped_decision_is_refused_and_makes_no_class(store):
    store.import_(pd.DataFrame({"item": ["a", "b"], "label": ["horse", "zebra"]}))
    with pytest.raises(InputError, match="closest: 'horse'"):
        store.decide("a", label="hrose")
    with pytest.raises(InputError, match="no item 'c'"):
        store.decide("c", accept=True)
    with pytest.raises(InputError, match="no label to accept"):
        store.decide("a", accept=True)
    assert list(store.classes()["class"]) == ["horse", "zebra"]
    assert rows(store, "SELECT * FROM decisions") == []


def test_a_ban_does_what_its_dry_run_said_and_can_be_lifted(store):
    aggregated(store, "a=xyy b=xxx c=-z-")
    before = labels(store)
    preview = store.ban("2", "3", dry_run=True)
    assert (preview.labels_changed, preview.items_left_without_votes) == (2, 1)
    assert labels(store) == before

    assert store.ban("2", "3") == preview
    assert labels(store) == {"a": "x", "b": "x", "c": None}
    assert rows(store, "SELECT count(*) FROM annotations WHERE excluded_reason = 'banned'") == [
        (5,)
    ]
    assert dict(rows(store, "SELECT annotator, banned FROM annotator_quality"))["3"]

    store.unban("2", "3")
    assert labels(store) == before
    assert rows(store, CHANGES) == [
        ("a", "y", "x", "ban"),
        ("c", "z", None, "ban"),
        ("a", "x", "y", "unban"),
        ("c", None, "z", "unban"),
    ]


def test_a_merge_pools_votes_and_its_undoing_restores_everything(store):
    aggregated(store, "a=ppddccc b=ppp c=c")
    nda = "SELECT item, label, votes FROM nda ORDER BY item, label"
    before = labels(store), rows(store, nda)

    assert store.merge_classes("p", into="d", dry_run=True).labels_changed == 2
    assert store.merge_classes("p", into="d").labels_changed == 2
    assert rows(store, nda) == [("a", "c", 3), ("a", "d", 4), ("b", "d", 3), ("c", "c", 1)]
    assert {change[3] for change in rows(store, CHANGES)} == {"class merge"}
    assert rows(store, "SELECT count(*) FROM annotations WHERE label = 'p'") == [(5,)]

    store.undo_class_edit()
    assert (labels(store), rows(store, nda)) == before


def test_a_renamed_class_keeps_its_number_and_answers_to_both_names(store):
    aggregated(store, "a=dd b=cc", classes=["d", "c"])
    store.rename_class("d", "dog")
    store.add_class("ant")
    store.import_(pd.DataFrame({"item": ["e", "f", "g"], "label": ["d", "dog", "ant"]}))
    store.run("aggregate")
    assert labels(store) == {"a": "dog", "b": "c", "e": "dog", "f": "dog", "g": "ant"}
    numbers = "SELECT class, number FROM class_quality ORDER BY number"
    assert rows(store, numbers) == [("dog", 0), ("c", 1), ("ant", 2)]
    with pytest.raises(InputError, match="use that class now"):
        store.undo_class_edit()
    with pytest.raises(InputError, match="already means the class 'dog'"):
        store.rename_class("c", "d")


def test_class_edits_reach_inside_sets(store):
    ticks = [["p", "q"], ["q", "r"], ["q", "p"]]
    store.import_(pd.DataFrame({"item": "a", "annotator": ["1", "2", "3"], "label": ticks}))
    store.run("aggregate", method="majority")
    assert labels(store) == {"a": '["p","q"]'}
    store.rename_class("p", "z")
    assert labels(store) == {"a": '["q","z"]'}
    store.merge_classes("r", into="z")
    assert rows(store, "SELECT label, share FROM nda ORDER BY label") == [("q", 1), ("z", 1)]
    assert store.decide("a", label="z") == '["z"]'
    assert store.decide("a", label=[]) == "[]"


def test_each_change_names_its_cause_and_quiet_runs_add_no_history(store):
    aggregated(store, "a=xxy b=xxx c=yyy d=yyx")
    store.run("aggregate", force=True)
    assert rows(store, "SELECT count(*) FROM label_changes") == [(4,)]

    (imported,) = store.import_(votes("a=---yy"))
    (second,) = store.run("aggregate")
    store.undo_import(imported.batch)
    assert rows(store, CHANGES) == [("a", "x", "y", "new votes"), ("a", "y", "x", "import undone")]
    then = f"SELECT label FROM run_labels WHERE run = {second.id} AND item = 'a'"
    assert rows(store, then) == [("y",)]


def test_a_change_of_method_or_of_others_weights_is_named_as_such(store):
    steady = " ".join(f"i{n}={'xxxyy' if n % 2 else 'yyyxx'}" for n in range(30))
    aggregated(store, f"{steady} a=x--yy")
    store.run("aggregate", method="dawid-skene")
    assert rows(store, CHANGES) == [("a", "y", "x", "settings")]

    store.gold(votes(" ".join(f"i{n}={'y' if n % 2 else 'x'}" for n in range(30))))
    store.run("aggregate")
    assert rows(store, CHANGES)[-1] == ("a", "x", "y", "annotator weights")


def test_a_decisions_event_says_what_was_decided(duck_store):
    duck_store.import_(votes(" ".join(f"i{n}=xy" for n in range(53))))
    duck_store.decide("i17", label="y")
    sheet = pd.DataFrame({"item": [f"i{n}" for n in range(53)], "verdict": "remove"})
    duck_store.verdicts(sheet)
    told = "SELECT detail FROM events WHERE kind = 'decision' ORDER BY revision"
    many = ", ".join(f"remove i{n}" for n in range(50))
    assert rows(duck_store, told) == [("label i17 as y",), (f"{many} and 3 more",)]
