"""Transcriptions through a store: import, consensus, the recogniser, flags and comparisons."""

import random

import numpy as np
import pandas as pd
import pytest
from rapidfuzz.distance import Levenshtein

import labelstore
from labelstore.errors import InputError
from tests.support.pictures import noise, printed
from tests.support.stores import labels, open_new, rows

_draw = random.Random(0)
TRUTH = {f"l{n:03}": "".join(_draw.choices("kosx", k=_draw.randint(5, 7))) for n in range(200)}
SWAPPED = {
    item: text.translate(str.maketrans("kosx", "sxko")) for item, text in [*TRUTH.items()][:6]
}
TOO_LONG = {"l006": "kosx" * 20}


def frame(*votes):
    return pd.DataFrame(votes, columns=["item", "annotator", "text"])


def each(texts, annotator):
    return frame(*((item, annotator, text) for item, text in texts.items()))


def attach_lines(store, draw=printed):
    split = ["train"] * 160 + ["val"] * 20 + ["test"] * 20
    images = list(map(draw, TRUTH.values()))
    store.attach(pd.DataFrame({"item": list(TRUTH), "image": images, "split": split}))


def flags(store):
    return dict(rows(store, "SELECT item, reason FROM flags WHERE state = 'open'"))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """One transcription a line, of which seven are wrong."""
    store = open_new(tmp_path_factory.mktemp("lines") / "labels")
    store.import_(each(TRUTH | SWAPPED | TOO_LONG, "ann"))
    attach_lines(store)
    store.gold(each(dict([*TRUTH.items()][-5:]), None).drop(columns="annotator"))
    store.configure(model_size="tiny", epochs=14, folds=2)
    return store, store.run()


def test_blanks_are_skips_and_raw_text_is_kept(store):
    store.import_(frame(("a", "1", " red  fox"), ("a", "2", ""), ("a", "3", " ")))
    store.run()
    assert rows(store, "SELECT label, n_votes, agreement FROM item_quality") == [
        ("red fox", 1, None)
    ]
    assert (" red  fox",) in rows(store, "SELECT label FROM annotations")
    assert rows(store, "SELECT position, word FROM word_quality ORDER BY 1") == [
        (1, "red"),
        (2, "fox"),
    ]


def test_a_transcription_past_the_limit_is_refused(duck_store):
    with pytest.raises(InputError, match="10,000"):
        duck_store.import_(frame(("a", "1", "x" * 10_001)))


def test_without_images_flags_come_from_the_votes(duck_store):
    agreed = [(f"a{n}", who, "the old mill road") for n in range(20) for who in "12"]
    apart = [("b", "1", "the old mill road"), ("b", "2", "a cold hill")]
    tied = [("c", "1", "the old mill road in 1790"), ("c", "2", "the old mill road in 1709")]
    duck_store.import_(frame(*agreed, *apart, *tied, ("d", "1", "one vote only " * 20)))
    duck_store.run()
    assert flags(duck_store) == {"b": "disagreement", "c": "disagreement"}


def test_machine_votes_assist_but_never_set_a_persons_label(duck_store):
    duck_store.import_(frame(("a", "ann", "the olb mill"), ("b", "ann", "a red fox")))
    machines = [("a", "m1", "the old mill"), ("a", "m2", "the old hill"), ("b", "m1", "a red box")]
    duck_store.import_(frame(*machines), source="machine")
    duck_store.run()
    assert rows(duck_store, "SELECT label, assisted_label FROM item_quality ORDER BY item") == [
        ("the olb mill", "the old mill"),
        ("a red fox", "a red fox"),
    ]


def test_every_line_is_read_out_of_fold(trained):
    store, _ = trained
    found = store.sql("SELECT * FROM predictions")
    assert found.groupby("model").size().to_dict() == {"crnn": 200, "ensemble": 200}
    assert found.out_of_fold.all()
    assert (found.label == found["item"].map(TRUTH)).mean() > 0.8


def test_the_metrics_are_the_readings_error_rates(trained):
    store, _ = trained
    read = store.sql(
        "SELECT p.label AS reading, t.label FROM predictions p JOIN train t USING (item) "
        "WHERE model = 'crnn'"
    ).fillna("")
    found = dict(
        rows(
            store,
            "SELECT metric, value FROM model_metrics "
            "WHERE model = 'crnn' AND split = 'train' AND reference = 'consensus'",
        )
    )
    cer = sum(map(Levenshtein.distance, read.reading, read.label)) / read.label.str.len().sum()
    assert found == pytest.approx({"cer": cer, "wer": (read.reading != read.label).mean()})
    assert rows(store, "SELECT DISTINCT split FROM model_metrics WHERE reference = 'gold'") == [
        ("test",)
    ]


def test_a_line_too_narrow_for_its_text_is_skipped_and_named(trained):
    _, runs = trained
    assert "too narrow for their text: l006." in str(runs[1].summary)


def test_wrong_lines_are_flagged_and_mended_but_keep_their_label(trained):
    store, _ = trained
    found = flags(store)
    assert found.items() >= (dict.fromkeys(SWAPPED, "unreadable") | {"l006": "length"}).items()
    assert len(found) <= 12
    assert labels(store) == TRUTH | SWAPPED | TOO_LONG
    assisted = dict(rows(store, "SELECT item, assisted_label FROM item_quality"))
    assert sum(assisted[item] != text for item, text in TRUTH.items()) <= 3


def test_the_reading_settles_a_difference_between_two_people(trained, tmp_path):
    trained[0].copy(tmp_path / "copy")
    store, disputed = labelstore.open(tmp_path / "copy"), dict([*TRUTH.items()][20:60])
    second = {item: text + "x" * (n % 2) for n, (item, text) in enumerate(disputed.items())}
    first = {item: text + "x" * (1 - n % 2) for n, (item, text) in enumerate(disputed.items())}
    store.import_(each(first, "ann"), each(second, "bob"))
    store.run("aggregate", "flag")
    assisted = dict(rows(store, "SELECT item, assisted_label FROM item_quality"))
    assert sum(assisted[item] == text for item, text in disputed.items()) >= 38


def test_a_recogniser_that_cannot_read_raises_no_flags(duck_store):
    duck_store.import_(each(TRUTH, "ann"))
    attach_lines(duck_store, lambda text: noise(_draw.randrange(2**30), (14 * len(text), 32)))
    duck_store.configure(model_size="tiny", epochs=1, folds=2)
    duck_store.run()
    assert flags(duck_store) == {}
    assert rows(duck_store, "SELECT item FROM item_quality WHERE assisted_label <> label") == []


def test_a_length_that_does_not_fit_is_flagged_without_a_model(duck_store):
    duck_store.import_(each(TRUTH | TOO_LONG, "ann"))
    attach_lines(duck_store)
    duck_store.run("aggregate", "flag")
    assert flags(duck_store) == {"l006": "length"}


def test_pages_are_not_taken_for_lines(duck_store):
    duck_store.import_(each({item: f"{text} " * 20 for item, text in TRUTH.items()}, "ann"))
    attach_lines(duck_store, lambda text: noise(len(text), (30, 40)))
    _, training, flagging = duck_store.run()
    assert "single lines" in training.summary["message"]
    assert flagging.summary["n_flags"] == 0


def test_compare_gives_error_rates_for_labels_filters_and_splits(duck_store):
    second = {item: text + "x" * (n % 2) for n, (item, text) in enumerate([*TRUTH.items()][:100])}
    duck_store.import_(each(TRUTH, "ann"), each(second, "bob"))
    attach_lines(duck_store)
    duck_store.configure(model_size="tiny", epochs=1)
    found = duck_store.compare(labels=["rover"], min_agreement=[0.99], splits=["agreement"])
    tested = found.query("split == 'test' and metric == 'cer'")
    assert dict(zip(tested.alternative, tested.n_train, strict=True)) == {
        "labels rover": 160,
        "any agreement": 160,
        "agreement 0.99": 50,
        "random, as many as 0.99": 50,
        "split agreement": 150,
    }
    assert set(found.metric) == {"cer", "wer"} and np.isfinite(found["mean"]).all()
