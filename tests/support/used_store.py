"""A small store that has a file of every kind, and what a user can see of it."""

import shutil

import numpy as np
import pandas as pd

import labelstore
from tests.support import pictures
from tests.support.stores import open_new, simulated

RECORDS = {
    "annotations": "task, item, annotator, label, counted",
    "decisions": "task, item, action, label",
    "gold": "task, item, label",
    "item_quality": "task, item, label, split",
    "item_content": "*",
    "train": "task, item, label",
    "class_quality": "task, class",
}


def build(folder, url=None):
    """Two tasks, with a seed, a filter, features, images, weights and an unpublished decision."""
    store = open_new(folder, url)
    store.import_(simulated(items=80), task="trees")
    store.import_(simulated("text", items=10), task="lines", kind="text")
    store.configure("trees", split_seed=7, min_agreement={"train": 0.3}, folds=2, ensemble="mean")
    items = [f"item{number}" for number in range(80)]
    features = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 4))).add_prefix("f")
    store.attach(features.assign(item=items), task="trees")
    images = [pictures.noise(seed) for seed in range(10)]
    store.attach(pd.DataFrame({"item": items[:10], "image": images}), task="trees")
    store.run()
    store.decide("item1", label="oak", task="trees")
    return store


def twin(store, folder):
    """The same files in another folder, as `cp -a` makes them."""
    shutil.copytree(store.folder, folder)
    return labelstore.open(folder)


def records(store):
    def rows(view, columns):
        return sorted(map(repr, store.arrow(f"SELECT {columns} FROM {view}").to_pylist()))

    return {view: rows(view, columns) for view, columns in RECORDS.items()}


def spoil(file, how, random):
    """Truncate, zero, change or delete a file."""
    data = bytearray(file.read_bytes())
    mode = file.stat().st_mode
    file.unlink()
    if how == "truncated":
        data = data[: random.randrange(len(data) or 1)]
    elif how == "zeroed":
        data = bytes(len(data))
    elif how == "changed" and data:
        filled = np.flatnonzero(np.frombuffer(data, np.uint8))  # most of a small database is zeros
        start = min(random.choice(filled), len(data) - 4) if len(filled) else 0
        data[start : start + 4] = bytes(byte ^ 0xA5 for byte in data[start : start + 4])
    if how != "deleted":
        file.write_bytes(data)
        file.chmod(mode)
