"""Disputes, `is_right` and label history follow what the kind calls the same answer."""

from importlib.metadata import EntryPoint
from itertools import count

import numpy as np
import pandas as pd
import pytest

from labelstore import plugins
from labelstore.db.schema import models
from labelstore.engine import running
from labelstore.kinds.classes import ClassKind
from tests.support.stores import labels, rows


class RoughKind(ClassKind):
    """Numbers as classes. Two are the same answer if they differ by at most 1."""

    def same(self, first, second, options):
        first, second = (np.array(side.to_pylist(), float) for side in (first, second))
        return abs(first - second) <= 1


ROUGH = RoughKind("rough")
_SECONDS = count()


@pytest.fixture(autouse=True)
def _rough_kind(monkeypatch):
    point = EntryPoint("rough", f"{__name__}:ROUGH", plugins.KINDS.group)
    monkeypatch.setitem(plugins.KINDS._built_in, "rough", point)


def vote(store, kind="rough", **answers):
    """One annotator's votes, which replace their earlier ones."""
    time = pd.Timestamp("2026-01-01") + pd.Timedelta(seconds=next(_SECONDS))
    store.import_(frame(answers).assign(annotator="ann", time=time), kind=kind)


def frame(answers):
    return pd.DataFrame(answers.items(), columns=["item", "label"])


def aggregate(store):
    store.run("aggregate", method="majority")


def predict(store, **answers):
    """Run a step that stores these out-of-fold predictions. Each must be a known value."""

    def write(session, context, _):
        ids = {"task_id": context.task.id, "run_id": context.run.id}
        session.insert(models.trainings, **ids, scheme_id=1, promoted=True)
        for item, label in answers.items():
            session.insert(
                models.predictions,
                **ids,
                item_id=session.one("SELECT item_id FROM _items WHERE name = :n", n=item),
                value_id=session.one("SELECT value_id FROM _values WHERE label = :n", n=label),
                out_of_fold=True,
            )
        return {}

    step = running.Step("predict", lambda *_: {}, lambda _: {}, *[lambda *_: None] * 2, write)
    running.run(store._workspace, store._workspace.task(), step)


def right(store):
    query = "SELECT name FROM _scored JOIN _items USING (item_id) WHERE is_right"
    return [item for (item,) in rows(store, f"{query} ORDER BY name")]


def disputed(store):
    query = "SELECT item FROM flags WHERE reason = 'disputed' AND state = 'open' ORDER BY item"
    return [item for (item,) in rows(store, query)]


def history(store, item):
    query = f"SELECT new_label FROM label_changes WHERE item = '{item}' ORDER BY revision"
    return [label for (label,) in rows(store, query)]


def test_only_a_later_vote_for_another_answer_disputes_a_decision(store):
    vote(store, a="20", b="10")
    store.decide("a", label="10")
    store.decide("b", label="10")
    vote(store, a="11", b="12")
    assert disputed(store) == ["b"]
    store.rename_class("12", "9")
    assert disputed(store) == []
    store.rename_class("11", "13")
    assert disputed(store) == ["a"]


def test_a_prediction_is_right_if_it_is_the_same_answer_as_the_label_now(store):
    vote(store, a="10", b="20", c="11", d="12")
    aggregate(store)
    predict(store, a="11", b="11")
    assert right(store) == ["a"]
    store.decide("b", label="12")
    assert right(store) == ["a", "b"]
    store.decide("b", undo=True)
    assert right(store) == ["a"]
    gold = store.gold(frame({"a": "20", "b": "10.5"}))
    assert right(store) == ["b"]
    store.undo_import(gold.batch)
    assert right(store) == ["a"]
    vote(store, b="11.5")
    aggregate(store)
    assert right(store) == ["a", "b"]


def test_a_drift_reaches_history_once_it_leaves_the_last_recorded_label(store):
    for label in ("10", "11", "12", "13"):
        vote(store, a=label, b="50", c="51")
        aggregate(store)
    gold = store.gold(frame({"b": "51"}))
    assert labels(store)["a"] == "13"
    assert history(store, "a") == ["10", "12"]

    store.undo_import(gold.batch)
    store.decide("c", label="50")
    store.decide("c", undo=True)
    assert history(store, "b") == ["50", "51", "50"]
    assert history(store, "c") == ["51", "50", "51"]


def test_the_views_follow_a_change_of_folding_at_once(store):
    vote(store, "text", a="elm", b="Oak", c="oak")
    aggregate(store)
    predict(store, b="oak")
    store.decide("a", label="Ash")
    vote(store, "text", a="ash.")
    for settings, expected in [
        ({}, (["a"], [])),
        ({"fold_case": True}, (["a"], ["b"])),
        ({"fold_punctuation": True}, ([], ["b"])),
        ({"fold_case": False}, (["a"], [])),
        ({"fold_punctuation": False}, (["a"], [])),
    ]:
        store.configure(**settings)
        assert (disputed(store), right(store)) == expected, settings
    assert rows(store, "SELECT * FROM _same_values") == []


def test_history_keeps_a_decision_that_only_corrects_case(store):
    vote(store, "text", a="elm", b="oak")
    store.configure(fold_case=True)
    aggregate(store)
    store.decide("a", label="Elm")
    vote(store, "text", b="OAK")
    aggregate(store)
    assert (history(store, "a"), history(store, "b")) == (["elm", "Elm"], ["oak"])
    last_run = "SELECT label FROM run_labels WHERE item = 'a' ORDER BY run DESC LIMIT 1"
    assert rows(store, last_run) == [("Elm",)]
