"""Promises that every format keeps, and each format in the hands of its real consumer."""

import csv
import hashlib
import io
import json
import pickle
import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from labelstore import plugins
from labelstore.exporters import dataset as datasets_module
from labelstore.exporters import formats
from tests.support.exported import ODD, SPLITS, contents, fill, odd_votes, read
from tests.support.pictures import noise
from tests.support.stores import open_new, rows, votes

KINDS = ("multilabel", "text", "class")
EVERY = [(name, kind) for kind in KINDS for name in formats.names(plugins.KINDS.load(kind))]
EACH_FORMAT_ONCE = list(dict(EVERY).items())
ON_WINDOWS = re.compile(r'(?i)[<>:"\\|?*\x00-\x1f]|^(con|nul|prn|aux)(\.|$)|[. ]$')


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    import datasets

    return lambda *path, **how: datasets.load_dataset(*path, cache_dir=tmp_path / "cache", **how)


@pytest.mark.parametrize(("format", "kind"), EVERY)
def test_files_are_listed_safely_named_and_alike_in_any_order_of_import(
    odd_store, tmp_path, out, format, kind
):
    manifest = odd_store(kind).export(out, format=format).manifest
    assert list(tmp_path.iterdir()) == [out]
    files = contents(out)
    sums = {name: facts["sha256"] for name, facts in manifest["files"].items()}
    for line in files.get("checksums.sha256", b"").decode().splitlines():
        sums[line[66:]] = line[:64]
    assert json.loads(files.pop("manifest.json")) == manifest
    assert sums == {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    assert len({name.casefold() for name in files}) == len(files)
    assert not [name for name in files if any(map(ON_WINDOWS.search, name.split("/")))]
    if (format, kind) in EACH_FORMAT_ONCE:
        shuffled = odd_store(kind, seed=0).export(out, format=format)
        assert shuffled.manifest["files"] == manifest["files"]


@pytest.mark.parametrize(("format", "kind"), EACH_FORMAT_ONCE)
def test_a_filter_that_leaves_nothing_is_said_to(odd_store, out, format, kind):
    exported = odd_store(kind).export(out, format=format, min_votes=4)
    assert "No item is left" in exported.notes[0]


@pytest.mark.parametrize("format", formats.names(plugins.KINDS.load("class")))
def test_one_anonymous_vote_is_exported(tmp_path_factory, out, format):
    store = open_new(tmp_path_factory.getbasetemp() / "one vote")
    if not store.folder.exists():
        fill(store, "class", pd.DataFrame({"item": ["a"], "label": ["cat"]}))
    splits = store.export(out, format=format).manifest["splits"]
    assert sum(split["items"] for split in splits.values()) == 1


@pytest.mark.parametrize("kind", ["multilabel", "text"])
def test_json_lines_and_csv_hold_what_parquet_does(odd_store, out, kind, monkeypatch):
    expected = odd_store(kind).table("train").to_pylist()
    monkeypatch.setattr(datasets_module, "_BYTES_AT_ONCE", 20_000)
    odd_store(kind).export(out)
    assert read(out, "train") == expected

    odd_store(kind).export(out, format="jsonl")
    found = [json.loads(line) for line in (out / "train.jsonl").read_bytes().splitlines()]
    images = [row["image"] and (out / row["image"]).read_bytes() for row in found]
    assert [row | {"image": image} for row, image in zip(found, images, strict=True)] == expected

    notes = odd_store(kind).export(out, format="csv").notes
    with (out / "train.csv").open(newline="", encoding="utf-8") as file:
        found = list(csv.DictReader(file))
    assert not any(cell.startswith("=") for row in found for cell in row.values())
    assert "leading apostrophe" in notes[-1]
    for row, exact in zip(found, expected, strict=True):
        label = json.loads(row["label"]) if kind == "multilabel" else row["label"]
        assert label in (exact["label"], f"'{exact['label']}")
        assert json.loads(row["nda"]) == exact["nda"]


def test_a_comma_a_quote_and_a_line_break_come_back(duck_store, out):
    text = 'one, "two"\nthree'
    duck_store.import_(pd.DataFrame({"item": ["a"], "text": [text]}))
    json_lines = partial(pd.read_json, lines=True)
    for format, reader in {
        "csv": pd.read_csv,
        "parquet": pd.read_parquet,
        "jsonl": json_lines,
    }.items():
        duck_store.export(out, format=format)
        assert pd.concat(map(reader, out.glob(f"*.{format}")))["label"].tolist() == [text]


@pytest.mark.parametrize("kind", ["class", "multilabel", "text"])
def test_datasets_loads_class_labels_and_images(odd_store, out, load, kind):
    odd_store(kind).export(out, format="huggingface")
    loaded = load(str(out))
    assert list(loaded) == ["train", "validation", "test"]
    feature = loaded["train"].features["label"]
    for row, exact in zip(loaded["train"], odd_store(kind).table("train").to_pylist(), strict=True):
        label = row["label"]
        if kind != "text":
            label = getattr(feature, "feature", feature).int2str(label)
            shares = {ODD[number]: share for number, share in enumerate(row["soft_label"]) if share}
            assert shares == pytest.approx({one["label"]: one["share"] for one in exact["nda"]})
        assert (row["item"], label) == (exact["item"], exact["label"])
        assert row["image"] == (exact["image"] and Image.open(io.BytesIO(exact["image"])))


def test_datasets_loads_the_image_folder_with_exact_labels(odd_store, out, load):
    store = odd_store("class")
    manifest = store.export(out, format="image-folder").manifest
    assert [row["reason"] for row in manifest["removed"]] == ["no images"]
    for split, loaded in zip(SPLITS, load(str(out)).values(), strict=True):
        expected = {row["item"]: row for row in store.table(split).to_pylist() if row["image"]}
        assert sorted(loaded["item"]) == sorted(expected)
        for row in loaded:
            exact = expected[row["item"]]
            assert row["label"] == exact["label"]
            assert row["image"].tobytes() == Image.open(io.BytesIO(exact["image"])).tobytes()
    metadata = pd.read_parquet(out / "train" / "metadata.parquet")
    pairs = set(zip(metadata["file_name"].str.split("/").str[0], metadata["label"], strict=True))
    assert len(pairs) == len(dict(pairs)) == metadata["label"].nunique()
    assert ("007", "007") in pairs


def test_class_folders_are_numbered_alike_in_a_split_that_lacks_a_class(duck_store, out):
    splits = {"train": ["ant", "bee", "cow"], "val": ["ant", "cow"], "test": ["bee"]}
    given = pd.DataFrame(
        [(f"{split}-{name}", name, split) for split, names in splits.items() for name in names],
        columns=["item", "label", "split"],
    )
    duck_store.import_(given[["item", "label"]])
    duck_store.attach(given[["item", "split"]].assign(image=[*map(noise, range(len(given)))]))
    for _ in range(2):  # the second export replaces the first, empty folders included
        duck_store.export(out, format="image-folder")
    for split, names in splits.items():
        folders = sorted(path.name for path in (out / split).iterdir() if path.is_dir())
        assert [folders.index(name) for name in names] == [*map(splits["train"].index, names)]


def test_cleanlab_takes_the_wide_frame_and_the_probabilities(trained_store, out):
    from cleanlab.multiannotator import get_label_quality_multiannotator

    trained_store.export(out, format="cleanlab")
    wide, probabilities, items = (
        pd.read_parquet(out / f"{name}.parquet")
        for name in ("labels_multiannotator", "pred_probs", "items")
    )
    pd.testing.assert_frame_equal(wide, trained_store.cleanlab_frames().labels_multiannotator)
    names = list(probabilities)
    assert {(*key, names[int(number)]) for key, number in wide.stack().dropna().items()} == set(
        rows(trained_store, "SELECT item, annotator, label FROM votes")
    )
    assert probabilities.idxmax(axis=1).to_dict() == dict(
        rows(trained_store, "SELECT item, label FROM predictions WHERE model = 'ensemble'")
    )
    result = get_label_quality_multiannotator(wide, probabilities.to_numpy(), verbose=False)
    assert (result["label_quality"]["consensus_label"] == items["class_number"]).mean() > 0.7


def test_crowd_kit_takes_the_long_frame(odd_store, out):
    from crowdkit.aggregation import ROVER, MajorityVote

    store = odd_store("class")
    store.export(out, format="crowd-kit")
    frame = pd.read_parquet(out / "votes.parquet")
    given = odd_votes("class")
    assert sorted(frame[["task", "worker", "label"]].values.tolist()) == sorted(
        given.values.tolist()
    )
    usual = given[given["annotator"] == "ann"].set_index("item")["label"]
    assert MajorityVote().fit_predict(frame).to_dict() == usual.to_dict()

    texts = odd_store("text").crowd_kit_frame(where="item = 'CON'")
    assert ROVER(str.split, " ".join).fit_predict(texts)["CON"] == "CON CON é"


def test_each_anonymous_vote_gets_a_stand_in(store):
    given = votes("a=xxy b=yx- c=y--")
    store.import_(given.assign(annotator=[None, None, None, "anonymous 1", None, None]))
    long = store.crowd_kit_frame()
    assert not long.duplicated(["task", "worker"]).any()
    assert sorted(long[["task", "label"]].values.tolist()) == sorted(
        given[["item", "label"]].values.tolist()
    )
    frames = store.cleanlab_frames()
    assert frames.labels_multiannotator.count(axis=1).to_dict() == {"a": 3, "b": 2, "c": 1}
    assert frames.pred_probs is None


def test_pylaia_gets_a_table_and_symbols_that_cover_it(duck_store, out):
    duck_store.import_(pd.DataFrame({"item": ["l1", "l2"], "text": ["an é", "q\u0303\nb"]}))
    duck_store.export(out, format="pylaia")
    tables = "".join((out / f"{split}.txt").read_text("utf-8") for split in SPLITS)
    assert sorted(tables.splitlines()) == ["l1 a n <space> é", "l2 q\u0303 <space> b"]
    symbols = ["<ctc>", "a", "b", "n", "q\u0303", "é", "<unk>", "<space>"]
    lines = (out / "syms.txt").read_text("utf-8").splitlines()
    assert lines == [f"{symbol} {number}" for number, symbol in enumerate(symbols)]


def test_each_pylaia_row_has_an_image_of_one_height(odd_store, out):
    manifest = odd_store("text").export(out, format="pylaia", labels="votes").manifest
    ids = [line.split()[0] for line in (out / "train.txt").read_text("utf-8").splitlines()]
    assert len(ids) == 3 * len(set(ids)) == manifest["splits"]["train"]["rows"]
    assert (out / "train_ids.txt").read_text("utf-8").split() == list(dict.fromkeys(ids))
    assert {Image.open(out / "images" / f"{id}.png").height for id in ids} == {128}


def test_a_data_loader_batches_features_with_soft_labels(trained_store):
    from torch.utils.data import DataLoader

    frame = trained_store.frame("train", min_agreement=0.6)
    dataset = pickle.loads(pickle.dumps(trained_store.torch_dataset("train", min_agreement=0.6)))
    (batch,) = DataLoader(dataset, len(frame))
    assert batch["item"] == frame["item"].tolist()
    assert [dataset.classes[number] for number in batch["label"]] == frame["label"].tolist()
    np.testing.assert_array_equal(batch["features"], np.stack(frame["features"]))
    np.testing.assert_allclose(batch["soft_label"].max(1).values, frame["agreement"], 1e-6)


@pytest.mark.parametrize("kind", ["multilabel", "text"])
def test_a_data_loader_batches_images_or_texts(odd_store, kind):
    from torch.utils.data import DataLoader

    store = odd_store(kind)
    batch = next(iter(DataLoader(store.torch_dataset("train"), 8, shuffle=True)))
    assert batch["image"].shape == (8, 3, 20, 20)
    expected = store.frame("train").set_index("item").loc[batch["item"], "label"]
    if kind == "text":
        assert batch["label"] == expected.tolist()
    else:
        assert [{ODD[n] for n in row.nonzero()} for row in batch["label"]] == [*map(set, expected)]
    texts = store.torch_dataset("val", inputs="text", transform=str.upper)
    assert all(example["text"] == example["item"].upper() for example in texts)


def test_a_decision_outranks_the_votes_in_the_soft_label(duck_store):
    duck_store.import_(votes("a=xxy"))
    duck_store.decide("a", label="y")
    examples = [example for split in SPLITS for example in duck_store.torch_dataset(split)]
    assert [example["soft_label"].tolist() for example in examples] == [[0, 1]]
