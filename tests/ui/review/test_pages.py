"""The pages that are only read, and the report."""

import base64
import re
from html import unescape
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from labelstore import InputError
from labelstore.kinds.texts import TextKind
from labelstore.protocols.card import CardLayout
from labelstore.steps.review import annotators
from labelstore.steps.review import overview as overviews
from tests.support.invoking import invoke
from tests.support.pictures import noise
from tests.support.reviewing import SCRIPT, add_task, card_of, client_of, kept_open
from tests.support.stores import rows, votes

KINDS = ["class", "ordinal", "multilabel", "text"]
PAGES = ["/", "/grid", "/overview", "/annotators", "/runs"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags = []
        self.feed(html)
        self.text = " ".join(unescape(re.sub("<[^>]*>", " ", html)).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def sources(self):
        return [a[name] for _, a in self.tags for name in ("src", "href") if name in a]

    def runs_code_of_its_own(self):
        return any("onerror" in a or (tag == "script" and "src" not in a) for tag, a in self.tags)


def test_every_page_of_every_kind_shows_markup_as_text(store, tmp_path):
    client, name = client_of(store), f"../?&#{SCRIPT}"
    given = pd.DataFrame(
        [(name, name, SCRIPT), (name, "2", "b"), ("other", name, "b"), ("other", "2", "b")],
        columns=["item", "annotator", "label"],
    )
    tasks = {f"{kind} {SCRIPT}": kind for kind in KINDS}
    for task, kind in tasks.items():
        classes = None if kind == "text" else [SCRIPT, "b"]
        store.import_(given, task=task, kind=kind, classes=classes)
        store.attach(pd.DataFrame({"item": [name], "text": [SCRIPT]}), task=task)
    store.run("flag")

    shown = []
    with kept_open(store):
        for task, kind in tasks.items():
            label = [SCRIPT] if kind == "multilabel" else SCRIPT
            store.decide("other", label=label, note=SCRIPT, task=task)
            for path in [*PAGES, "/item", "/annotator"]:
                answer = client.get(path, params={"task": task, "name": name})
                shown.append(answer.raise_for_status().text)
            for item in ("other", SCRIPT):
                shown.append(client.get("/item", params={"task": task, "name": item}).text)
            for view in ("card", "tile"):
                claim = {"task": task, "reviewer": SCRIPT, "view": view, "pool": "undecided"}
                shown.append(client.post("/api/claim", json=claim).json()["cards"][0]["html"])
    for page in map(Page, shown):
        assert not page.runs_code_of_its_own()
        assert "<script>document.title=" in page.text
    report = Page(store.report(tmp_path / "report.html").read_text())
    assert not report.runs_code_of_its_own()
    assert all(task in report.text for task in tasks)


def test_pages_and_report_work_before_any_run_and_without_annotators(store, tmp_path):
    store.import_(votes("a=xy b=x").drop(columns="annotator"))
    client = client_of(store)
    for _ in ("before", "after"):
        with kept_open(store):
            for path in [*PAGES, "/item?name=a"]:
                assert client.get(path).status_code == 200, path
        assert "No model has been trained" in store.report(tmp_path / "report.html").read_text()
        store.run()
    assert "1 anonymous vote" in client.get("/item?name=a").text


def test_the_overview_counts_as_the_views_do_and_tells_what_changed(animals):
    animals.decide("t0", remove=True)
    animals.import_(pd.DataFrame({"item": "cat", "annotator": list("4567"), "label": "owl"}))
    animals.run("flag")
    overview = overviews.read(animals._workspace)
    by_label = "SELECT label, count(*) FROM item_quality WHERE label IS NOT NULL GROUP BY label"
    assert {row["class"]: row["n_items"] for row in overview.classes} == dict(
        rows(animals, by_label)
    )
    assert overview.sources == {"votes": 8, "removed": 1}
    assert overview.agreement == [0, 0, 0, 0, 0, 7, 0, 0, 0, 2]
    assert overview.open_flags == dict(
        rows(animals, "SELECT reason, count(*) FROM flags WHERE state = 'open' GROUP BY reason")
    )
    assert overview.changes.by_cause == {"decision": 1, "new votes": 1}
    assert overview.changes.n_labels == 2
    assert "Votes +4" in Page(client_of(animals).get("/overview").text).text


def test_a_long_text_makes_a_page_in_proportion_to_its_length(duck_store):
    text = " ".join(f"word{n}" for n in range(1000))
    add_task(duck_store, "pages", "text", ("a", "1", text), ("a", "2", text[1:]))
    assert len(client_of(duck_store).get("/item?name=a").text) < 25 * len(text)


def test_a_kind_brings_files_from_any_folder_and_the_rest_are_plain(
    duck_store, tmp_path, monkeypatch
):
    class Shouting(CardLayout):
        template_folders = (tmp_path,)

        def spell(self, label):
            return label.upper()

    (tmp_path / "keys.html").write_text("<tr><td>Keys of {{ layout.kind.name }}</td></tr>")
    (tmp_path / "card.css").write_text(".loud {#not jinja")
    monkeypatch.setattr(TextKind, "card", property(Shouting))
    add_task(duck_store, "lines", "text", ("a", "1", "mill"), ("a", "2", "hall"), ("b", "1", "x"))

    client = client_of(duck_store)
    page = Page(client.get("/item?name=a").text)
    assert all(part in page.text for part in ("Keys of text", "MILL", "HALL"))
    assert client.get("/kinds/text/card.css").text == ".loud {#not jinja"
    assert "setUp" in client.get("/kinds/text/card.js").text
    assert client.get("/kinds/text/other.js").status_code == 404
    for refused in ("/kinds/text/keys.html", "/kinds/unknown/card.js"):
        assert client.get(refused).status_code == 400
    report = duck_store.report(tmp_path / "report.html").read_text()
    assert ".loud {#not jinja" in report
    assert "Votes: HALL 1, MILL 1" in Page(report).text


def test_the_annotators_are_ordered_searched_and_paged(animals):
    animals.import_(pd.DataFrame({"item": "cat", "annotator": ["Ab", "aa", "b%"], "label": "cat"}))
    animals.run("aggregate")

    def found(order, containing="", limit=9, offset=0):
        page = annotators.page(animals._workspace, "animals", order, limit, offset, containing)
        return [(row["annotator"], row["n_found"]) for row in page]

    assert found("name", "A") == [("aa", 2), ("Ab", 2)]
    assert found("spam", "%") == found("agreement", "%") == [("b%", 1)]
    assert found("votes", limit=2, offset=1) == [("2", 6), ("3", 6)]


def test_a_set_counts_for_each_of_its_classes(duck_store):
    given = [("a", "1", ["p", "q"]), ("a", "2", ["p", "q"]), ("a", "3", ["p"]), ("b", "1", ["p"])]
    add_task(duck_store, "tags", "multilabel", *given)
    evidence = card_of(duck_store, "a").evidence
    assert [(row.given.label, row.share) for row in evidence] == [("p", 1), ("q", 2 / 3)]
    counts = {row["class"]: row["n_items"] for row in overviews.read(duck_store._workspace).classes}
    assert counts == {"p": 2, "q": 1}


def test_the_report_is_one_file_with_pictures_figures_and_the_comparison(store, tmp_path):
    random, classes = np.random.default_rng(0), np.array(["$5_^", "猫\x1b", SCRIPT])
    truth = random.integers(3, size=300)
    given = np.where(random.random(300) < 0.85, truth, (truth + 1) % 3)
    items = pd.DataFrame({"item": [f"i{i}" for i in range(300)]})
    store.import_(items.assign(annotator="1", label=classes[given]))
    store.attach(items.assign(image=[noise(i) for i in range(300)]))
    store.attach(items.join(pd.DataFrame(np.eye(3)[truth] + random.normal(0, 0.3, (300, 3)))))
    store.configure(folds=2)
    store.run()
    store.compare(labels=["consensus", "nda"], seeds=1)

    output = tmp_path / "new folder" / "report.html"
    invoke(store, "report", "--output", output)
    report = Page(output.read_text())
    assert all(source.startswith("data:image/") for source in report.sources())
    figures = [s.partition(",")[2] for s in report.sources() if s.startswith("data:image/svg")]
    drawn = ["".join(ElementTree.fromstring(base64.b64decode(svg)).itertext()) for svg in figures]
    assert len(drawn) == sum(tag == "figcaption" for tag, _ in report.tags) == 5
    assert "$5_^" in drawn[3]

    [(n_open,)] = rows(store, "SELECT count(*) FROM flags WHERE state = 'open'")
    assert len(report.sources()) - len(figures) == min(n_open, 24) > 0
    [(n_wrong,)] = rows(
        store,
        """SELECT count(*) FROM predictions p JOIN item_quality q USING (item)
        WHERE model = 'ensemble' AND out_of_fold AND p.label <> q.label""",
    )
    assert f"wrong ({n_wrong})" in drawn[1]
    for alternative, mean in rows(
        store, "SELECT alternative, mean FROM comparisons WHERE split = 'test'"
    ):
        assert alternative in report.text
        assert f"{mean:.3f}" in report.text


def test_the_report_overwrites_only_html(duck_animals):
    settings = duck_animals.folder / "labelstore.toml"
    before = settings.read_text()
    with pytest.raises(InputError, match="HTML"):
        duck_animals.report(settings)
    assert settings.read_text() == before
