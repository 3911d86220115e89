"""With one vote an item and no gold, confidence is NULL wherever it is shown or written."""

import json
import re

import pandas as pd
import pytest

from tests.support.invoking import invoke
from tests.support.pictures import noise
from tests.support.reviewing import client_of
from tests.support.stores import open_new, rows, simulated

NOT_A_FIGURE = re.compile(r"\b(nan|NaN|None)\b")


@pytest.fixture(scope="module", params=["class", "multilabel"])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def lone(kind, tmp_path_factory):
    """A model has checked every item but the first ten."""
    store = open_new(tmp_path_factory.mktemp("lone") / "labels")
    given = simulated(kind, items=80).drop_duplicates("item")
    store.import_(given, kind=kind)
    items = given["item"].tolist()
    store.attach(pd.DataFrame({"item": items, "image": map(noise, range(len(items)))}))
    store.attach(pd.DataFrame({"item": items[10:], "size": range(70), "age": [0, 1] * 35}))
    store.run()
    assert rows(store, "SELECT count(confidence), count(suspicion) FROM item_quality") == [(0, 70)]
    return store


def test_every_export_holds_nulls(lone, kind, tmp_path):
    only_for_classes = ["image-folder", "cleanlab"] if kind == "class" else []
    for format in ("parquet", "jsonl", "csv", "huggingface", "crowd-kit", *only_for_classes):
        lone.export(tmp_path / format, format=format)
    for file in tmp_path.rglob("*.*"):
        if file.suffix in (".csv", ".json", ".jsonl", ".md"):
            assert not NOT_A_FIGURE.search(file.read_text()), file
    assert lone.table("train")["confidence"].null_count == len(lone.table("train"))
    first = (tmp_path / "jsonl/train.jsonl").read_text().splitlines()[0]
    assert json.loads(first)["confidence"] is None
    dataset = lone.torch_dataset("train")
    assert all(dataset[at]["soft_label"].isfinite().all() for at in range(len(dataset)))
    assert {float(dataset[at]["weight"]) for at in range(len(dataset))} == {1}


@pytest.mark.parametrize("item", ["item0", "item50"])
def test_explain_says_why_there_is_no_confidence(lone, item):
    said = invoke(lone, "explain", item).output
    assert "no item has a second vote or gold" in said
    assert not NOT_A_FIGURE.search(said)
    explanation = json.loads(invoke(lone, "explain", item, "--json").stdout)
    assert explanation["quality"]["confidence"] is None


def test_the_queue_files_hold_no_made_up_figure(lone, tmp_path):
    lone.configure(min_suspicion=0.01)
    lone.run()
    for name in ("queue.json", "queue.xlsx"):
        lone.queue(tmp_path / name)
    assert not NOT_A_FIGURE.search((tmp_path / "queue.json").read_text())
    sheet = pd.read_excel(tmp_path / "queue.xlsx", engine="calamine")
    assert len(sheet) and sheet["score"].notna().all()


@pytest.mark.parametrize("view", ["card", "tile"])
def test_the_page_expects_no_number_of_wrong_labels_without_evidence(duck_store, kind, view):
    duck_store.import_(simulated(kind).drop_duplicates("item"), kind=kind)
    duck_store.run()
    request = {"task": "default", "reviewer": "ana", "pool": "undecided", "view": view}
    claimed = client_of(duck_store).post("/api/claim", json=request).json()
    assert (claimed["waiting"], claimed["expected_wrong"]) == (60, None)
    assert claimed["progress"]["wrong_in_task"] is None
    for card in claimed["cards"]:
        assert "likely to be wrong" not in card["html"]
        assert not NOT_A_FIGURE.search(card["html"])


def test_the_report_and_the_pages_show_no_made_up_figure(lone, tmp_path):
    client = client_of(lone)
    pages = ["/", "/grid", "/overview", "/annotators", "/annotator?name=person1", "/runs"]
    for page in [*pages, "/item?name=item0", "/item?name=item50"]:
        assert not NOT_A_FIGURE.search(client.get(page).raise_for_status().text), page
    report = re.sub(r"base64,[\w+/=]+", "", lone.report(tmp_path / "report.html").read_text())
    assert not NOT_A_FIGURE.search(report)
