"""Tasks full of awkward text, and ways to look at what was exported from them."""

import json

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from tests.support.pictures import noise

SPLITS = ("train", "val", "test")
ODD = [
    *("=1+1", "../x", "CON", "[red]", "Cat", "cat", "007", "-1", "a,b", 'say "no"', "test"),
    *("é字🙂", "nul.txt", "<r>x</r>", "$5", "'=x", "2020-01-01", "NA", "a\\b", "x" * 300),
]


def odd_votes(kind, n_items=80, seed=0):
    """Three annotators, of whom the last often differs. Items and labels are both odd."""
    random = np.random.default_rng(seed)
    items = [*ODD, "a.png", "a.jpg", "b c", "b_c", *map(str, range(100, n_items + 76))]
    rows = []
    for number, item in enumerate(items):
        for annotator in ("ann", "=bo", "item"):
            pick = number if annotator != "item" or random.random() < 0.6 else random.integers(99)
            one, other = ODD[pick % len(ODD)], ODD[pick % 3]
            label = {"multilabel": [one, other][: pick % 3], "text": f"{one}\n{other} e\u0301"}
            rows.append((item, annotator, label.get(kind, one)))
    return pd.DataFrame(rows, columns=["item", "annotator", "label"])


def fill(store, kind, votes):
    """Import votes, and give each item but "100" an image and a text."""
    classes = {} if kind == "text" else {"classes": ODD, "case": "keep"}
    store.import_(votes, kind=kind, **classes)
    items = sorted(set(votes["item"]) - {"100"})
    images = [noise(seed) for seed in range(len(items))]
    store.attach(pd.DataFrame({"item": items, "image": images, "text": items}), text="text")
    return store


def read(folder, split):
    return pq.read_table(folder / f"{split}.parquet").to_pylist()


def split_of(folder):
    return {row["item"]: split for split in SPLITS for row in read(folder, split)}


def manifest_of(folder):
    return json.loads((folder / "manifest.json").read_bytes())


def contents(folder):
    """Every file's bytes, by its path from the folder."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
