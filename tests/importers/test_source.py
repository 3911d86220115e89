"""A column `source` tells machines' votes from people's."""

import pandas as pd
import pytest

from labelstore import InputError
from tests.support.reading import write
from tests.support.stores import labels, open_new, rows, view

JUDGED = """item,annotator,label,Source
a,ana,cat,human
a,gpt,dog,Machine
a,llama,dog, MACHINE
b,ana,dog,
b,gpt,dog,machine.
"""


def sources(store):
    return rows(store, "SELECT DISTINCT annotator, source FROM votes ORDER BY 1, 2")


def test_machines_named_in_the_column_do_not_outvote_a_person(duck_store, tmp_path):
    duck_store.import_(write(tmp_path, JUDGED))
    duck_store.run("aggregate")
    assert sources(duck_store) == [("ana", "human"), ("gpt", "machine"), ("llama", "machine")]
    assert labels(duck_store) == {"a": "cat", "b": "dog"}
    assert duck_store.import_(write(tmp_path, JUDGED))[0].n_added == 0


def test_the_votes_view_imports_as_it_was(duck_store, tmp_path):
    duck_store.import_(write(tmp_path, JUDGED))
    duck_store.write_sql("SELECT * FROM votes", tmp_path / "view.parquet")
    other = open_new(tmp_path / "other")
    other.import_(tmp_path / "view.parquet")
    assert view(other, "votes").equals(view(duck_store, "votes"))


def test_transcriptions_with_a_source_need_no_flag(duck_store, tmp_path):
    duck_store.import_(write(tmp_path, "item,text,source\nl1,the mill,machine\nl2,a road,human\n"))
    found = rows(duck_store, "SELECT label, source FROM votes ORDER BY item")
    assert found == [("the mill", "machine"), ("a road", "human")]


@pytest.mark.parametrize(("source", "line"), [("human", 3), ("machine", 2)])
def test_an_option_that_contradicts_the_column_stops(duck_store, tmp_path, source, line):
    with pytest.raises(InputError, match=f"line {line}: the column 'Source' contradicts --source"):
        duck_store.import_(write(tmp_path, JUDGED), source=source)


def test_the_option_speaks_for_blank_cells(duck_store, tmp_path):
    file = write(tmp_path, "item,annotator,label,source\na,gpt,cat,machine\na,ocr,cat,\n")
    duck_store.import_(file, source="machine")
    assert sources(duck_store) == [("gpt", "machine"), ("ocr", "machine")]


@pytest.mark.parametrize(
    "column",
    [
        ["reddit", "news", "news", "web"],
        ["machine", "machine", "factory", "factory"],
        [1, 2, 3, 4],
        [["machine"]] * 4,
        [{"kind": "machine"}] * 4,
        [None] * 4,
        ["human", "human", "machine", "machine"],  # who wrote the item
    ],
)
def test_any_other_column_of_that_name_is_left_alone(duck_store, column):
    given = {"item": [*"aabb"], "annotator": ["ana", "ben"] * 2, "label": "cat", "source": column}
    duck_store.import_(pd.DataFrame(given))
    assert sources(duck_store) == [("ana", "human"), ("ben", "human")]


def test_the_whole_column_decides(duck_store, tmp_path):
    people = "".join(f"{item},ana,cat,\n" for item in range(6000))
    duck_store.import_(write(tmp_path, f"item,annotator,label,source\n{people}0,gpt,dog,machine\n"))
    assert sources(duck_store) == [("ana", "human"), ("gpt", "machine")]


def test_a_machine_that_was_imported_as_a_person_is_not_counted_twice(store, tmp_path):
    [first] = store.import_(write(tmp_path, JUDGED.replace("Source", "unread")))
    with pytest.raises(InputError, match=r"line 3: this is a machine's vote.*--undo"):
        store.import_(write(tmp_path, JUDGED))
    store.undo_import(first.batch)
    store.import_(write(tmp_path, JUDGED))
    assert sources(store) == [("ana", "human"), ("gpt", "machine"), ("llama", "machine")]
