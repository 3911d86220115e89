"""Small stores, made and read as a user would."""

import subprocess
import sys

import numpy as np
import pandas as pd

import labelstore


def open_new(folder, url=None):
    """A store that is yet to be made, on the PostgreSQL database at `url` if there is one."""
    if url:
        folder.mkdir(parents=True)
        (folder / "labelstore.toml").write_text(f'database = "{url}"\n')
    return labelstore.open(folder)


def votes(spelling):
    """ "a=xxy b=y-y": annotators 1, 2 and 3 voted x, x and y on item a. A dash is no vote."""
    given = [
        (item, str(annotator), label)
        for item, _, labels in (part.partition("=") for part in spelling.split())
        for annotator, label in enumerate(labels, 1)
        if label != "-"
    ]
    return pd.DataFrame(given, columns=["item", "annotator", "label"])


def rows(store, query):
    """A query's result as a list of tuples."""
    return list(zip(*(column.to_pylist() for column in store.arrow(query).columns), strict=True))


def labels(store):
    return dict(rows(store, "SELECT item, label FROM item_quality"))


def command(store, *arguments, check=True, **options):
    """Run `labelstore` as a real process."""
    line = [sys.executable, "-m", "labelstore", "--store", store.folder, *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert not check or done.returncode == 0, done.stderr
    return done


def simulated(kind="class", items=60, annotators=6, seed=0):
    """A small noisy crowd with an even panel, so that ties occur, and one vote a person an item."""
    random = np.random.default_rng(seed)
    words = np.array(["ash", "elm", "fir", "oak"])

    def answer(truth):
        said = np.where(random.random(3) < 0.65, truth, random.integers(4, size=3))
        return {
            "class": words[said[0]],
            "ordinal": str(said[0]),
            "multilabel": sorted(set(words[said[:2]].tolist())),
            "text": " ".join(words[said]),
        }[kind]

    given = [
        (f"item{item}", f"person{annotator}", answer(truth))
        for item, truth in enumerate(random.integers(4, size=(items, 3)))
        for annotator in random.choice(annotators, 4, replace=False)
    ]
    return pd.DataFrame(given, columns=["item", "annotator", "label"])


def view(store, name, without=()):
    """A whole view in a fixed order, for comparing stores."""
    frame = store.sql(f"SELECT * FROM {name}").drop(columns=list(without), errors="ignore")
    texts = [column for column in frame if not pd.api.types.is_float_dtype(frame[column])]
    frame = frame.astype(dict.fromkeys(texts, "string"))
    return frame.round(9).sort_values([*texts, *frame.columns.difference(texts)], ignore_index=True)
