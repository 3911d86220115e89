import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import labelstore
from labelstore import InputError, UnavailableError
from labelstore.db import copying, schema
from tests.support.scheduling import learnable
from tests.support.stores import command, labels, rows, votes


def everything(store):
    """Every row of every table, and every file that is not the database's."""
    tables = {
        name: sorted(rows(store, f"SELECT * FROM {name}"), key=repr)
        for name in schema.whole().tables
    }
    hidden = store.folder / ".labelstore"
    files = [*hidden.glob("content/*"), *hidden.glob("models/*/*/*")]
    return tables, {file.relative_to(hidden): file.read_bytes() for file in files}


def test_a_store_goes_to_postgresql_and_back_whole(
    duck_store, postgres_server, tmp_path, monkeypatch
):
    monkeypatch.setattr(copying, "_ROWS_AT_ONCE", 100)
    monkeypatch.setattr(copying, "_PAGES_AT_ONCE", 1)
    awkward = votes("a=xx b=yy").assign(label=['say "hi",\nthen\\N', "NULL", "é", "\\."])
    duck_store.import_(awkward, task="texts", kind="text")
    learnable(duck_store, "classes", min_votes=2)
    duck_store.decide("i1", remove=True, note="", task="classes")
    duck_store.run()
    original = everything(duck_store)
    assert original[0]["_predictions"] and len(original[1]) > 2

    url = postgres_server.new_database()
    duck_store.copy(tmp_path / "served", database=url.replace("@", ":hunter2@"))
    served = labelstore.open(tmp_path / "served")
    files = [file for file in served.folder.rglob("*") if file.is_file()]
    assert not any(file.suffix == ".duckdb" or b"hunter2" in file.read_bytes() for file in files)
    assert everything(served) == original
    with pytest.raises(InputError, match="holds a store already"):
        duck_store.copy(tmp_path / "again", database=url)

    served.copy(tmp_path / "back")
    back = labelstore.open(tmp_path / "back")
    assert (back.folder / "labels.duckdb").exists()
    assert everything(back) == original
    assert back.settings("classes") == duck_store.settings("classes")
    assert back.stale() == served.stale() == {}
    back.import_(votes("i0=--yyy"), task="classes")
    assert served.stale() == {} and "classes" in back.stale()


def test_a_backup_of_a_store_in_use_holds_whole_imports_only(store, tmp_path):
    store.import_(votes("n0=xxx"))

    def keep_importing():
        for n in range(1, 6):
            labelstore.open(store.folder).import_(votes(f"n{n}=xxx"))

    with ThreadPoolExecutor(1) as pool:
        importing = pool.submit(keep_importing)
        copies = [store.copy(tmp_path / "backups" / str(n)).folder for n in range(3)]
        importing.result()
    for backup in map(labelstore.open, copies):
        ((n_batches,),) = rows(backup, "SELECT count(*) FROM batches")
        counts = rows(backup, "SELECT item, count(*) FROM votes GROUP BY item ORDER BY item")
        assert counts == [(f"n{n}", 3) for n in range(n_batches)]


def test_a_backup_has_the_decision_that_was_not_published_yet(duck_store, tmp_path):
    duck_store.import_(votes("a=xxy"))
    duck_store.decide("a", label="y")
    (tmp_path / "empty").mkdir()
    assert "Copied 1 task" in command(duck_store, "copy", tmp_path / "empty").stdout
    shutil.rmtree(duck_store.folder)
    assert labels(labelstore.open(tmp_path / "empty")) == {"a": "y"}


def test_copy_replaces_nothing_and_a_failed_one_leaves_nothing(duck_store, tmp_path, monkeypatch):
    duck_store.import_(votes("a=xx"))
    for taken in (tmp_path, duck_store.folder, duck_store.folder / ".labelstore" / "content"):
        with pytest.raises(InputError, match=r"not empty|part of the store"):
            duck_store.copy(taken)

    def no_room(source, target):
        target.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(shutil, "copyfile", no_room)
    with pytest.raises(UnavailableError, match="No space"):
        duck_store.copy(tmp_path / "backup")
    assert list(tmp_path.iterdir()) == [duck_store.folder]
