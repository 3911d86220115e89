"""Classes, kinds, bad input and what `import` and `gold` say."""

import pandas as pd
import pytest

from labelstore.errors import InputError
from tests.support.invoking import invoke
from tests.support.reading import write
from tests.support.stores import labels, rows, votes

HEADER = "item,annotator,label\n"


def test_ids_and_labels_are_trimmed_text_in_nfc_and_kept_as_typed(duck_store, tmp_path):
    content = "007,ana, NA\n7,ana,no\n1.10 ,ana,e\u0301\n1.10,ben,é\n1.1,ana, \n"
    duck_store.import_(write(tmp_path, HEADER + content))
    duck_store.run("aggregate")
    assert labels(duck_store) == {"007": "NA", "7": "no", "1.10": "é", "1.1": None}
    assert rows(duck_store, "SELECT label FROM annotations WHERE item = '007'") == [(" NA",)]


def test_labels_that_differ_in_case_are_never_guessed_at(duck_store):
    for task, options, expected in [
        ("folded", {"case": "fold"}, ["x"]),
        ("kept", {"case": "keep"}, ["X", "x"]),
        ("declared", {"classes": "X"}, ["X"]),
    ]:
        with pytest.raises(InputError, match=r"--case fold .*--case keep"):
            duck_store.import_(votes("a=xxX"), task=task)
        assert duck_store.import_(votes("a=xxX"), task=task, **options)[0].classes == expected
        assert not duck_store.import_(votes("b=Xx"), task=task)[0].new_classes


def test_annotators_that_differ_in_case_are_pointed_out(duck_store, tmp_path):
    (imported,) = duck_store.import_(write(tmp_path, HEADER + "a,Ana,x\na,ben,x\nb,ana,x\n"))
    assert "'Ana' and 'ana'" in imported.notes[0]


def test_a_class_keeps_its_number_and_a_new_one_is_reported(duck_store):
    duck_store.import_(votes("a=yz"))
    assert duck_store.import_(votes("b=xy"))[0].new_classes == ["x"]
    numbers = dict(rows(duck_store, "SELECT class, number FROM class_quality"))
    assert numbers == {"y": 0, "z": 1, "x": 2}


def test_a_bad_file_leaves_the_store_as_it_was_with_the_good_file_beside_it(duck_store, tmp_path):
    duck_store.import_(votes("a=xy"), classes=["x", "y"])
    before = (duck_store.folder / "labels.duckdb").read_bytes()
    for content, cause in [
        ("item,annotator\nb,ana\n", "no label column"),
        (HEADER + "b,ana,x\nb,ben\n", "line 3: the row has 2 cells"),
        ("", "the file is empty"),
        (HEADER + "b,ana,x\nb,ben,w\n", "line 3: 'w' is not a class"),
    ]:
        with pytest.raises(InputError, match=cause):
            duck_store.import_(votes("c=xy"), write(tmp_path, content))
    assert rows(duck_store, "SELECT count(*) FROM annotations") == [(2,)]
    assert (duck_store.folder / "labels.duckdb").read_bytes() == before


def test_skip_bad_lists_faults_of_the_file_and_of_the_classes(duck_store, tmp_path):
    path = write(tmp_path, "item,text,label\na,A,x\nb\nc,C,w\n")
    (imported,) = duck_store.import_(path, classes="x,y", skip_bad=True)
    assert [fault.split(": ")[0][-6:] for fault in imported.set_aside] == ["line 3", "line 4"]
    assert list(labels(duck_store)) == ["a"]


def test_a_row_per_tick_is_not_taken_for_changes_of_mind(duck_store):
    ticks = pd.DataFrame([(n, "ana", label) for n in range(20) for label in "pq"])
    ticks.columns = ["item", "annotator", "label"]
    with pytest.raises(InputError, match="--kind multilabel"):
        duck_store.import_(ticks)
    assert duck_store.import_(ticks, kind="multilabel")[0].n_added == 20
    assert duck_store.import_(ticks[:-2], task="few")[0].excluded == {"replaced": 19}


def test_any_file_that_shows_the_kind_speaks_for_all(duck_store, tmp_path):
    plain = write(tmp_path, HEADER + "a,ana,p\n")
    sets = write(tmp_path, [{"item": "a", "annotator": "ben", "label": ["p", "q"]}], "x.jsonl")
    assert [one.kind for one in duck_store.import_(plain, sets)] == ["multilabel"] * 2


def test_a_task_changes_its_kind_only_to_one_that_keeps_its_values(duck_store):
    duck_store.import_(votes("a=12"))
    for kind in ("multilabel", "text"):
        with pytest.raises(InputError, match=f"cannot take --kind {kind}"):
            duck_store.import_(votes("b=12"), kind=kind)
    assert duck_store.import_(votes("b=12"), kind="ordinal")[0].kind == "ordinal"
    with pytest.raises(InputError, match="Leave out --classes"):
        duck_store.import_(votes("a=12"), task="typed", kind="text", classes="1,2")


def test_only_a_guessed_class_task_is_warned_of_free_text(duck_store):
    typed = pd.DataFrame({"item": range(13), "annotator": "ana", "label": list("abcdefghijklm")})
    assert "--kind text" in duck_store.import_(typed)[0].notes[0]
    assert not duck_store.import_(typed, task="named", kind="class")[0].notes
    sets = typed.assign(label=[[label] for label in typed["label"]])
    assert not duck_store.import_(sets, task="sets")[0].notes


def test_contradictory_gold_stops_a_gold_file_but_not_the_votes(duck_store, tmp_path):
    path = write(tmp_path, "item,annotator,label,gold\na,ana,x,x\na,ben,y,y\n")
    (imported,) = duck_store.import_(path)
    assert (imported.n_added, imported.n_gold) == (2, 0)
    assert "two gold answers" in imported.notes[0]
    with pytest.raises(InputError, match=r"line 3: .*two gold answers"):
        duck_store.gold(path)


def test_gold_for_unknown_items_is_pointed_out(duck_store):
    duck_store.import_(votes("a=xy"))
    imported = duck_store.gold(pd.DataFrame({"item": ["a", "a.jpg"], "label": "x"}))
    assert "have no votes: 1." in imported.notes[0]


def test_a_dry_run_shows_users_text_as_text_and_stores_nothing(duck_store, tmp_path):
    path = write(tmp_path, "pic,who,says\na,ana,[red]\nb,ana,\x1b[2J=1+1\n")
    flags = ["--item", "pic", "--annotator", "who", "--label", "says"]
    shown = invoke(duck_store, "import", path, *flags, "--dry-run").stdout
    assert "(csv: item = pic, annotator = who, label = says)" in shown
    assert "Would add 2 annotations (2 items, 1 annotator)" in shown
    assert "[red]" in shown
    assert "\\x1b[2J=1+1" in shown
    assert not duck_store.folder.exists()
    duck_store.import_(path, item="pic", annotator="who", label="says")
    assert "already imported, as batch 1" in invoke(duck_store, "import", path).stdout
