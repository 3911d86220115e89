"""Damage to the database, and its repair. tests/faults has the trial of every file."""

import random
import shutil

import duckdb
import pytest

import labelstore
from labelstore import DamageError, InputError
from labelstore.db.duck import damage, engine
from tests.support.stores import command, open_new, rows, simulated, votes
from tests.support.used_store import records, spoil


@pytest.fixture
def decided(duck_store):
    """With a decision that is committed, and not published."""
    duck_store.import_(simulated(items=3000))
    duck_store.run("aggregate")
    duck_store.decide("item1", label="oak")
    return labelstore.open(duck_store.folder)


def live_file(store):
    return store.folder / ".labelstore/live.duckdb"


def change_four_bytes(database, table):
    with duckdb.connect(database, read_only=True) as client:
        [(block, offset)] = client.sql(
            f"SELECT block_id, block_offset FROM pragma_storage_info('{table}') "
            "WHERE block_id >= 0 LIMIT 1"
        ).fetchall()
    with database.open("r+b") as file:
        file.seek(3 * 4096 + block * 2**18 + 8 + offset)
        file.write(b"\xde\xad\xbe\xef")


def test_a_whole_file_passes_without_its_tables_being_read(decided, monkeypatch):
    """Were DuckDB's checksums to change, every write would read the whole store."""
    monkeypatch.setattr(damage, "attached", lambda _: pytest.fail("the tables were read"))
    assert damage.find(live_file(decided)) is None


def test_four_changed_bytes_reach_no_copy_and_cost_no_decision(decided, tmp_path):
    shutil.copytree(decided.folder, tmp_path / "whole")
    published = (decided.folder / "labels.duckdb").read_bytes()
    change_four_bytes(live_file(decided), "_annotations")

    for line in ("copy backup", "decide item2 --remove", "status --check", "verify"):
        done = command(decided, *line.split(), check=False, cwd=tmp_path)
        assert done.returncode == 1 and "_annotations cannot be read" in done.stdout + done.stderr
    with pytest.raises(DamageError):
        decided.sql("SELECT 1")
    assert (decided.folder / "labels.duckdb").read_bytes() == published
    assert not list(tmp_path.glob("*backup*"))

    assert "Nothing is lost." in command(decided, "verify", "--repair").stdout
    assert records(decided) == records(labelstore.open(tmp_path / "whole"))


def test_a_repair_from_the_published_copy_lists_what_came_after_it(decided):
    decided.decide("item2", remove=True)
    spoil(live_file(decided), "zeroed", random)
    first, second = decided.verify(repair=True).lost
    assert "item1" in first and "oak" in first and "item2" in second
    assert rows(decided, "SELECT count(*) FROM votes") == [(12_000,)]
    assert not rows(decided, "SELECT * FROM decisions")


def test_with_no_whole_copy_it_takes_a_backup_but_not_another_stores(decided, tmp_path):
    backup, expected = decided.copy(tmp_path / "backup").folder, records(decided)
    other = open_new(tmp_path / "other")
    other.import_(votes("a=xy"))
    decided.import_(votes("a=xy"), task="later")
    for file in (live_file(decided), decided.folder / "labels.duckdb"):
        spoil(file, "zeroed", random)

    with pytest.raises(DamageError, match="--backup FOLDER"):
        decided.verify(repair=True)
    with pytest.raises(InputError, match="not this store's"):
        decided.verify(repair=True, backup=other.folder)
    lost = decided.verify(repair=True, backup=backup).lost
    assert lost and all("later: " in change for change in lost)
    assert records(decided) == expected


def test_without_the_hidden_folder_it_admits_that_it_cannot_list_the_losses(decided):
    shutil.rmtree(decided.folder / ".labelstore")
    (lost,) = decided.verify(repair=True).lost
    assert lost.startswith("Any other change after ")
    assert decided.run("aggregate")[0].reused


@pytest.mark.parametrize("restored", ["live.duckdb", "live.duckdb events.log published"])
@pytest.mark.parametrize("log", [False, True], ids=["at rest", "with a log"])
def test_an_old_database_never_replaces_a_newer_copy(decided, tmp_path, restored, log):
    hidden = decided.folder / ".labelstore"
    records(decided)
    shutil.copytree(hidden, tmp_path / "old")
    decided.import_(votes("a=xy"), task="later")
    expected = records(decided)
    if log:
        with decided._workspace.db.kept_open(idle_seconds=20):
            decided.decide("a", label="x", task="later")
            logged = (hidden / "live.duckdb.wal").read_bytes()
        (hidden / "live.duckdb.wal").write_bytes(logged)
    for name in restored.split():
        shutil.copyfile(tmp_path / "old" / name, hidden / name)

    with pytest.raises(DamageError):
        labelstore.open(decided.folder).decide("item2", remove=True, task="default")
    assert decided.verify().damage
    assert decided.verify(repair=True).lost or not log
    assert records(decided) == expected


def test_a_torn_list_of_changes_is_never_taken_for_a_whole_one(decided):
    events = decided.folder / ".labelstore/events.log"
    events.write_bytes(events.read_bytes()[:-9])
    assert "events.log" in "".join(decided.verify().damage)
    live_file(decided).unlink()
    assert decided.verify(repair=True).lost[-1].startswith("Any other change after ")


def test_an_old_published_copy_and_an_undone_erasure_are_told(decided, tmp_path):
    backup = decided.copy(tmp_path / "backup").folder
    decided.forget("person1")
    (decided.folder / "labels.duckdb").unlink()
    shutil.copyfile(backup / "labels.duckdb", decided.folder / "labels.duckdb")
    assert "an older one" in "".join(decided.verify().damage)
    live_file(decided).unlink()
    assert decided.verify(repair=True).lost[-1].endswith("Erase it again.")


def test_verify_finds_a_damaged_published_copy_and_sql_makes_it_again(decided):
    expected, published = records(decided), decided.folder / "labels.duckdb"
    spoil(published, "truncated", random.Random(0))
    assert decided.verify().damage[0].startswith(f"{published} is damaged")
    assert records(decided) == expected
    assert not decided.verify().damage


def test_a_whole_store_is_left_alone(store):
    store.import_(votes("a=xy"))
    assert vars(store.verify(repair=True)) == {"damage": [], "mended": [], "lost": []}


@pytest.mark.parametrize(("available", "limit"), [("1GiB", 2**29), ("100GiB", 4 * 10**9)])
def test_duckdb_gets_half_of_what_a_container_allows(monkeypatch, available, limit):
    """DuckDB reads the container's limit itself, so its default is what stands in here."""
    connect = duckdb.connect
    monkeypatch.setattr(
        duckdb, "connect", lambda *_, **__: connect(config={"max_memory": available})
    )
    assert engine.config.__wrapped__()["memory_limit"] == f"{limit}B"
