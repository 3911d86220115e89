"""The flag queue goes out to experts, and their verdicts come back."""

import base64
import io
import json
import shutil
import zipfile
from xml.etree import ElementTree

import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from python_calamine import CalamineWorkbook

import labelstore
from labelstore import InputError, plugins
from labelstore.exporters.queue import Queue, QueueRow, sheet
from tests.support.exported import ODD, fill
from tests.support.invoking import invoke
from tests.support.stores import labels, rows, votes


def read_sheet(path):
    header, *cells = (
        CalamineWorkbook.from_path(path)
        .get_sheet_by_name("Queue", load_merged_cells=False)
        .to_python()
    )
    return [dict(zip(header, row, strict=True)) for row in cells]


def save_sheet(path, records):
    with xlsxwriter.Workbook(path, {"strings_to_formulas": False}) as book:
        page = book.add_worksheet()
        for number, row in enumerate([records[0], *(record.values() for record in records)]):
            page.write_row(number, 0, list(row))
    return path


def decisions(store):
    return rows(store, "SELECT item, action, label FROM decisions ORDER BY revision, item")


def answers(*given):
    return pd.DataFrame(given, columns=["item", "verdict", "new_label"])


@pytest.fixture
def flagged(trained_store, tmp_path):
    return labelstore.open(shutil.copytree(trained_store.folder, tmp_path / "copy"))


def test_a_sheet_goes_out_in_order_and_comes_back_once(flagged, tmp_path):
    assert "Wrote 20 flags" in invoke(flagged, "queue", tmp_path / "q.xlsx", "--limit", 20).stdout
    queue = read_sheet(tmp_path / "q.xlsx")
    scores = dict(rows(flagged, "SELECT item, score FROM flags WHERE state = 'open'"))
    assert [scores[row["item"]] for row in queue] == sorted(scores.values(), reverse=True)[:20]
    assert flagged.verdicts(tmp_path / "q.xlsx").blank == 20

    queue.sort(key=lambda row: row["suggestion"] in ("", row["label"]))
    other = [min(set(labels(flagged).values()) - {row["label"]}) for row in queue]
    queue[0]["verdict"], queue[1]["verdict"], queue[2]["verdict"] = (
        "suggestion",
        " Accept",
        "remove",
    )
    queue[3] |= {"new_label": other[3], "note": "=sure"}
    queue[4]["label"] = other[4]
    expected = [queue[0]["suggestion"], queue[1]["label"], None, other[3], other[4]]
    filled = save_sheet(tmp_path / "filled.xlsx", queue)
    assert flagged.verdicts(filled, dry_run=True).relabelled == 3
    assert not decisions(flagged)

    said = invoke(flagged, "verdicts", filled, "--reviewer", "r1").stdout
    assert "5 decisions: 1 accepted, 3 relabelled, 1 removed" in said
    assert [labels(flagged)[row["item"]] for row in queue[:5]] == expected
    assert rows(flagged, "SELECT reviewer, note FROM decisions WHERE note <> ''") == [
        ("r1", "=sure")
    ]

    flagged.decide(queue[2]["item"], undo=True)
    before = decisions(flagged)
    assert flagged.verdicts(filled).repeated == 5
    assert decisions(flagged) == before


def test_accepting_keeps_the_label_that_the_expert_saw(duck_store):
    duck_store.import_(votes("a=yyx"))
    duck_store.run("aggregate")
    duck_store.verdicts(pd.DataFrame({"item": ["a"], "label": ["x"], "verdict": ["accept"]}))
    assert labels(duck_store) == {"a": "x"}


def test_an_expert_can_confirm_a_disputed_decision(store, tmp_path):
    store.import_(votes("a=x b=yy"))
    store.decide("a", label="x")
    store.import_(votes("a=-yyy"))
    store.run("aggregate")
    store.queue(tmp_path / "q.xlsx")
    (row,) = read_sheet(tmp_path / "q.xlsx")
    assert (row["reason"], row["votes"]) == ("disputed", "y (3) | x (1)")
    assert store.verdicts(pd.DataFrame([row | {"verdict": "accept"}])).accepted == 1
    assert rows(store, "SELECT item FROM flags WHERE state = 'open'") == []


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (("zz", "remove", ""), "has no item 'zz'"),
        (("CON", "acept", ""), "'acept' is no verdict"),
        (("CON", "", "cta"), "'cta' is not a class"),
        (("CON", "remove", "cat"), "Keep one"),
        (("CON", "suggestion", ""), "there is none"),
        (("", "remove", ""), "no item"),
        (("CON", "", "c\0t"), "NUL"),
        (("007", "", "cat"), "line 2 has another verdict"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_recorded(odd_store, tmp_path, bad, message):
    answers(("007", "remove", ""), bad).to_csv(tmp_path / "v.csv", index=False)
    with pytest.raises(InputError, match=rf"v\.csv, line 3: .*{message}.*Nothing was recorded"):
        odd_store("class").verdicts(tmp_path / "v.csv")
    assert not decisions(odd_store("class"))


def test_a_ragged_row_names_no_option_that_verdicts_lacks(odd_store, tmp_path):
    (tmp_path / "v.csv").write_text("item,verdict,note\n007,remove,\nCON\n")
    with pytest.raises(InputError, match=r"line 3: .* Add the missing cells\. Nothing was"):
        odd_store("class").verdicts(tmp_path / "v.csv")


def test_a_file_of_votes_is_not_taken_for_verdicts(odd_store):
    with pytest.raises(InputError, match="not a queue"):
        odd_store("class").verdicts(votes("CON=x"))


def test_sets_are_given_in_any_of_their_spellings(duck_store):
    ticks = pd.DataFrame({"item": [*"abcd"], "label": [["p", "q", "r,s"]] * 4})
    duck_store.import_(ticks, kind="multilabel")
    given = answers(("a", "", "q, p"), ("b", "", "r,s"), ("c", "", "[]"), ("d", "", '["q"]'))
    assert duck_store.verdicts(given).relabelled == 4
    assert labels(duck_store) == {"a": '["p","q"]', "b": '["r,s"]', "c": "[]", "d": '["q"]'}
    assert duck_store.verdicts(given).repeated == 4


@pytest.mark.parametrize("kind", ["class", "multilabel", "text"])
def test_label_studio_tasks_come_back_in_each_of_its_exports(duck_store, tmp_path, kind):
    chosen = {"class": ["$5"], "multilabel": ["$5", "a,b"], "text": ["one", "two"]}[kind]
    expected = {"class": "$5", "multilabel": '["$5","a,b"]', "text": "one\ntwo"}[kind]
    store = fill(duck_store, kind, votes("007=x").replace("x", "cat"))
    store.decide("007", label="cat")
    store.import_(votes("007=-yy").replace("y", "CON"))
    _, config = store.queue(tmp_path / "q.json").files

    (task,) = json.loads((tmp_path / "q.json").read_bytes())
    view = ElementTree.parse(config).getroot()
    fields = {tag.get("value")[1:] for tag in view.iter() if "$" in tag.get("value", "")}
    assert fields == {"image", "text", "summary"} <= task["data"].keys()
    image = base64.b64decode(task["data"]["image"].removeprefix("data:image/jpeg;base64,"))
    assert Image.open(io.BytesIO(image)).size == (20, 20)
    if kind != "text":
        assert [choice.get("alias") for choice in view.find("*[@name='new_label']")] == ODD

    value = {"text" if kind == "text" else "choices": chosen}
    annotations = [
        {
            "was_cancelled": True,
            "result": [{"from_name": "verdict", "value": {"choices": ["remove"]}}],
        },
        {"completed_by": 7, "result": [{"from_name": "new_label", "value": value}]},
    ]
    flat = {"class": "$5", "multilabel": value, "text": chosen}[kind]
    (tmp_path / "full.json").write_text(json.dumps([task | {"annotations": annotations}]))
    (tmp_path / "min.json").write_text(json.dumps([task["data"] | {"new_label": flat}]))
    cell = flat if kind == "class" else json.dumps(value)
    pd.DataFrame([task["data"] | {"new_label": cell}]).to_csv(tmp_path / "flat.csv")
    assert store.verdicts(tmp_path / "full.json").relabelled == 1
    assert labels(store) == {"007": expected}
    assert store.verdicts(tmp_path / "min.json", tmp_path / "flat.csv").repeated == 2


@settings(derandomize=True, database=None, deadline=None, max_examples=25)
@given(st.lists(st.sampled_from([*ODD, "_x0041_", "{=A1}"]) | st.text(min_size=1), min_size=1))
def test_text_stays_text_in_a_sheet(tmp_path_factory, texts):
    texts = [text for text in map(str.strip, texts) if text] or ["a"]
    picture = Image.new("RGB", (9, 9))
    flags = [QueueRow(t, t, t, "suspect", 0.5, t, t, picture, None) for t in texts]
    path = tmp_path_factory.getbasetemp() / "odd.xlsx"
    content = frozenset(["text", "image"])
    sheet.write(Queue("t", plugins.KINDS.load("class"), texts, "r1", content, flags), path)
    assert [row["item"].strip() for row in read_sheet(path)] == texts
    with zipfile.ZipFile(path) as book:
        assert not any(name.startswith("/") for name in book.namelist())
        assert not any(
            b"<f" in book.read(f"xl/worksheets/sheet{n}.xml").replace(b"<formula", b"")
            for n in (1, 3)
        )
