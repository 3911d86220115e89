"""What attach makes of folders and tables, before anything is stored."""

import io
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from labelstore import plugins
from labelstore.class_list import ClassList
from labelstore.db.packs import Packs, PackWriter, hash_of
from labelstore.errors import InputError
from labelstore.importers.tables import read_table
from labelstore.steps.attach import AttachOptions
from labelstore.steps.attach.folder import Folder
from labelstore.steps.attach.gathering import gather
from labelstore.steps.attach.packing import Packer
from labelstore.steps.attach.predictions import PredictionTable
from labelstore.steps.attach.table import ContentTable
from tests.support.pictures import noise


def table_of(skip_bad=False, features=None, **columns):
    table = read_table(pd.DataFrame({"item": list("abc")} | columns), skip_bad=skip_bad)
    return ContentTable(table, AttachOptions(features=features), Path(), [])


def predictions_of(columns, kind="class", **options):
    table = read_table(pd.DataFrame({"item": ["a"]} | columns))
    options = AttachOptions(**{"predictions": "m", "out_of_sample": True} | options)
    return PredictionTable(
        table, options, plugins.KINDS.load(kind), ClassList().declare(["x", "y"])
    )


def gathered(source):
    """By form and item: the text, or the blob's hash."""
    writer = PackWriter(io.BytesIO(), "pack")
    found = gather(source, Packer(writer, Packs(Path()), writer.blobs()))
    return {
        form: dict(zip(rows["item"].to_pylist(), rows["value"].to_pylist(), strict=True))
        for form, rows in found.items()
    }


def numbers(source):
    return np.concatenate([batch.values for batch in source.batches() if batch.form != "group"])


def image_at(path, seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(noise(seed))
    return path


@pytest.mark.parametrize(
    "item", ["é1", "é1.png", "sub/é1", "sub/é1.png", "https://example.org/x/%C3%A91.png?v=2"]
)
def test_files_find_their_items_however_those_are_named(tmp_path, item):
    image_at(tmp_path / "sub" / unicodedata.normalize("NFD", "é1.png"))
    image_at(tmp_path / ".hidden/é1.png", 1)
    assert gathered(Folder(tmp_path, {item: item})) == {"image": {item: hash_of(noise(0))}}


def test_new_items_are_named_so_that_no_two_files_collide(tmp_path):
    image_at(tmp_path / "p1/1.png")
    image_at(tmp_path / "p2/1.png", 1)
    assert list(gathered(Folder(tmp_path, {}))["image"]) == ["p1/1", "p2/1"]


def test_linked_folders_are_read_once(tmp_path):
    folder = image_at(tmp_path / "in/a.png").parent
    (folder / "more").symlink_to(image_at(tmp_path / "elsewhere/b.png").parent)
    (folder / "loop").symlink_to(folder)
    assert list(gathered(Folder(folder, {}))["image"]) == ["a", "b"]


def test_hugging_face_pairs_of_bytes_and_path_are_read(tmp_path):
    path = str(image_at(tmp_path / "1.png", 1))
    pairs = [{"bytes": noise(0), "path": "x"}, {"bytes": None, "path": path}, None]
    assert gathered(table_of(image=pairs)) == {
        "image": {"a": hash_of(noise(0)), "b": hash_of(noise(1))}
    }


def test_columns_that_could_give_the_answer_away_are_no_features(tmp_path):
    (tmp_path / "t.csv").write_text(",item,Label,y,f,colour,group\n0,a,1,1,0.5,red,7\n")
    source = ContentTable(read_table(tmp_path / "t.csv"), AttachOptions(), tmp_path, [])
    assert_array_equal(numbers(source), [[0.5]])
    assert "'Label', 'y', 'colour'" in source.notes[-1]


def test_texts_can_be_their_own_ids():
    table = read_table(pd.DataFrame({"text": ["a b"], "label": ["x"]}))
    with pytest.raises(InputError, match="both --item and --text"):
        ContentTable(table, AttachOptions(item="text"), Path(), [])
    source = ContentTable(table, AttachOptions(item="text", text="text"), Path(), [])
    assert gathered(source) == {"text": {"a b": "a b"}}


def test_numbers_beside_a_text_are_not_taken_for_features():
    assert list(gathered(table_of(text=list("pqr"), width=[3, 4, 5]))) == ["text"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "1,250", "-2e1"], [1.5, 1.25, -20]),
        (["1", "NA", "+3"], [1, np.nan, 3]),
        (["\N{MINUS SIGN}1", " .5 ", ""], [-1, 0.5, np.nan]),
        ([True, False, True], [1, 0, 1]),
    ],
)
def test_numbers_are_read_as_people_type_them(cells, expected):
    assert_array_equal(numbers(table_of(f=cells, g=[0, 0, 0]))[:, 0], expected)


@pytest.mark.parametrize(
    ("column", "fault"),
    [
        ({"f": ["1", "1,234", "3"]}, "'1,234' in place of a number"),
        ({"f": ["1", "oops", "3"]}, "'oops' in place of a number"),
        ({"f": [1, 1e300, 3]}, "in place of a number"),
        ({"f": [[1, 2], [1], [3, 4]]}, "in place of 2 numbers"),
        ({"text": ["ok", "x" * 1_000_001, "ok"]}, "over 1,000,000 characters"),
        ({"split": ["Train", "later", "validation"]}, "'later' is no split"),
        ({"item": ["a", " ", "c"], "f": [1, 2, 3]}, "is blank"),
        ({"item": ["a", "b\0", "c"], "f": [1, 2, 3]}, "NUL"),
        ({"item": ["a", "a", "c"], "f": [1, 2, 3]}, "differs in its features"),
    ],
)
def test_a_bad_row_stops_everything_unless_it_is_to_be_skipped(column, fault):
    with pytest.raises(InputError, match=f"row 2: .*{fault}"):
        gathered(table_of(**column))
    source = table_of(skip_bad=True, **column)
    assert [list(items) for items in gathered(source).values()] == [["a", "c"]]
    assert len(source.set_aside) == 1


def test_a_row_that_is_set_aside_attaches_nothing():
    columns = {"split": ["test", "tset", "val"], "f": ["1", "2", "x"], "image": [noise(0)] * 3}
    found = gathered(table_of(skip_bad=True, features="f", **columns))
    assert [list(items) for items in found.values()] == [["a"]] * 3


@pytest.mark.parametrize(
    ("columns", "options", "fault"),
    [
        ({"x": [1]}, {"out_of_sample": False}, "--out-of-sample"),
        ({"x": [1]}, {"predictions": "ensemble"}, "cannot be called"),
        ({"x": [1]}, {"kind": "text"}, "--source machine"),
        ({"0": [0.5], "1": [0.5]}, {}, "named after a class"),
        ({"x": [0.5], "why": [0.5]}, {}, "add up to 0.5, not 1. No class is named 'why'"),
        ({"x": [2.0], "y": [-1.0]}, {}, "logits"),
        ({"x": [1.0], "y": [np.nan]}, {}, "has no probability"),
        ({"x": [0.5], "p_x": [0.5]}, {}, "one class"),
    ],
)
def test_predictions_that_could_mislead_are_refused(columns, options, fault):
    with pytest.raises(InputError, match=fault):
        gathered(predictions_of(columns, **options))


def test_the_probabilities_of_ticks_need_not_add_up():
    assert_array_equal(numbers(predictions_of({"y": [1], "x": [0.5]}, "multilabel")), [[0.5, 1]])
