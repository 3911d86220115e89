import errno
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import labelstore
from labelstore import files
from labelstore.engine import content
from labelstore.errors import InputError, StoreError, UnavailableError
from labelstore.models import images
from tests.support import pictures
from tests.support.invoking import invoke
from tests.support.pictures import noise
from tests.support.stores import rows, votes


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    store = labelstore.open(tmp_path_factory.mktemp("original"))
    store.import_(votes("a=xx b=yy c=xz"))
    return store.folder


@pytest.fixture
def abc(original, tmp_path):
    return labelstore.open(shutil.copytree(original, tmp_path / "labels"))


def reader(store):
    return content.TaskContent(store._workspace, store._workspace.task())


def by_item(store, ids, values):
    names = dict(rows(store, "SELECT item_id, name FROM _items"))
    return {names[i]: value for i, value in zip(ids, values, strict=True)}


def features(store):
    ids, matrix = reader(store).embeddings()
    return by_item(store, ids, matrix.tolist())


def fingerprint(store):
    task = store._workspace.task()
    with store._workspace.db.read() as session:
        return content.fingerprint(session, task)


def pack_files(store):
    return sorted(store.folder.glob(".labelstore/content/*"))


def written(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def frame(items, **columns):
    return pd.DataFrame({"item": list(items), **columns})


def test_every_form_comes_back_exactly_and_only_news_is_a_change(store):
    store.import_(votes("a=xx b=yy c=xy"))
    text = 'it\'s \\ "é",\n:name 100%'
    table = frame("bad", image=[noise(0), noise(1), None], text=[text, None, "new"], f=[1.5, 2, 3])
    first = store.attach(table, features="f")
    assert (first.changed, first.n_new_items) == ({"texts": 2, "features": 3, "images": 2}, 1)
    assert store.content("b") == content.ItemContent(text, noise(0), None)
    assert store.content("c") == content.ItemContent(None, None, None)
    assert features(store) == {"b": [1.5], "a": [2], "d": [3]}

    before, files = fingerprint(store), pack_files(store)
    assert not any(store.attach(table[::-1], features="f").changed.values())
    assert (fingerprint(store), pack_files(store)) == (before, files)

    assert store.attach(frame("a", image=[noise(2)])).changed == {"images": 1}
    assert fingerprint(store) != before
    assert (store.content("a").image, store.content("b").image) == (noise(2), noise(0))
    assert rows(store, "SELECT item FROM item_content WHERE image_hash IS NULL ORDER BY 1") == [
        ("c",),
        ("d",),
    ]
    assert store.detach("images") == 2
    assert store.content("a").image is None


def test_texts_that_come_with_votes_fill_gaps_and_replace_nothing(store):
    store.import_(votes("a=x b=x"))
    store.attach(frame("a", text=["mine"]))
    store.import_(frame("abb", annotator=list("778"), label="x", text=["theirs", "new", "new"]))
    assert (store.content("a").text, store.content("b").text) == ("mine", "new")


def test_equal_content_is_stored_once_across_items_and_tasks(abc):
    abc.attach(frame("ab", image=[noise(0)] * 2))
    abc.import_(votes("q=x"), task="other")
    abc.attach(frame("q", image=[noise(0)]), task="other")
    assert [file.read_bytes()[:-4] for file in pack_files(abc)] == [noise(0)]  # and a checksum


def test_a_link_is_never_opened_but_names_the_file_to_expect(abc, tmp_path):
    abc.attach(frame("a", image_url=["https://example.org/7.png"]))
    assert abc.content("a") == content.ItemContent(None, None, "https://example.org/7.png")
    abc.attach(written(tmp_path / "in/7.png", noise(0)).parent)
    assert abc.content("a").image == noise(0)


def test_two_files_for_one_item_are_refused(abc, tmp_path):
    written(tmp_path / "in/1/a.png", noise(0))
    written(tmp_path / "in/2/a.png", noise(1))
    with pytest.raises(InputError, match=r"2/a.png: item 'a' differs in its image from .*1/a.png"):
        abc.attach(tmp_path / "in")
    assert not pack_files(abc)


def test_bad_images_are_named_and_the_rest_attached(abc, tmp_path):
    written(tmp_path / "in/pics/1.png", noise(0))
    written(tmp_path / "in/pics/2.png", noise(1)[:100])
    table = written(tmp_path / "in/t.csv", "item,file\na,pics\\1.png\nb,pics/2.png\nc,pics/3.png\n")
    done = invoke(abc, "attach", table)
    assert "Attached images to 1 item." in done.stdout
    assert "line 3: item 'b': a damaged image" in done.stderr
    assert "line 4: item 'c': there is no file" in done.stderr
    assert "Annotated items without images: 2" in done.stderr


def test_later_features_are_matched_by_name_and_never_mix_with_others(abc):
    abc.attach(frame("ab", p=[1, 3], q=[2, 4]))
    abc.attach(frame("c", q=[6], p=[None]).astype({"p": float}))
    assert features(abc) == {"a": [1, 2], "b": [3, 4], "c": [2, 6]}  # the median fills the gap
    with pytest.raises(InputError, match="detach features"):
        abc.attach(frame("ab", p=[1, 3], r=[0, 0]))
    abc.attach(frame("abc", vector=[[1, 2, 3], [4, 5, 6], [7, 8, 9]]))
    assert features(abc) == {"a": [1, 2, 3], "b": [4, 5, 6], "c": [7, 8, 9]}


@pytest.mark.parametrize("answer", ["label_id", "Class Number", "y_true", "target_encoded"])
def test_a_column_that_numbers_the_answer_is_no_feature_unless_named(abc, answer):
    given = frame("abc", passenger_class=[3, 1, 2], **{answer: [0, 1, 0]})
    abc.attach(given)
    assert features(abc) == {"a": [3], "b": [1], "c": [2]}
    abc.attach(given, features="*")
    assert features(abc) == {"a": [3, 0], "b": [1, 1], "c": [2, 0]}


def test_a_bad_row_leaves_the_store_as_it_was(abc):
    before = rows(abc, "SELECT * FROM events")
    with pytest.raises(InputError, match="row 3"):
        abc.attach(frame("xyz", f=["1", "2", "oops"]))
    assert (rows(abc, "SELECT * FROM events"), pack_files(abc)) == (before, [])


def test_groups_and_splits_reach_the_split_scheme(abc):
    abc.attach(frame("abc", Group=["007", "007", None], split=["dev", None, "TEST"]))
    abc.run("aggregate")
    assert rows(abc, "SELECT item, split, group_name FROM splits ORDER BY item") == [
        ("a", "val", "007"),
        ("b", "val", "007"),
        ("c", "test", None),
    ]


def test_predictions_are_matched_by_name_and_follow_class_edits(abc):
    table = frame("ab", p_z=[0.2, 0], label=["x", "y"], Y=[0.1, 1], x=[0.7, 0])
    abc.attach(table, predictions="mine", out_of_sample=True)
    ids, classes, matrix = reader(abc).outside()["mine"]
    assert classes == ["x", "y", "z"]
    assert_allclose(by_item(abc, ids, matrix)["a"], [0.7, 0.1, 0.2], rtol=1e-6)
    abc.merge_classes("z", into="x")
    abc.rename_class("y", "why")
    ids, classes, matrix = reader(abc).outside()["mine"]
    assert classes == ["x", "why"]
    assert_allclose(by_item(abc, ids, matrix)["a"], [0.9, 0.1], rtol=1e-6)


def test_a_full_disk_leaves_the_store_as_it_was(abc, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(files, "flush", full)
    with pytest.raises(UnavailableError, match="No space left"):
        abc.attach(frame("z", image=[noise(0)]))
    assert not pack_files(abc)
    assert rows(abc, "SELECT count(*), count(image_hash) FROM item_content") == [(3, 0)]


def test_a_lost_pack_is_named_and_attaching_again_mends_it(abc):
    table = frame("ab", image=[noise(0), noise(1)])
    abc.attach(table)
    written(pack_files(abc)[0], noise(0))
    with pytest.raises(StoreError, match="attach that content again"):
        abc.content("b")
    abc.attach(table)
    assert abc.content("b").image == noise(1)


def test_models_get_each_items_own_image_from_several_packs(abc, tmp_path):
    files = {item: noise(seed) for seed, item in enumerate("cab")}
    for item, file in files.items():
        abc.attach(frame(item, image=[file]))
    abc.configure(image_encoder=pictures.image_encoder(tmp_path / "encoder"))
    ids, data = reader(abc).image_bytes()
    assert by_item(abc, ids, data.to_pylist()) == files
    assert_array_equal(by_item(abc, *reader(abc).pixels(8))["c"], images.square(files["c"], 8))
    before = features(abc)
    abc.attach(frame("a", image=[files["b"]]))
    assert features(abc) == before | {"a": before["b"]} != before


def test_a_few_stray_features_do_not_displace_the_texts(abc):
    abc.attach(frame("abc", text=["p", "q", "r"]))
    abc.attach(frame("a", f=[1]))
    assert reader(abc).form == "texts"
    abc.attach(frame("b", f=[1]))
    assert reader(abc).form == "features"
    abc.configure(content="texts")
    assert reader(abc).form == "texts"


def test_exports_get_null_where_an_item_lacks_something(abc):
    abc.attach(frame("ac", image=[noise(0), None], f=[None, 2.0], g=[None, 3.0]), features="f,g")
    ids = dict(rows(abc, "SELECT name, item_id FROM _items"))
    wanted = np.array([ids[item] for item in "cbaa"])
    assert pa.table(reader(abc).columns(wanted)).to_pydict() == {
        "image": [None, None, noise(0), noise(0)],
        "features": [[2, 3], None, None, None],
    }
    assert reader(abc).image_sizes(wanted).tolist() == [0, 0, len(noise(0)), len(noise(0))]
