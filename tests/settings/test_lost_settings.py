"""labelstore.toml emptied, cut short or deleted."""

import tarfile
from pathlib import Path

import pytest

import labelstore
from labelstore import DamageError, InputError
from tests.support.stores import open_new, rows, simulated, votes

SPLITS = "SELECT item, split FROM item_quality ORDER BY item"
ACCIDENTS = {
    "deleted": lambda path: path.unlink(),
    "emptied": lambda path: path.write_text(""),
    "cut within a line": lambda path: path.write_text(path.read_text().partition("seed = 7")[0]),
    "cut after a line": lambda path: path.write_text(path.read_text().partition("split_seed")[0]),
    "overwritten by a job": lambda path: path.write_text("[jobs.nightly]\nretries = 1\n"),
}


def tuned(store):
    store.import_(simulated())
    store.configure(min_agreement={"train": 0.3, "val": 0.5})
    store.configure(split_seed=7, split_ratios=(70, 15, 15), folds=3)
    store.run()
    return store


@pytest.mark.parametrize("accident", ACCIDENTS)
def test_every_verb_stops_until_the_settings_are_back(store, accident, tmp_path):
    settings, splits = tuned(store).settings(), rows(store, SPLITS)
    ACCIDENTS[accident](store.folder / "labelstore.toml")
    for verb in (
        lambda s: s.run(),
        lambda s: s.sql("SELECT * FROM train"),
        lambda s: s.export(tmp_path / "out"),
        lambda s: s.import_(votes("a=xy"), task="other"),
    ):
        with pytest.raises(DamageError, match="verify --repair"):
            verb(labelstore.open(store.folder))

    again = labelstore.open(store.folder)
    assert again.verify().damage
    assert not again.verify(repair=True).damage
    again.run()
    assert (again.tasks(), again.settings(), rows(again, SPLITS)) == (["default"], settings, splits)


def test_without_the_copy_the_tables_give_the_settings_back(duck_store):
    settings = tuned(duck_store).settings()
    for name in ("labelstore.toml", ".labelstore/last-settings.toml"):
        (duck_store.folder / name).unlink()
    with pytest.raises(DamageError, match="split_seed = 7"):
        duck_store.run()
    duck_store.verify(repair=True)
    assert duck_store.settings() == settings


def test_a_released_store_that_lost_its_settings_gets_its_filter_back(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "released" / "format-0001.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    (tmp_path / "store/labelstore.toml").write_text("")
    store = labelstore.open(tmp_path / "store")
    with pytest.raises(DamageError, match="min_agreement"):
        store.sql("SELECT * FROM train")
    store.verify(repair=True)
    assert store.settings("birds")["min_agreement"] == {"train": 0.6}


def test_a_store_on_a_server_never_becomes_a_new_duckdb_store(postgres_server, tmp_path):
    store = open_new(tmp_path / "labels", postgres_server.new_database())
    store.import_(votes("a=xy"))
    for name in ("labelstore.toml", ".labelstore/last-settings.toml"):
        (store.folder / name).unlink()
        with pytest.raises(DamageError, match="verify --repair"):
            labelstore.open(store.folder).import_(votes("b=xy"))
    assert not list(store.folder.rglob("*.duckdb"))


@pytest.mark.parametrize(
    ("old", "new", "seed"),
    [
        ("split_seed = 17\n", "", 0),
        ("split_seed = 17\n", "split_seed = 1\n", 1),
        ("\nsplit_seed = 17\n", "", 0),
    ],
)
def test_editing_or_removing_the_last_line_is_no_loss(duck_store, old, new, seed):
    duck_store.import_(votes("a=xy"))
    path = duck_store.folder / "labelstore.toml"
    path.write_text(path.read_text() + "split_seed = 17\n")
    assert duck_store.settings()["split_seed"] == 17
    path.write_text(path.read_text().removesuffix(old) + new)
    assert duck_store.settings()["split_seed"] == seed


def test_a_file_with_nothing_to_lose_may_go(duck_store):
    tuned(duck_store)
    path = duck_store.folder / "labelstore.toml"
    path.write_text("[tasks.default]\n[tasks.mistyped]\nfolds = 4\n")
    duck_store.tasks()
    path.write_text("[tasks.default]\n")
    duck_store.tasks()
    path.unlink()
    for _ in range(2):
        assert duck_store.settings()["split_seed"] == 0


def test_a_repair_keeps_what_the_broken_file_held(duck_store):
    settings, path = tuned(duck_store).settings(), duck_store.folder / "labelstore.toml"
    path.write_text(broken := path.read_text() + "model_seed 5\n")
    with pytest.raises(InputError, match="Correct that line, or"):
        duck_store.tasks()
    (mended,) = duck_store.verify(repair=True).mended
    assert Path(mended.rpartition(" is in ")[2].rstrip(".")).read_text() == broken
    assert duck_store.settings() == settings
