"""Splits never move within a scheme, and the curated views follow the task's settings."""

import numpy as np
import pandas as pd
import pytest

from labelstore import InputError
from tests.support.stores import rows, simulated, votes


def splits(store):
    return dict(rows(store, "SELECT item, split FROM item_quality"))


def scheme(store):
    return rows(store, "SELECT DISTINCT scheme FROM splits WHERE is_current")[0][0]


def one_vote_each(numbers):
    return pd.DataFrame({"item": [f"i{n}" for n in numbers], "annotator": "1", "label": "x"})


def examples(store, name="train"):
    return rows(store, f"SELECT item, label, weight FROM {name} ORDER BY item, label, weight")


def test_splits_are_about_80_10_10_and_no_item_moves_whatever_happens(store):
    store.import_(one_vote_each(range(2_000)))
    store.run("aggregate")
    before = splits(store)
    shares = pd.Series(before).value_counts(normalize=True)
    assert shares[["train", "val", "test"]].tolist() == pytest.approx([0.8, 0.1, 0.1], abs=0.025)

    store.import_(one_vote_each(range(1_000, 3_000)).assign(annotator="2", label="y"))
    store.ban("1")
    store.configure(min_votes=1)
    store.run("aggregate", method="majority")
    assert before.items() <= splits(store).items()
    assert scheme(store) == "hash"


def test_the_hash_behind_splits_is_the_same_in_every_release(duck_store):
    duck_store.import_(one_vote_each(range(40)))
    duck_store.run("aggregate")
    assert {item for item, _, _ in examples(duck_store, "val")} == {"i14", "i25", "i27", "i34"}
    assert {item for item, _, _ in examples(duck_store, "test")} == {"i8", "i10", "i20", "i22"}


def test_another_seed_is_another_scheme_and_the_first_one_comes_back(store):
    store.import_(one_vote_each(range(200)))
    store.run("aggregate")
    first = splits(store)
    store.configure(split_seed=3, split_ratios=[50, 25, 25])
    store.run("aggregate")
    assert (scheme(store), splits(store) == first) == ("hash-seed3-50-25-25", False)
    store.configure(split_seed=0, split_ratios=[0.8, 0.1, 0.1])
    store.run("aggregate")
    assert (scheme(store), splits(store)) == ("hash", first)


def test_groups_attached_after_a_run_start_a_scheme_that_keeps_each_together(store):
    numbers = np.arange(6_000)
    store.import_(one_vote_each(numbers[:5_990]))
    store.run("aggregate")
    groups = one_vote_each(numbers)[["item"]].assign(group=(numbers // 20).astype(str))
    store.attach(groups[:5_990])
    (run,) = store.run("aggregate")
    assert scheme(store) == "hash-v2"
    assert "items moved" in run.summary["message"]

    store.attach(groups[5_990:])
    store.run("aggregate")
    split = groups["item"].map(splits(store))
    assert scheme(store) == "hash-v2"
    assert split.groupby(groups["group"]).nunique().eq(1).all()
    assert (split == "train").mean() == pytest.approx(0.8, abs=0.06)


def test_an_attached_split_wins_and_draws_its_group_along(store):
    store.import_(one_vote_each(range(30)))
    given = one_vote_each(range(30))[["item"]].assign(group="page", split=["test"] + [None] * 29)
    store.attach(given)
    store.run("aggregate")
    assert set(splits(store).values()) == {"test"}


def test_filters_follow_the_settings_file_at_once_and_let_decided_items_pass(store):
    store.import_(votes("a=xxxxy b=xy c=x d=xxy"))
    store.configure(split_ratios=[1, 0, 0])
    store.run("aggregate", method="majority")
    assert len(examples(store)) == 4

    with (store.folder / "labelstore.toml").open("a") as settings:
        settings.write("min_agreement = { train = 0.8 }\n")
    assert examples(store) == [("a", "x", 1)]
    assert rows(store, "SELECT item, reason FROM left_out ORDER BY item") == [
        ("b", "low agreement"),
        ("c", "agreement unknown"),
        ("d", "low agreement"),
    ]
    store.decide("c", accept=True)
    store.configure(min_votes=6)
    assert examples(store) == [("c", "x", 1)]


def test_each_strategy_gives_its_training_labels(store):
    store.import_(votes("a=xxy b=xy"))
    store.import_(votes("a=---z"), source="machine")
    store.configure(split_ratios=[1, 0, 0])
    store.decide("b", label="z")
    store.run("aggregate", method="majority")
    expected = {
        "consensus": [("x", 1)],
        "nda": [("x", pytest.approx(2 / 3)), ("y", pytest.approx(1 / 3))],
        "votes": [("x", 1), ("x", 1), ("y", 1)],
        "all-votes": [("x", 1), ("x", 1), ("y", 1), ("z", 1)],
    }
    for strategy, of_a in expected.items():
        store.configure(labels=strategy)
        assert examples(store) == [*(("a", *row) for row in of_a), ("b", "z", 1)]
    with pytest.raises(InputError, match="cannot be 'rover'"):
        store.configure(labels="rover")


def test_a_random_vote_is_drawn_in_proportion_and_val_keeps_the_consensus(store):
    store.import_(votes(" ".join(f"i{n}=xxxy" for n in range(1_000))))
    store.configure(labels="random")
    store.run("aggregate", method="majority")
    drawn = pd.DataFrame(examples(store), columns=["item", "label", "weight"])
    assert drawn["item"].is_unique
    assert (drawn["label"] == "y").mean() == pytest.approx(0.25, abs=0.05)
    assert {label for _, label, _ in examples(store, "val")} == {"x"}


def test_weighted_votes_carry_their_annotators_weights(store):
    store.import_(simulated())
    store.configure(labels="weighted")
    store.run("aggregate")
    weights = "SELECT DISTINCT weight FROM {} ORDER BY weight"
    assert rows(store, weights.format("train")) == rows(store, weights.format("annotator_quality"))


def test_the_agreement_split_and_its_control_have_equal_sizes(store):
    line = "the quick brown fox jumps over the lazy dog"
    seconds = [line] * 10 + [line + "s"] * 20 + ["a slow red fox"] * 30
    pairs = [(f"l{n}", text) for n, second in enumerate(seconds) for text in (line, second)]
    store.import_(pd.DataFrame(pairs, columns=["item", "text"]))
    store.configure(split="agreement", labels="rover")
    store.run("aggregate")
    by_agreement = splits(store)
    expected = ["test"] * 10 + ["val"] * 20 + ["train"] * 30
    assert [by_agreement[f"l{n}"] for n in range(60)] == expected
    assert len(examples(store)) == 30

    store.configure(split="agreement-control")
    store.run("aggregate")
    assert sorted(splits(store).values()) == sorted(expected)
    assert splits(store) != by_agreement
