"""How quickly the review page answers, and the report is written, on a large simulated task.

The store has three votes on each item, ten classes, and a model's probabilities for every item.
Each time is that of whole HTTP requests to a `labelstore review` process.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import httpx
import numpy as np
import pyarrow as pa
from harness import LABELSTORE, print_table, process_cost, timed

import labelstore
from labelstore.steps.review import queue
from labelstore.steps.review.records import CardDecision, ClaimRequest

CLASSES, ANNOTATORS, VOTES_PER_ITEM = 10, 5_000, 3
REVIEWER = {"task": "large", "reviewer": "benchmark"}


def build(folder, n_items):
    random = np.random.default_rng(0)
    truth = random.integers(CLASSES, size=n_items)
    item = random.permutation(np.arange(n_items).repeat(VOTES_PER_ITEM))
    annotator = random.integers(ANNOTATORS, size=len(item))
    knows = random.random(len(item)) < random.beta(6, 2, ANNOTATORS)[annotator]
    label = np.where(knows, truth[item], random.integers(CLASSES, size=len(item)))
    scores = np.exp(random.normal(size=(CLASSES, n_items)) + 3 * np.eye(CLASSES)[:, truth])

    items, annotators, classes = (
        pa.array([f"{noun}-{number}" for number in range(count)])
        for noun, count in (("item", n_items), ("annotator", ANNOTATORS), ("class", CLASSES))
    )
    votes = {"item": items.take(item), "annotator": annotators.take(annotator)}
    probabilities = dict(zip(classes.to_pylist(), scores / scores.sum(axis=0), strict=True))
    store = labelstore.open(folder)
    store.import_(pa.table(votes | {"label": classes.take(label)}), task=REVIEWER["task"])
    store.attach(pa.table({"item": items} | probabilities), predictions="own", out_of_sample=True)
    store.configure(ensemble="mean")
    store.run()
    age(store, random, n_items // 1000)


def age(store, random, n_decided):
    """As after a day's work: decisions, and then votes that the queue must check them against."""
    for _ in range(max(n_decided // 100, 1)):
        cards = queue.claim(store._workspace, None, ClaimRequest("earlier", 100)).cards
        decisions = [CardDecision(c.id, 0, "label", c.suggestion or c.label) for c in cards]
        queue.decide(store._workspace, None, "earlier", decisions)
    late = [card.item for card in cards]
    labels = [f"class-{number}" for number in random.integers(CLASSES, size=len(late))]
    store.import_(pa.table({"item": late, "annotator": ["late"] * len(late), "label": labels}))


def review(client, n_pages):
    """Open the queue afresh, decide on its first few cards, and so on. Returns both times."""

    def post(call, **body):
        return client.post(f"/api/{call}", json=REVIEWER | body).raise_for_status().json()

    def load_page():
        client.get("/", params={"task": REVIEWER["task"]}).raise_for_status()
        return post("claim", count=10)

    pages, decisions = [], []
    for _ in range(n_pages):
        claimed, seconds = timed(load_page)
        pages.append(seconds)
        for card in claimed["cards"][:4]:
            label = card["suggestion"] or card["label"]
            choice = {"id": card["id"], "version": card["version"], "action": "label"}
            answer, seconds = timed(post, "decisions", choices=[choice | {"label": label}])
            assert not answer["refused"]
            decisions.append(seconds)
    return pages, decisions, claimed["waiting"]


def measure(folder, n_pages):
    command = [*LABELSTORE, "--store", folder]
    with subprocess.Popen([*command, "review", "--port", "0"], stdout=subprocess.PIPE) as server:
        try:
            link = server.stdout.readline().decode().strip().rstrip("/")
            with httpx.Client(base_url=link, headers={"Origin": link}, timeout=60) as client:
                pages, decisions, waiting = review(client, n_pages)
        finally:
            server.terminate()
    with tempfile.TemporaryDirectory() as scratch:
        report = process_cost(*command, "report", "--output", Path(scratch, "report.html"))

    def row(name, seconds, target):
        median, slow = np.percentile(seconds, [50, 95]) * 1000
        return name, len(seconds), f"{median:.0f} ms", f"{slow:.0f} ms", target

    print(f"{waiting:,} open flags")
    print_table(
        ["Work", "Times", "Median", "95th percentile", "Target"],
        [
            row("Save a decision", decisions, "100 ms"),
            row("Load the queue: the page and 10 cards", pages, "300 ms"),
            ("Write the report, whole process", 1, f"{report.seconds:.1f} s", "", "15 s"),
        ],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--pages", type=int, default=40)
    parser.add_argument("--keep", type=Path, help="Build the store here, or use the one there.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary, "labels")
        if not folder.exists():
            build(folder, options.items)
        measure(folder, options.pages)
