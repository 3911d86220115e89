"""Small stores with open flags, and clients of their review page."""

import subprocess
import sys
from contextlib import contextmanager

import pandas as pd
from fastapi.testclient import TestClient

from labelstore.steps.review import cards
from labelstore.ui.review.access import Access
from labelstore.ui.review.app import create_app
from tests.support.pictures import noise
from tests.support.stores import votes

ORIGIN = "http://127.0.0.1:8765"
SCRIPT = "<script>document.title='run'</script><img src=x onerror=\"document.title='run'\">"


def add_animals(store, ties=6, task="animals"):
    """Items t0, t1, ... are tied between cat and dog, and so flagged. Every item has an image."""
    spelling = " ".join([f"t{i}={'cd' if i % 2 else 'dc'}" for i in range(ties)])
    given = votes(f"{spelling} cat=ccc dog=ddd owl=ooo")
    given["label"] = given["label"].map({"c": "cat", "d": "dog", "o": "owl"})
    store.import_(given, task=task)
    items = given["item"].unique()
    store.attach(pd.DataFrame({"item": items, "image": map(noise, range(len(items)))}), task=task)
    store.run("flag", task=task, method="majority")
    return store


def add_task(store, task, kind, *given):
    """`given` are (item, annotator, label)."""
    store.import_(pd.DataFrame(given, columns=["item", "annotator", "label"]), task=task, kind=kind)
    store.run("flag", task=task)
    return store


def kept_open(store):
    """A block in which the database stays open, as the server keeps it."""
    return store._workspace.db.kept_open(idle_seconds=20)


def card_of(store, item, task=None):
    return cards.of_item(store._workspace, task, item)


def client_of(store, access=None):
    app = create_app(store, access or Access.of("127.0.0.1"))
    return TestClient(app, base_url=ORIGIN, headers={"Origin": ORIGIN})


@contextmanager
def review_process(store, program=("-m", "labelstore")):
    """`labelstore review` on a free port, and its link."""
    line = [sys.executable, *program, "--store", store.folder, "review", "--port", "0"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server, server.stdout.readline().strip()
        finally:
            server.terminate()
