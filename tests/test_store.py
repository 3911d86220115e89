"""The store as a folder: its published copy, users' SQL, its settings file and its format."""

import shutil
import subprocess
import sys
import threading
from dataclasses import replace

import duckdb
import pytest
from alembic import command as alembic
from alembic.script import ScriptDirectory

import labelstore
from labelstore import InputError, StoreError
from labelstore.bundled import bundled
from labelstore.db import migrate
from labelstore.steps import aggregate
from tests.support.stores import command, labels, rows, votes

HOLD = """import duckdb, sys
held = duckdb.connect(sys.argv[1], read_only=True)
print(held.execute("SELECT count(*) FROM votes").fetchone()[0], flush=True)
sys.stdin.read()"""


def test_a_client_of_the_published_copy_blocks_nothing(duck_store):
    duck_store.import_(votes("a=xx"))
    published = duck_store.folder / "labels.duckdb"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen([sys.executable, "-c", HOLD, published], **pipes) as client,
        duckdb.connect(published, read_only=True),
    ):
        assert client.stdout.readline() == "2\n"
        duck_store.import_(votes("b=yy"))
        duck_store.run("aggregate")
        assert labels(duck_store) == {"a": "x", "b": "y"}
    with duckdb.connect(published, read_only=True) as fresh:
        assert fresh.execute("SELECT count(label) FROM item_quality").fetchone() == (2,)


def test_a_run_may_be_watched_through_sql_and_is_published_even_if_it_is_stopped(duck_store):
    def watch(run):
        assert rows(duck_store, "SELECT step FROM runs ORDER BY run DESC LIMIT 1") == [(run.step,)]

    def stop(_run):
        raise KeyboardInterrupt

    duck_store.import_(votes("a=xx"))
    assert len(duck_store.run(on_run=watch)) == 3
    duck_store.import_(votes("b=yy"))
    with pytest.raises(KeyboardInterrupt):
        duck_store.run(on_run=stop)
    with duckdb.connect(duck_store.folder / "labels.duckdb", read_only=True) as client:
        assert client.execute("SELECT count(label) FROM item_quality").fetchone() == (2,)


def test_sql_decisions_and_imports_go_on_while_a_run_computes(store, monkeypatch):
    computing, may_finish = threading.Event(), threading.Event()
    step = aggregate.STEP

    def slowly(job, stored):
        computing.set()
        assert may_finish.wait(60)
        return step.compute(job, stored)

    store.import_(votes("a=xx b=yy"))
    monkeypatch.setattr(aggregate, "STEP", replace(step, compute=slowly))
    run = threading.Thread(target=store.run, args=["aggregate"])
    run.start()
    assert computing.wait(60)
    assert rows(store, "SELECT outcome FROM runs") == [("running",)]
    store.decide("a", label="y")
    store.import_(votes("c=xx"))
    may_finish.set()
    run.join()
    assert labels(store) == {"a": "y", "b": "y", "c": None}

    assert not store.run("aggregate")[0].reused
    assert labels(store)["c"] == "x"
    assert store.run("aggregate")[0].reused


def test_a_step_that_fails_while_writing_leaves_the_last_results(store, monkeypatch):
    step = aggregate.STEP

    def write_then_fail(session, job, results):
        step.write(session, job, results)
        raise RuntimeError("on purpose")

    store.import_(votes("a=x"))
    store.run("aggregate", method="majority")
    store.import_(votes("a=-yy"))
    monkeypatch.setattr(aggregate, "STEP", replace(step, write=write_then_fail))
    with pytest.raises(RuntimeError):
        store.run("aggregate")
    assert labels(store) == {"a": "x"}
    outcomes = rows(store, "SELECT outcome, error FROM runs ORDER BY run")
    assert outcomes == [("succeeded", None), ("failed", "RuntimeError('on purpose')")]


def test_users_sql_can_neither_write_nor_make_a_file(store, tmp_path):
    store.import_(votes("a=xx"))
    out = tmp_path / "out.csv"
    for statement in [
        "DELETE FROM _annotations",
        "COMMIT; DELETE FROM _annotations",
        "SELECT 1; DELETE FROM _annotations; SELECT 1",
        "WITH gone AS (DELETE FROM _annotations RETURNING 1) SELECT * FROM gone",
        "CREATE TABLE mine AS SELECT 1; SELECT 1",
        "SELECT 1) AS r; COMMIT; DELETE FROM _annotations; SELECT * FROM (SELECT 1",
        f"COPY votes TO '{out}'",
        f"SELECT * FROM read_text('{store.folder / 'labelstore.toml'}')",
        "SELECT nonsense FROM votes",
        "",
    ]:
        with pytest.raises(InputError):
            store.sql(statement)
    assert rows(store, "SELECT count(*) FROM votes -- a comment") == [(2,)]
    assert rows(store, "SELECT '100%', '', NULL, ':x';") == [("100%", "", None, ":x")]
    assert not out.exists()


def test_settings_are_saved_with_the_users_comments_kept(duck_store):
    duck_store.import_(votes("a=xx"))
    path = duck_store.folder / "labelstore.toml"
    assert '# method = "auto"' in path.read_text()
    path.write_bytes(b"\xef\xbb\xbf# ours\r\n" + path.read_bytes().replace(b"\n", b"\r\n"))
    duck_store.run("aggregate", method="majority")
    assert "# ours" in path.read_text()
    assert labelstore.open(duck_store.folder).settings()["method"] == "majority"
    with pytest.raises(InputError, match="not a method"):
        duck_store.run(method="guess")
    assert duck_store.settings()["method"] == "majority"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[tasks.default]\nmin_agremeent = 0.8", "Did you mean min_agreement"),
        ("[tasks.default]\nmin_agreement = 80", "min_agreement = 80.*less than or equal to 1"),
        ("[tasks.default]\nmin_agreement = 0,8", "line 2"),
        ("min_votes = 3", "Move it under"),
        ("database = 'postgresql://me:secret@127.0.0.1/x'", "holds a password"),
    ],
)
def test_a_bad_setting_is_named_with_its_remedy(tmp_path, text, message):
    (tmp_path / "labelstore.toml").write_text(text)
    with pytest.raises(InputError, match=message) as raised:
        labelstore.open(tmp_path).import_(votes("a=x"))
    assert "secret" not in str(raised.value)


def test_a_folder_that_lost_its_live_database_is_not_started_afresh(duck_store):
    duck_store.import_(votes("a=xx"))
    shutil.rmtree(duck_store.folder / ".labelstore")
    with pytest.raises(StoreError, match="verify --repair"):
        labelstore.open(duck_store.folder).import_(votes("b=y"))


def test_the_schema_is_what_the_migrations_make(store):
    store.import_(votes("a=x"))
    config = migrate.config()
    assert ScriptDirectory.from_config(config).get_current_head() == migrate.HEAD
    with store._workspace.db.rehearse() as session:
        config.attributes["connection"] = session.connection
        alembic.check(config)


def test_a_store_from_a_newer_release_is_refused(store):
    store.import_(votes("a=x"))
    with store._workspace.db.write() as session:
        session.execute("UPDATE alembic_version SET version_num = '9999'")
    for verb in (lambda s: s.sql("SELECT 1"), lambda s: s.import_(votes("b=y")), lambda s: s.run()):
        with pytest.raises(StoreError, match="newer labelstore"):
            verb(labelstore.open(store.folder))


def test_an_older_store_is_backed_up_and_then_migrated(store, tmp_path, monkeypatch):
    store.import_(votes("a=xx"))
    future = shutil.copytree(bundled("migrations"), tmp_path / "migrations")
    (future / "versions" / "next.py").write_text(
        f"from alembic import op\nrevision, down_revision = 'next', '{migrate.HEAD}'\n"
        "def upgrade(): op.execute('CREATE VIEW added AS SELECT count(*) AS n FROM votes')\n"
    )
    earlier = migrate.HEAD
    monkeypatch.setattr(migrate, "bundled", lambda name: future)
    monkeypatch.setattr(migrate, "HEAD", "next")
    assert rows(labelstore.open(store.folder), "SELECT n FROM added") == [(2,)]

    if store._workspace.url:
        ((schema,),) = rows(store, "SELECT current_schema()")
        kept = rows(store, f"SELECT count(*) FROM {schema}_format_{earlier}._annotations")
    else:
        backup = store.folder / ".labelstore" / f"backup-format-{earlier}.duckdb"
        with duckdb.connect(backup, read_only=True) as connection:
            kept = connection.sql("SELECT count(*) FROM votes").fetchall()
    assert kept == [(2,)]


def test_the_everyday_commands_load_no_heavy_library(duck_store, tmp_path):
    duck_store.import_(votes("c=x"))
    votes("a=xxy b=yy").to_csv(tmp_path / "votes.csv", index=False)
    heavy = {"torch", "crowdkit", "cleanlab", "sklearn", "pandas"}
    for arguments, unwanted in [
        (["--help"], heavy | {"numpy", "duckdb", "sqlalchemy"}),
        (["import", tmp_path / "votes.csv"], heavy | {"numba"}),
        (["run", "aggregate"], heavy),
        (["sql", "SELECT * FROM item_quality"], heavy | {"numba", "alembic"}),
    ]:
        done = command(duck_store, *arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
        loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "typer" in loaded
        assert not loaded & unwanted, arguments


def test_explain_tells_an_items_story_and_prints_no_control_codes(duck_store):
    duck_store.import_(votes("a=xyy b=xxx"))
    duck_store.run("aggregate", method="majority")
    duck_store.ban("2", "3")
    duck_store.decide("a", label="y", reviewer="[red]lead", note="clear\x1b[2J")
    story = command(duck_store, "explain", "a").stdout
    assert "Item 'a' is 'y', as a reviewer decided" in story
    assert "not counted: banned" in story
    assert "It went from 'y' to 'x', as one of its annotators was banned" in story
    assert "[red]lead chose 'y': clear\\x1b[2J" in story

    failed = command(duck_store, "explain", "z", check=False)
    assert (failed.returncode, failed.stdout) == (1, "")
    assert "has no item 'z'" in failed.stderr
