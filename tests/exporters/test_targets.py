"""What a trainer learns from follows the label strategy, gold and decisions, in every format."""

import json
from collections import Counter, defaultdict
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

from labelstore import plugins
from labelstore.exporters import dataset, formats
from labelstore.kinds.classes.export_targets import ones_at, soft_labels
from tests.support.exported import SPLITS
from tests.support.pictures import noise
from tests.support.stores import open_new, rows, simulated

KINDS = ("class", "ordinal", "multilabel")
CASES = [
    (kind, name) for kind in ("class", "multilabel") for name in plugins.KINDS.load(kind).strategies
]
CASES += [("ordinal", name) for name in ("consensus", "assisted", "weighted")]
HOLD_VOTES = {"cleanlab", "crowd-kit"}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """For each kind: people, a machine, gold and decisions against the votes, and a sure model."""

    @cache
    def make(kind):
        store, votes = open_new(tmp_path_factory.mktemp(kind)), simulated(kind, items=100)
        store.import_(votes, kind=kind)
        machine = simulated(kind, items=104, seed=1).drop_duplicates("item")
        store.import_(machine.assign(annotator="robot"), source="machine")
        store.run("aggregate")
        given = rows(store, "SELECT item, label FROM item_quality WHERE n_votes > 0 ORDER BY item")
        parse = json.loads if kind == "multilabel" else str
        others = [
            (item, parse(next(other for _, other in given if other != label)))
            for item, label in given[:16]
        ]
        store.gold(pd.DataFrame(others[:10], columns=["item", "gold"]))
        for item, label in others[8:]:
            store.decide(item, label=label)

        items, classes = machine["item"].tolist(), store.classes()["class"].tolist()
        store.attach(pd.DataFrame({"item": items, "image": [*map(noise, range(len(items)))]}))
        shares = store.sql("SELECT * FROM nda").pivot(index="item", columns="label", values="share")
        features = shares.reindex(items).fillna(0)[classes].add_prefix("f")
        store.attach(features.rename_axis("item").reset_index())
        store.run()
        return store

    return make


def expected_of(store, kind):
    """From the views: by split, each row's item, classes and weight; and each item's soft label."""
    members = json.loads if kind == "multilabel" else lambda label: [label]
    examples, mean = {split: Counter() for split in SPLITS}, defaultdict(Counter)
    for split in SPLITS:
        query = f"SELECT item, label, weight, sum(weight) OVER (PARTITION BY item) FROM {split}"
        for item, label, weight, total in rows(store, query):
            examples[split][key(item, members(label), weight)] += 1
            mean[item].update(dict.fromkeys(members(label), weight / total))
    return examples, mean


def key(item, classes, weight):
    return item, frozenset([classes] if isinstance(classes, str) else classes), round(weight, 4)


def from_torch(store, split):
    examples = store.torch_dataset(split)
    for example in examples:
        label = example["label"]
        numbers = label.nonzero()[:, 0].tolist() if label.ndim else [int(label)]
        yield {
            "item": example["item"],
            "label": [examples.classes[number] for number in numbers],
            "numbers": numbers,
            "weight": float(example["weight"]),
            "soft_label": example["soft_label"].tolist(),
            "nda": [
                {"label": name, "share": share}
                for name, share in zip(examples.classes, example["nda"].tolist(), strict=True)
                if share
            ],
        }


def from_files(folder, format, split):
    if format == "jsonl":
        found = [*map(json.loads, (folder / f"{split}.jsonl").read_bytes().splitlines())]
    elif format == "csv":
        found = pd.read_csv(folder / f"{split}.csv", dtype={"label": str}).to_dict("records")
        for row in found:
            lists = ["nda", *(["label", "class_numbers"] if "class_numbers" in row else [])]
            row |= {name: json.loads(row[name]) for name in lists}
    else:
        name = f"{split}/metadata" if format == "image-folder" else split
        found = pq.read_table(folder / f"{name}.parquet").to_pylist()
    if format == "huggingface":
        return [row | {"label": row["label_text"], "numbers": row["label"]} for row in found]
    return found


@pytest.mark.parametrize(("kind", "strategy"), CASES)
def test_every_target_follows_the_strategy(trained, tmp_path, monkeypatch, kind, strategy):
    monkeypatch.setattr(dataset, "_BYTES_AT_ONCE", 100_000)
    store = trained(kind)
    store.configure(labels=strategy)
    store.run(*([] if strategy == "assisted" else ["aggregate"]))
    examples, soft = expected_of(store, kind)
    nda = defaultdict(dict)
    for item, label, share in rows(store, "SELECT item, label, share FROM nda"):
        nda[item][label] = share
    for item, split, source in rows(store, "SELECT item, split, label_source FROM item_quality"):
        if source == "votes" and (strategy == "consensus" or split != "train"):
            soft[item] = nda[item]

    found = {"torch": {split: [*from_torch(store, split)] for split in SPLITS}}
    found["table"] = {split: store.table(split).to_pylist() for split in SPLITS}
    for format in set(formats.names(plugins.KINDS.load(kind))) - HOLD_VOTES:
        classes = store.export(tmp_path / format, format=format).manifest["classes"]
        found[format] = {split: from_files(tmp_path / format, format, split) for split in SPLITS}
    names = sorted(classes, key=classes.get)

    for format, splits in found.items():
        for split, given in splits.items():
            keys = Counter(key(row["item"], row["label"], row["weight"]) for row in given)
            assert keys == examples[split], (format, split)
            for row in given:
                numbers = next(
                    row[n] for n in ("numbers", "class_numbers", "class_number") if n in row
                )
                assert {names[n] for n in np.ravel(numbers)} == key("", row["label"], 0)[1]
                shares = {one["label"]: one["share"] for one in row["nda"]}
                assert shares == pytest.approx(nda[row["item"]])
                if format in ("torch", "huggingface"):
                    wanted = [soft[row["item"]].get(name, 0) for name in names]
                    assert_allclose(row["soft_label"], wanted, atol=1e-6)

    if "image-folder" in found:
        files = (tmp_path / "image-folder" / "train").glob("*/*")
        assert Counter(
            (file.stem.partition("~")[0], file.parent.name) for file in files
        ) == Counter(rows(store, "SELECT item, label FROM train"))


@pytest.mark.parametrize("kind", KINDS)
def test_an_option_corrects_the_soft_label_as_the_setting_does(trained, kind):
    store = trained(kind)
    store.configure(labels="consensus")
    store.run()
    examples = store.torch_dataset("train", labels="assisted")
    assisted = dict(rows(store, "SELECT item, assisted_label FROM item_quality"))
    for example in examples:
        label = assisted[example["item"]]
        members = json.loads(label) if kind == "multilabel" else [label]
        assert example["soft_label"].tolist() == [name in members for name in examples.classes]


@pytest.mark.parametrize("kind", ["class", "multilabel"])
@pytest.mark.parametrize("strategy", ["consensus", "votes"])
def test_an_empty_split_is_an_empty_dataset(odd_store, kind, strategy):
    assert len(odd_store(kind).torch_dataset("train", labels=strategy, min_votes=4)) == 0


def test_votes_that_all_weigh_nothing_still_give_a_distribution():
    given = pa.table({"item": ["a", "a", "b"], "class_number": [0, 1, 1], "weight": [0, 0, 0.5]})
    hard = ones_at(np.arange(3), given["class_number"].to_numpy(), (3, 2))
    assert_allclose(soft_labels(given, hard, True).toarray(), [[0.5, 0.5], [0.5, 0.5], [0, 1]])


def test_a_folder_of_weighted_rows_says_that_it_cannot_hold_the_weights(trained, out):
    notes = trained("class").export(out, format="image-folder", labels="nda").notes
    assert "Folders have no weights" in notes[-1]
