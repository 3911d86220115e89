"""Crowds as `Votes`: spelled out, simulated, or read from a public data set."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from labelstore import plugins
from labelstore.aggregators.outcome import Outcome
from labelstore.arrays import to_strings
from labelstore.kernels.hashing import mix, text_keys
from labelstore.records import NONE, Labels, MethodOptions, Votes


def class_labels(names, ordered=False):
    texts = to_strings(list(names))
    return Labels(texts, text_keys(texts), len(texts), ordered)


def coded_votes(item, annotator, label, item_keys, n_annotators, labels):
    """Votes from codes in any order."""
    order = np.lexsort((label, annotator, item))
    columns = (np.asarray(codes, np.int32)[order] for codes in (item, annotator, label))
    return Votes(*columns, item_keys, n_annotators, labels)


def votes_from(frame, classes=None, ordered=False):
    """The votes of a frame of item, annotator (optional) and label; a person's last one counts.

    Items, annotators and undeclared classes are numbered in the order of their text.
    """
    frame = frame.reindex(columns=["item", "annotator", "label"])
    frame = frame[frame.annotator.isna() | ~frame.duplicated(["item", "annotator"], keep="last")]
    item, items = pd.factorize(frame["item"], sort=True)
    annotator, annotators = pd.factorize(frame.annotator, sort=True)
    classes = sorted(frame.label.unique()) if classes is None else list(classes)
    label = pd.Index(classes).get_indexer(frame.label)
    keys = text_keys(to_strings(list(items)))
    return coded_votes(
        item, annotator, label, keys, len(annotators), class_labels(classes, ordered)
    )


def set_votes_from(frame, classes=None):
    """Multi-label votes from a frame whose `label` holds collections of class names."""
    classes = sorted(set().union(*frame.label)) if classes is None else list(classes)
    texts = [
        json.dumps(sorted(set(s)), ensure_ascii=False, separators=(",", ":")) for s in frame.label
    ]
    sets = sorted(set(texts))
    votes = votes_from(frame.assign(label=texts), classes + sets)
    code = {name: number for number, name in enumerate(classes)}
    members = [[]] * len(classes) + [sorted(code[c] for c in json.loads(s)) for s in sets]
    members = pa.array(members, pa.list_(pa.int32()))
    return replace(votes, labels=replace(votes.labels, n_classes=len(classes), members=members))


def spelled(text, classes=None, ordered=False):
    """`a=xxy b=y-y`: annotators 0, 1 and 2 voted x, x and y on item a; a dash is no vote."""
    rows = [
        (item, f"{annotator:03}", label)
        for item, labels in (entry.split("=") for entry in text.split())
        for annotator, label in enumerate(labels)
        if label != "-"
    ]
    return votes_from(pd.DataFrame(rows, columns=["item", "annotator", "label"]), classes, ordered)


def nothing_known(votes):
    return np.full(votes.n_items, NONE, np.int32)


def outcome(votes, gold=None, method="auto", kind="class", machines=()):
    """What the aggregate step makes of these votes, of which those by `machines` are theirs."""
    gold = nothing_known(votes) if gold is None else gold
    people = votes.select(~np.isin(votes.annotator, machines)) if len(machines) else votes
    return Outcome.of(plugins.KINDS.load(kind), method, people, votes, gold, MethodOptions())


def anonymous(votes):
    nobody = np.full(len(votes), NONE)
    return coded_votes(votes.item, nobody, votes.label, votes.item_keys, 0, votes.labels)


def read_crowd(folder, ordered=False):
    """A public set's votes, and per item its true class or NONE."""
    frame = pd.read_parquet(folder / "annotations.parquet")
    votes = votes_from(frame, ordered=ordered)
    truth = pd.read_parquet(folder / "truth.parquet").set_index("item").label
    truth = truth.reindex(sorted(frame["item"].unique()))
    return votes, pd.Index(votes.labels.texts.to_pylist()).get_indexer(truth).astype(np.int32)


def simulate(items=500, annotators=20, classes=4, per_item=5, skill=(0.3, 0.9), skew=0.0, seed=0):
    """A simulated crowd's votes, and the truth.

    An annotator knows the answer with a probability drawn from the range `skill` (or given for
    each as an array), and otherwise guesses. Class k is `(k + 1) ** -skew` times as common as 0.
    """
    random = np.random.default_rng(seed)
    sizes = np.arange(1.0, classes + 1) ** -skew
    truth = random.choice(classes, items, p=sizes / sizes.sum()).astype(np.int32)
    if isinstance(skill, tuple):
        skill = random.uniform(*skill, annotators)
    # Sorted draws plus their rank are distinct, and a random turn makes them uniform.
    panel = np.sort(random.integers(0, annotators - per_item + 1, (items, per_item)), axis=1)
    panel = (panel + np.arange(per_item) + random.integers(0, annotators, (items, 1))) % annotators
    item, annotator = np.arange(items).repeat(per_item), panel.ravel()
    knows = random.random(len(item)) < skill[annotator]
    label = np.where(knows, truth[item], random.integers(0, classes, len(item)))
    labels = class_labels(f"c{k:04}" for k in range(classes))
    keys = mix(np.arange(1, items + 1, dtype=np.uint64))
    return coded_votes(item, annotator, label, keys, annotators, labels), truth


def frame_of(votes):
    """The votes as text, in the columns that `import` reads."""
    annotator = pd.Series(votes.annotator).map("a{:06}".format).where(votes.annotator != NONE)
    label = votes.labels.texts.take(votes.label).to_pylist()
    item = pd.Series(votes.item).map("i{:08}".format)
    return pd.DataFrame({"item": item, "annotator": annotator, "label": label})
