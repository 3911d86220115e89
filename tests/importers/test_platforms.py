"""Each platform's traps, on small exports."""

import json
from datetime import datetime
from importlib.metadata import EntryPoint

import pytest

from labelstore import importers, plugins
from labelstore.errors import InputError
from labelstore.importers.platforms import export
from labelstore.importers.platforms.platform import Platform, Submission, has_columns
from labelstore.protocols.kind import AnswerForm
from tests.support.exports import ZOONIVERSE_HEADER, annotation, classification, result, task
from tests.support.reading import read, votes, write


def test_label_studio_sorts_out_cancelled_reference_and_model_answers(tmp_path):
    prediction = {"model_version": "v1", "result": [result("pet", choices=["fox"])]}
    annotations = [
        annotation(1, {"id": 5, "email": "a@example.org"}, "cat", ground_truth=True),
        annotation(2, 6, "dog", was_cancelled=True),
    ]
    path = write(tmp_path, [task(1, *annotations, predictions=[prediction]), task(2)], "x.json")
    reading, (kept, cancelled, unseen) = read(path)
    assert (kept["annotator"], kept["gold"], kept["text"]) == ("5", "cat", "Text 1")
    assert (cancelled["rejected"], unseen["item"], unseen["rejected"]) == (
        "cancelled",
        "2",
        "unanswered",
    )
    assert any("--suggestions" in note and note.endswith(": 1.") for note in reading.notes)
    machine = [row for row in read(path, suggestions=True)[1] if row["machine"]]
    assert [(row["annotator"], row["label"]) for row in machine] == [("v1", "fox")]
    assert "gold" not in read(path, gold="none")[1][0]


def test_label_studio_regions_are_items_and_their_boxes_are_refused(tmp_path):
    box = {"x": 1, "y": 1, "width": 5, "height": 5}
    results = [result("box", "rectangle", id, **box) for id in "pq"]
    results += [result("words", "textarea", id, text=[id * 3], **box) for id in "pq"]
    path = write(tmp_path, [task(1, annotation(1, 5, *results))], "x.json")
    assert votes(path) == [("1/p", "5", "ppp"), ("1/q", "5", "qqq")]
    assert read(path)[0].form is AnswerForm.FREE_TEXT
    with pytest.raises(InputError, match="'box' holds boxes"):
        votes(path, question="box")


def test_label_studio_projects_that_reuse_task_ids_stay_apart(tmp_path):
    one, two = (
        write(tmp_path, [task(1, annotation(1, 5, "cat"), project=n)], f"{n}.json") for n in (1, 2)
    )
    remembered = read(one)[0].mapping
    assert votes(two, remembered) == [("2/1", "5", "cat")]
    assert votes(two, remembered, item="text") == [("Text 1", "5", "cat")]


@pytest.mark.parametrize("name", ["min.json", "flat.csv"])
def test_label_studio_flat_exports_decode_several_choices(tmp_path, name):
    header = ["id", "image", "annotator", "annotation_id", "lead_time", "pet"]
    rows = [
        [1, "/data/upload/2/0a1b2c3d-a.jpg", 5, 1, 2.5, "cat"],
        [1, "/data/upload/2/0a1b2c3d-a.jpg", 6, 2, 2.5, {"choices": ["cat", "dog"]}],
        [2, "/data/upload/2/ffffffff-b.jpg", None, None, None, None],
    ]
    content = [dict(zip(header, row, strict=True)) for row in rows]
    if name == "flat.csv":
        rows[1][-1] = json.dumps(rows[1][-1])
        content = [header, *rows]
    expected = [("a.jpg", "5", ["cat"]), ("a.jpg", "6", ["cat", "dog"])]
    assert votes(write(tmp_path, content, name), item="image") == expected


@pytest.mark.parametrize(
    ("late", "cause"),
    [
        (result("size", choices=["big"]), r"--question:\n  pet: .*\n  size: first at record 4"),
        (result("pet", choices=["cat", "dog"]), r"record 4: .*--kind multilabel"),
        (result("pet", choices=["\ud83d"]), r"record 4: .*lone surrogate"),
        ({"from_name": "pet"}, r"record 4: .*it has no 'value'"),
    ],
)
def test_a_surprise_after_the_first_records_still_stops(tmp_path, monkeypatch, late, cause):
    monkeypatch.setattr(export, "_SURVEYED", 2)
    tasks = [task(n, annotation(n, 5, "cat" if n < 4 else late)) for n in range(1, 5)]
    with pytest.raises(InputError, match=cause):
        votes(write(tmp_path, tasks, "x.json"))


def test_zooniverse_keeps_workflows_and_versions_apart(tmp_path):
    rows = [
        classification(1, "ana", "s1", T0="yes"),
        classification(2, "ben", "s1", "7@4", gold="true", T0="no"),
        classification(3, "cy", "s2", "8@1", T0="blurry"),
    ]
    path = write(tmp_path, [ZOONIVERSE_HEADER, *rows])
    with pytest.raises(InputError, match=r"8/T0 \('About T0\?'\): first at line 4"):
        votes(path, question="T0")
    reading, rows = read(path, question="7/T0")
    assert [(row["label"], row["gold"]) for row in rows] == [("yes", None), ("no", "no")]
    assert "Submissions without this question, left out (first at line 4): 1." in reading.notes
    assert votes(path, reading.mapping) == votes(path, workflow="7")
    assert votes(path, workflow="7@4", item="filename") == [("s1.jpg", "ben", "no")]


def test_zooniverse_combos_dropdowns_and_surveys_are_unpacked(tmp_path):
    dropdown = [{"select_label": "Month", "option": True, "value": 4, "label": "April"}]
    combo = [{"task": "T1", "value": "Oak"}, {"task": "T2", "value": dropdown}]
    row = classification(1, "ana", "s1", T0=combo, T3=[{"choice": "FOX", "answers": {}}], T4=[])
    path = write(tmp_path, [ZOONIVERSE_HEADER, row])
    found = [votes(path, question=question)[0][2] for question in ("T1", "month", "T3")]
    assert found == ["Oak", "April", ["FOX"]]


def test_a_row_shaped_for_another_workflow_is_named_with_its_line(tmp_path):
    values = ["yes", [{"x": 1, "y": 2}], "no"]
    rows = [classification(n, "ana", f"s{n}", T0=value) for n, value in enumerate(values)]
    path = write(tmp_path, [ZOONIVERSE_HEADER, *rows])
    with pytest.raises(InputError, match=r"line 3: .*holds drawn marks"):
        votes(path)
    assert len(votes(path, skip_bad=True)) == 2


def test_mturk_short_rows_rejections_and_crowd_forms(tmp_path):
    header = (
        "HITId WorkerId AssignmentStatus SubmitTime Input.url Answer.taskAnswers Approve Reject"
    )
    form, time = '[{"pet": {"label": "cat"}}]', "Tue Feb 13 01:05:00 PST 2024"
    rows = [
        ["H1", "W1", "Submitted", time, "a.jpg", form],
        ["H1", "W2", "Rejected", time, "a.jpg", form, "", "careless"],
    ]
    kept, rejected = read(write(tmp_path, [header.split(), *rows]))[1]
    assert (kept["label"], kept["image"], kept["time"]) == (
        "cat",
        "a.jpg",
        datetime(2024, 2, 13, 9, 5),
    )
    assert (kept["rejected"], rejected["rejected"]) == (None, "rejected")


def test_mturk_hits_of_several_items_are_unpacked_by_a_pattern(tmp_path):
    path = write(tmp_path, "HITId,WorkerId,Answer.q1,Answer.q2,Answer.q3\nH,W,x,y,{}\n")
    with pytest.raises(InputError, match=r"--question 'Answer\.q\*'"):
        votes(write(tmp_path, path.read_text().replace("{}", "z"), "full.csv"))
    assert votes(path, question="q*") == [("H/q1", "W", "x"), ("H/q2", "W", "y")]


def test_toloka_items_are_their_inputs(tmp_path):
    header = (
        "INPUT:text OUTPUT:pet GOLDEN:pet ASSIGNMENT:task_id ASSIGNMENT:worker_id ASSIGNMENT:status"
    )
    rows = [
        ["Two\r\nlines", "cat", "cat", "t1", "w1", "APPROVED"],
        [""] * 6,
        ["Two\r\nlines", "dog", "cat", "t2", "w2", "REJECTED"],
        ["Two lines", "", "", "t3", "w3", "EXPIRED"],
    ]
    first, second, third = read(write(tmp_path, [header.split(), *rows], "x.tsv"))[1]
    assert first["item"] == second["item"] != third["item"]
    assert (first["gold"], first["text"]) == ("cat", "Two\nlines")
    assert [row["rejected"] for row in (first, second, third)] == [None, "rejected", "expired"]


def test_appen_finds_the_answer_among_inputs_and_drops_tainted_work(tmp_path):
    header = "_unit_id _worker_id _created_at _tainted _golden label pet pet_gold"
    rows = [
        [1, 5, "2/3/2024 9:05:00", "false", "true", "an input", "cat", "cat"],
        [1, 6, "2/3/2024 9:05:00", "true", "true", "an input", "dog", "cat"],
        [2, 5, "2/3/2024 9:05:00", "false", "true", "another", "dog", "cat\ndog"],
    ]
    rows = read(write(tmp_path, [header.split(), *rows]))[1]
    assert [(row["label"], row["rejected"], row["gold"]) for row in rows] == [
        ("cat", None, "cat"),
        ("dog", "tainted", "cat"),
        ("dog", None, None),
    ]
    assert rows[0]["time"] == datetime(2024, 2, 3, 9, 5)


def test_prodigy_reject_is_a_vote_only_in_binary_tasks(tmp_path):
    base = {"_input_hash": 1, "_annotator_id": "ana"}
    verdicts = ["accept", "reject", "ignore"]
    binary = [{**base, "label": "SPAM", "answer": verdict} for verdict in verdicts]
    assert [vote[2] for vote in votes(write(tmp_path, binary, "x.jsonl"))] == ["accept", "reject"]
    choice = [{**base, "accept": ["cat"], "answer": verdict} for verdict in verdicts]
    assert votes(write(tmp_path, choice, "x.jsonl")) == [("1", "ana", "cat")]


def test_doccano_names_the_annotator_after_the_file_and_splits_joined_labels(tmp_path):
    header = "id,text,label,Comments\n"
    path = write(tmp_path, header + "1,A,p#q,\n2,B,p,\n3,C,,\n", "ana.csv")
    assert votes(path) == [("1", "ana", ["p", "q"]), ("2", "ana", ["p"])]
    assert votes(write(tmp_path, header + "1,A,C#,\n2,B,C,\n", "all.csv"))[0] == ("1", None, "C#")


def test_sagemaker_keeps_failures_and_models_labels_out_of_the_votes(tmp_path):
    metadata = [
        {"class-name": "cat", "human-annotated": "yes"},
        {"class-name": "dog", "human-annotated": "no"},
        {"failure-reason": "expired"},
    ]
    lines = [{"source-ref": f"{n}.jpg", "job-metadata": one} for n, one in enumerate(metadata)]
    path = write(tmp_path, lines, "output.manifest")
    assert votes(path) == [("0.jpg", "job", "cat")]
    assert [row["machine"] for row in read(path, suggestions=True)[1]] == [False, True, False]


def test_sagemaker_workers_answers_are_json_within_json(tmp_path):
    answer = {"workerId": "w", "annotationData": {"content": '{"form": {"label": "cat"}}'}}
    record = {"datasetObjectId": "0", "dataObject": {"s3Uri": "a.jpg"}, "annotations": [answer]}
    assert votes(write(tmp_path, [record], "x.json")) == [("a.jpg", "w", "cat")]


@pytest.mark.parametrize("label", ["=1+1", "../x", "CON", "[red]", 'a "b",\tc 😀', "{x}"])
def test_odd_labels_come_through_the_platforms_unchanged(tmp_path, label):
    files = {
        "studio.json": [task(1, annotation(1, 5, label))],
        "zooniverse.csv": [ZOONIVERSE_HEADER, classification(1, "5", "1", T0=label)],
        "mturk.csv": [["HITId", "WorkerId", "Answer.q"], [1, 5, label]],
        "toloka.tsv": [["INPUT:x", "OUTPUT:q", "ASSIGNMENT:worker_id"], [1, label, 5]],
        "appen.csv": [["_unit_id", "_worker_id", "q"], [1, 5, label]],
        "5.jsonl": [{"_input_hash": 1, "accept": [label], "answer": "accept"}],
        "5.csv": [["id", "text", "label", "Comments"], [1, "A", label, ""]],
        "output.manifest": [{"source": "1", "5-metadata": {"class-name": label}}],
    }
    for name, content in files.items():
        assert votes(write(tmp_path, content, name)) == [("1", "5", label)], name


class Postcards(Platform):
    title, item, annotator = "Postcards", "card", "sender"

    @classmethod
    def recognises(cls, table):
        return has_columns(table, "card", "sender", "stamp")

    def submissions(self, record):
        yield Submission(record["card"], record["sender"], {"says": record["says"]}, {})


def test_an_outside_platform_is_recognised_named_and_remembered(tmp_path, monkeypatch):
    point = EntryPoint("postcards", f"{__name__}:Postcards", "labelstore.importers")
    installed = {point.group: {point.name: point}}
    monkeypatch.setattr(plugins, "_installed", lambda group: installed.get(group, {}))
    reading, rows = read(write(tmp_path, "card,sender,stamp,says\n1,ana,red,hello\n"))
    assert (reading.format, rows[0]["label"]) == ("postcards", "hello")
    assert list(importers.remember({}, reading.mapping)) == ["postcards"]
    unstamped = write(tmp_path, "card,sender,says\n1,ana,hello\n")
    assert votes(unstamped, format="postcards") == [("1", "ana", "hello")]
    with pytest.raises(InputError, match=r"counts, zooniverse, .*label-studio, postcards"):
        read(unstamped, format="letters")
