"""Stores whose texts release 0.1.0 encoded, perhaps with an empty tokenizer."""

from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

from labelstore.models.encoders import TextEncoder
from labelstore.steps.train import promotion
from tests.support import pictures
from tests.support.learning import crowd
from tests.support.stores import open_new, rows, simulated, view


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return pictures.text_encoder(tmp_path_factory.mktemp("bert"))


@contextmanager
def first_release(store):
    """Runs inside it get one vector for every text, and leave the cache as that release did."""
    with pytest.MonkeyPatch.context() as patch:
        for module in ("running", "freshness"):
            patch.setattr(f"labelstore.engine.{module}.__version__", "0.1.0")
        patch.setattr(TextEncoder, "__call__", lambda _, texts: np.ones((len(texts), 16)))
        yield
    (folder,) = caches(store)
    folder.rename(folder.with_suffix(""))


def caches(store):
    return list(store.folder.glob(".labelstore/embeddings/*"))


def with_texts(store, bert):
    votes, truth = crowd(120)
    store.import_(votes)
    words = truth.map({"c0000": "red fox", "c0001": "old cat", "c0002": "big ewe"})
    store.attach(pd.DataFrame({"item": truth.index, "text": words.to_numpy()}))
    store.configure(text_encoder=bert)
    return store


def test_a_plain_run_encodes_and_trains_again(duck_store, bert, tmp_path, monkeypatch):
    store, new = with_texts(duck_store, bert), with_texts(open_new(tmp_path / "new"), bert)
    new.run()
    with first_release(store):
        store.run()
    (bad,) = caches(store)
    monkeypatch.setattr(promotion, "should_promote", lambda *_: (False, "Worse, by chance."))

    assert [run.step for run in store.run() if not run.reused] == ["aggregate", "train", "flag"]
    for name in ("predictions", "item_quality"):
        pd.testing.assert_frame_equal(*(view(s, name, ["version"]) for s in (store, new)))
    assert not bad.exists()
    assert store.stale() == {}


def test_the_old_model_goes_even_if_no_new_one_can_be_trained(duck_store, bert):
    store = with_texts(duck_store, bert)
    with first_release(store):
        store.run()
    assert rows(store, "SELECT * FROM predictions")
    store.configure(min_votes=99)
    assert not store.run("train")[-1].summary["trained"]
    assert not rows(store, "SELECT * FROM predictions")


@pytest.mark.parametrize(
    "settings", [{"method": "rasa"}, {"method": "hrrasa"}, {"labels": "rasa"}], ids=str
)
def test_labels_from_embeddings_are_worked_out_again(duck_store, bert, tmp_path, settings):
    store, new = duck_store, open_new(tmp_path / "new")
    for each in (store, new):
        each.import_(simulated("text"), kind="text")
        each.configure(text_encoder=bert, **settings)
    new.run("aggregate")
    with first_release(store):
        store.run("aggregate")
    assert not view(store, "train").equals(view(new, "train"))
    store.run("aggregate")
    pd.testing.assert_frame_equal(view(store, "train"), view(new, "train"))
