"""What an export holds: the views' rows, the filters, and the manifest's account of them."""

import json
import shutil
from collections import Counter

import pandas as pd
import pytest

import labelstore
from labelstore import InputError
from labelstore.db import export as queries
from tests.support.exported import SPLITS, manifest_of, odd_votes, read, split_of
from tests.support.invoking import invoke
from tests.support.stores import labels, rows, votes


def crowd(n_items, first=0):
    """Each third item is unanimous, and each sixth has one vote."""
    patterns = ["xxx", "xxy", "xyy", "yyy", "yyx", "y--"]
    return votes(" ".join(f"i{n}={patterns[n % 6]}" for n in range(first, first + n_items)))


def by_reason(manifest):
    return sum((Counter(split["removed"]) for split in manifest["splits"].values()), Counter())


def test_a_filter_counts_what_it_removed_and_spares_decided_items(duck_store, out):
    skipped = pd.DataFrame({"item": ["c"], "annotator": ["1"], "label": [""]})
    duck_store.import_(pd.concat([votes("a=xx b=xy"), skipped]))
    manifest = duck_store.export(out, min_agreement=0.9).manifest
    assert set(split_of(out)) == {"a"}
    assert by_reason(manifest) == {"low agreement": 1, "no label": 1}

    duck_store.decide("b", label="y")
    duck_store.export(out, min_agreement=0.9)
    assert set(split_of(out)) == {"a", "b"}


def test_a_class_keeps_its_number(duck_store, out):
    def numbers():
        manifest = duck_store.export(out).manifest
        found = {row["label"]: row["class_number"] for s in SPLITS for row in read(out, s)}
        assert found == manifest["classes"]
        return found

    duck_store.import_(votes("a=x b=y").replace({"x": "dog", "y": "cat"}), classes=["dog", "cat"])
    assert numbers() == {"dog": 0, "cat": 1}
    duck_store.add_class("ant")
    duck_store.import_(votes("c=x").replace("x", "ant"))
    assert numbers() == {"dog": 0, "cat": 1, "ant": 2}
    duck_store.merge_classes("cat", into="dog")
    assert numbers() == {"dog": 0, "ant": 2}


def test_ordinal_classes_are_listed_in_their_order(duck_store, out):
    duck_store.import_(votes("a=llh b=h"), kind="ordinal", classes=["l", "h"])
    duck_store.add_class("m", before="h")
    assert list(duck_store.export(out).manifest["classes"].items()) == [
        ("l", 0),
        ("m", 2),
        ("h", 1),
    ]


def test_no_item_of_an_old_train_is_in_a_new_test(duck_store, out):
    duck_store.import_(crowd(300))
    duck_store.export(out)
    before = split_of(out)
    duck_store.import_(crowd(300, first=300))
    duck_store.ban("3")
    duck_store.export(out, min_agreement=0.6)
    after = split_of(out)
    assert len(both := before.keys() & after.keys()) > 100
    assert all(before[item] == after[item] for item in both)


def test_groups_attached_after_a_run_start_a_scheme_that_keeps_them_together(duck_store, out):
    duck_store.import_(crowd(4000))
    old_scheme = duck_store.export(out).manifest["scheme"]
    groups = {"item": [f"i{n}" for n in range(4000)], "group": [f"g{n // 20}" for n in range(4000)]}
    duck_store.attach(pd.DataFrame(groups))
    assert duck_store.export(out).manifest["scheme"] != old_scheme
    found = [{row["group"] for row in read(out, split)} for split in SPLITS]
    assert sum(map(len, found)) == len(set.union(*found)) == 200
    assert [len(one) / 200 for one in found] == pytest.approx([0.8, 0.1, 0.1], abs=0.07)


@pytest.mark.parametrize(
    ("kind", "new_store"),
    [("multilabel", "duckdb"), ("text", "postgresql")],
    indirect=["new_store"],
)
def test_an_export_has_the_rows_of_the_views_and_the_nda(store, out, kind, monkeypatch):
    monkeypatch.setattr(queries, "_ITEMS_AT_ONCE", 50)
    store.import_(odd_votes(kind), kind=kind, case="keep")
    as_text = (
        (lambda label: json.dumps(label, ensure_ascii=False, separators=(",", ":")))
        if (kind == "multilabel")
        else str
    )
    for strategy in ("consensus", "nda"):
        store.configure(labels=strategy, min_agreement={"val": 0.7})
        manifest = store.export(out).manifest
        nda = set(rows(store, "SELECT item, label, votes, share FROM nda"))
        for split in SPLITS:
            found = read(out, split)
            others = ["weight", "label_source", "confidence", "n_votes", "agreement", "entropy"]
            assert Counter(
                (row["item"], as_text(row["label"]), *map(row.get, others)) for row in found
            ) == Counter(rows(store, f"SELECT item, label, {', '.join(others)} FROM {split}"))
            assert manifest["splits"][split]["rows"] == len(found)
            items = {row["item"] for row in found}
            assert {
                (row["item"], one["label"], one["votes"], one["share"])
                for row in found
                for one in row["nda"]
            } == {entry for entry in nda if entry[0] in items}


def test_overrides_hold_for_one_export_and_for_the_splits_named(duck_store, out):
    duck_store.import_(crowd(300))
    duck_store.configure(min_votes=2)
    duck_store.run("aggregate")
    views = rows(duck_store, "SELECT item, label FROM train ORDER BY item")
    exported = duck_store.export(
        out, min_votes={"val": 0}, min_agreement={"train": 0.9}, labels="votes"
    )
    assert {row["agreement"] for row in read(out, "train")} == {1}
    assert set(Counter(row["item"] for row in read(out, "train")).values()) == {3}
    assert [min(row["n_votes"] for row in read(out, split)) for split in SPLITS] == [3, 1, 3]
    assert exported.manifest["filter"]["min_votes"] == {"train": 2, "val": 0, "test": 2}
    assert any("filtered test flatters" in note for note in exported.notes)
    assert rows(duck_store, "SELECT item, label FROM train ORDER BY item") == views


def test_the_manifest_counts_by_split_class_and_reason(duck_store, out):
    duck_store.import_(crowd(300))
    duck_store.configure(min_agreement=0.9)
    duck_store.decide("i0", remove=True)
    removed = duck_store.export(out).manifest["removed"]
    expected = rows(duck_store, "SELECT split, label, reason, count(*) FROM left_out GROUP BY ALL")
    assert Counter(tuple(row.values()) for row in removed) == Counter(expected)


def test_where_filters_on_this_tasks_quality_and_can_only_read(store, out, tmp_path):
    store.import_(crowd(60), task="it's")
    store.import_(crowd(60).replace({"x": "y", "y": "x"}), task="other")
    store.run("aggregate")
    exported = store.export(out, task="it's", where="label = 'x' AND item <> ':a' -- a remark")
    wanted = rows(store, "SELECT item FROM item_quality WHERE task <> 'other' AND label = 'x'")
    assert {(item,) for item in split_of(out)} == set(wanted)
    assert by_reason(exported.manifest) == {"not matching --where": 60 - len(wanted)}

    (tmp_path / "private.csv").write_text("item\ni1\n")
    for condition in (
        "entropi < 1",
        "true); DELETE FROM _annotations; SELECT (1",
        f"item IN (SELECT item FROM read_csv('{tmp_path / 'private.csv'}'))",
    ):
        with pytest.raises(InputError, match="--where takes"):
            store.export(out, task="it's", where=condition)
    assert manifest_of(out) == exported.manifest
    assert rows(store, "SELECT count(*) FROM annotations") == [(320,)]


def test_the_manifests_run_still_has_its_labels_after_they_change(store, out):
    store.import_(votes("a=xxy b=yyy c=xxx"))
    store.run("aggregate")
    store.decide("c", label="y")
    run = store.export(out).manifest["run"]
    exported = {row["item"]: row["label"] for split in SPLITS for row in read(out, split)}
    store.decide("b", label="x")
    store.rename_class("y", "z")
    assert labels(store) != exported == {"a": "x", "b": "y", "c": "y"}
    assert dict(rows(store, f"SELECT item, label FROM run_labels WHERE run = {run}")) == exported
    assert rows(store, f"SELECT step, outcome FROM runs WHERE run = {run}") == [
        ("export", "succeeded")
    ]


def test_assisted_labels_go_to_train_alone_and_are_refused_when_stale(trained_store, out, tmp_path):
    store = labelstore.open(shutil.copytree(trained_store.folder, tmp_path / "copy"))
    store.export(out, labels="assisted", where="suspicion < 2")
    assisted = dict(rows(store, "SELECT item, assisted_label FROM item_quality"))
    assert assisted != labels(store)
    for split, expected in zip(SPLITS, (assisted, labels(store), labels(store)), strict=True):
        assert all(row["label"] == expected[row["item"]] for row in read(out, split))

    store.import_(
        pd.DataFrame({"item": ["new"], "annotator": ["z"], "label": [*assisted.values()][:1]})
    )
    for options in ({"labels": "assisted"}, {"where": "suspicion < 0.5"}):
        with pytest.raises(InputError, match=r"stale.*labelstore run"):
            store.export(out, **options)
    assert rows(store, "SELECT outcome FROM runs WHERE step = 'export' ORDER BY run") == [
        ("succeeded",),
        ("failed",),
        ("failed",),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_agreement": 80}, "min_agreement"),
        ({"min_agreement": float("nan")}, "min_agreement"),
        ({"min_votes": {"dev": 2}}, "'dev' is not a split"),
        ({"labels": "rover"}, "cannot be 'rover'"),
        ({"format": "pylaia"}, "not a format for class labels"),
        ({"format": "image-folder", "content": False}, "none to export"),
        ({"format": "crowd-kit", "labels": "nda"}, "votes themselves"),
    ],
)
def test_bad_options_are_refused_and_write_nothing(odd_store, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        odd_store("class").export(tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())


def test_the_command_says_what_it_removed(odd_store, out):
    options = ["--min-agreement", "test=0.9", "--min-agreement", "0.5", "--min-votes", "train=2"]
    done = invoke(odd_store("class"), "export", out, *options, "--where", "label <> '[red]'")
    assert manifest_of(out)["filter"]["min_agreement"] == {"train": 0.5, "val": 0.5, "test": 0.9}
    assert "low agreement" in done.stdout
    assert "flatters a model" in done.stderr
    assert "no item of: '[red]'" in done.stderr
