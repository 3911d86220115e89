"""`labelstore.aggregate`."""

import os
from concurrent.futures import ThreadPoolExecutor
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import labelstore
from tests.support.stores import simulated, votes

CROWD_KIT = {"item": "task", "annotator": "worker"}


def numbered():
    given = simulated("ordinal", items=40)
    return pd.DataFrame(
        {
            "task": 1000 - given["item"].str[4:].astype(int),
            "worker": given["annotator"].str[6:].astype(np.int16),
            "label": given["label"].astype(int),
        }
    )


def test_crowd_kits_frame_gives_integers_back_in_its_own_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    frame = numbered()
    found = labelstore.aggregate(frame, method="majority")
    assert found.items.index.tolist() == frame["task"].unique().tolist()
    assert found.items["label"].dtype == found.nda["label"].dtype == frame["label"].dtype
    assert found.annotators.index.dtype == np.int16

    counts = frame.groupby(["task", "label"]).size()
    assert found.nda.set_index(["item", "label"])["votes"].to_dict() == counts.to_dict()
    for item, label in found.items["label"].items():
        assert counts[item, label] == counts[item].max()
    assert found.quality["n_votes"] == len(frame)
    assert not os.listdir()  # noqa: PTH208


@pytest.mark.parametrize(
    "labels",
    [
        pd.Series([True, False]),
        pd.Series([0.5, 2.0]),
        pd.Series([7, "seven"]),
        pd.Series(["b", "a"], dtype="category"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_keep_their_type(labels):
    frame = pd.DataFrame({"item": ["x", 7], "annotator": "a", "label": labels})
    items = labelstore.aggregate(frame).items
    assert items.index.tolist() == ["x", 7]
    pd.testing.assert_series_equal(items["label"].reset_index(drop=True), frame["label"])


def test_an_item_without_a_vote_turns_no_label_into_a_float():
    frame = pd.DataFrame({"item": [1, 2], "label": pd.array([3, None], "Int64")})
    assert labelstore.aggregate(frame).items["label"].tolist() == [3, pd.NA]


def test_sets_come_back_as_lists_and_transcriptions_as_text():
    sets = pd.DataFrame(
        {"task": [1, 1, 2, 2], "worker": [1, 2] * 2, "label": [[10, 9]] * 2 + [[]] * 2}
    )
    found = labelstore.aggregate(sets).items["label"]
    assert {item: sorted(label) for item, label in found.items()} == {1: [9, 10], 2: []}
    lines = pd.DataFrame({"task": 1, "worker": [1, 2, 3], "text": ["a b x", "a y c", "z b c"]})
    assert labelstore.aggregate(lines, method="rover").items["label"].to_dict() == {1: "a b c"}


@pytest.mark.parametrize(
    "form", [dict, pd.Series, lambda g: pd.DataFrame({"y": g.values(), "task": g.keys()})]
)
def test_gold_outranks_the_votes(form):
    items = labelstore.aggregate(numbered(), gold=form({1000: 9, 5: 1})).items
    assert items.loc[[1000, 5], "label"].tolist() == [9, 1]
    assert (items["label_source"] == "gold").sum() == 2


@pytest.mark.parametrize("index", [range(4), [40, 30, 20, 10], list("abcd")], ids=str)
def test_a_wide_frames_index_names_its_items(index):
    wide = pd.DataFrame({7: [5, 6, 5, 6], 8: [5, 6, 5, 6], 9: [5, 6, 6, 6]}, index)
    found = labelstore.aggregate(wide, format="wide", gold=wide[7][:2])
    assert wide.join(found.items)["label"].tolist() == [5, 6, 5, 6] == found.items["label"].tolist()
    assert found.annotators["gold_accuracy"].to_dict() == {7: 1, 8: 1, 9: 1}


def test_annotators_may_be_columns_of_several_levels():
    wide = pd.DataFrame({("label", "ann"): ["x", "y"], ("label", "bob"): ["x", "y"]}, ["a", "b"])
    found = labelstore.aggregate(wide, format="wide")
    assert sorted(found.annotators.index) == wide.columns.tolist()


def test_gold_and_classes_find_the_frames_values_by_equality():
    ids = [2**53 + 1, 2**53 + 3, 5]
    frame = pd.DataFrame({"item": ids, "label": [True, False, False]})
    gold = pd.Series({5.0: 1, 6.0: np.nan})
    items = labelstore.aggregate(frame, gold=gold, classes=[False, True]).items
    assert items.index.tolist() == ids and items["label"].dtype == bool
    assert items["label"].tolist() == [True, False, True]


@pytest.mark.parametrize("ids", [[UUID(int=1), UUID(int=2)], [("a", 1), ("b", 1)]], ids=str)
def test_ids_may_be_objects_and_columns_numbers(ids):
    frame = pd.DataFrame({0: ids, 1: [frozenset("ab"), frozenset("b")]})
    found = labelstore.aggregate(frame, item=0, label=1, gold={ids[1]: {"a"}})
    assert found.items["label"].to_dict() == {ids[0]: ["a", "b"], ids[1]: ["a"]}


def test_a_frame_of_gold_must_say_which_column_has_the_items():
    with pytest.raises(labelstore.InputError, match="two columns: 'task'"):
        labelstore.aggregate(numbered(), gold=pd.DataFrame({"a": [1], "b": [2]}))


def test_a_column_of_truth_is_gold_only_when_it_is_named():
    frame = votes("a=xx b=yy").assign(truth="y")
    assert labelstore.aggregate(frame).items["label"].tolist() == ["x", "y"]
    assert labelstore.aggregate(frame, gold="truth").items["label"].tolist() == ["y", "y"]


def test_calls_share_nothing_even_after_a_failure_or_at_once():
    with pytest.raises(labelstore.InputError, match="Choose one of: auto, bwa"):
        labelstore.aggregate(votes("a=xx"), method="dawid_skene")
    frames = [pa.table(votes(f"i{n}=xx b={'xy'[n % 2]}")) for n in range(6)]
    with ThreadPoolExecutor(3) as pool:
        found = [each.items["label"].to_dict() for each in pool.map(labelstore.aggregate, frames)]
    assert found == [{f"i{n}": "x", "b": "xy"[n % 2]} for n in range(6)]


def test_a_notebook_shows_labels_as_text():
    found = labelstore.aggregate(votes("a=xx").assign(label="<b>").rename(columns=CROWD_KIT))
    assert "&lt;b&gt;" in found._repr_html_() and "<b>" not in found._repr_html_()
    assert "item = task" in repr(found)
