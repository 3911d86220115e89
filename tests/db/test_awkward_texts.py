"""Users' texts stay texts, whatever they would mean to a database, a driver or a template."""

import json
import random

import pandas as pd
import pytest

import labelstore
from labelstore import InputError
from labelstore.db import jobs
from tests.support.invoking import invoke
from tests.support.stores import open_new, rows, votes

PIECES = [
    "__[POSTCOMPILE_x]", "'", "''", '"', "\\", "\\'", "%", "%s", "%(a)s", "%(task 0)s", ":name",
    ":task", "$1", "$$", "?", ";", "--", "/*", "{", "}", "{0}", "é", "🦉",
]  # fmt: skip


def awkward(seed, without=""):
    """Different texts without end, each with every piece in another order."""
    shuffler = random.Random(seed)
    pieces = [piece for piece in PIECES if not set(piece) & set(without)]
    while True:
        yield "".join(shuffler.sample(pieces, len(pieces)))


def test_awkward_texts_survive_every_command(new_store, tmp_path):
    texts, names = awkward(0), awkward(1, without="/?\\")  # DuckDB 2 reads \ in a path as /
    task, item, other, person, label, rival, renamed, reviewer, note, message = (
        next(texts) for _ in range(10)
    )
    store = open_new(tmp_path / next(names), new_store()._workspace.url)
    file = tmp_path / f"{next(names)}?.csv"
    given = [(item, person, label), (item, "b", label), (other, person, rival), (other, "b", rival)]
    pd.DataFrame(given, columns=["item", "annotator", "label"]).to_csv(file, index=False)

    store.import_(file, task=task)
    store.import_(pd.DataFrame({"item": [other], "label": [label]}), task="plain")
    store.run("aggregate", method="majority", task=task)
    store.run("aggregate", method="majority", task="plain")
    store.rename_class(label, renamed, task=task)
    assert store.decide(other, label=renamed, reviewer=reviewer, note=note, task=task) == renamed
    store.ban(person, task=task)
    with store._workspace.db.write(publish=True) as session:
        jobs.finish(session, jobs.begin(session, task, "schedule"), "failed", message, note)

    store = labelstore.open(store.folder)
    assert rows(store, "SELECT task, file FROM batches WHERE batch = 1") == [(task, file.name)]
    banned = "SELECT item, annotator FROM annotations WHERE excluded_reason = 'banned'"
    assert set(rows(store, banned)) == {(item, person), (other, person)}
    decided = rows(store, "SELECT task, item, label, reviewer, note FROM decisions")
    assert decided == [(task, other, renamed, reviewer, note)]
    assert [(run["job"], run["message"]) for run in store.job_runs()] == [(task, message)]
    assert json.dumps(task) in json.dumps(store.status(task), default=str)
    story = invoke(store, "explain", "--task", task, "--json", "--", other).stdout
    assert json.loads(story)["decisions"][0]["note"] == note

    spelt = "'" + item.replace("'", "''") + "'"
    assert rows(store, f"SELECT {spelt}") == [(item,)]
    # The other task has the item that must be left out.
    store.export(tmp_path / "out", task=task, where=f"item = {spelt} OR task = 'plain'")
    exported = pd.concat(map(pd.read_parquet, (tmp_path / "out").glob("*.parquet")))
    assert exported[["item", "label"]].to_numpy().tolist() == [[item, renamed]]


def test_values_keep_their_meaning_beside_texts(store):
    store.import_(votes("a=x"))
    first, second = (next(awkward(seed)) for seed in (0, 1))
    with store._workspace.db.rehearse() as session:
        session.execute(
            """CREATE TEMP TABLE t (text varchar, n integer);
            INSERT INTO t VALUES (:first, 7 % 4), (:second, 1-:negative), (:empty, :nothing)""",
            first=first,
            second=second,
            negative=-1,
            empty="",
            nothing=float("nan"),
        )
        sql = "SELECT text, n FROM t WHERE text IN :texts AND text LIKE '%' ORDER BY n NULLS LAST"
        for texts, found in [([first, second, ""], 3), ([second], 1), ([], 0)]:
            expected = [(second, 2), (first, 3), ("", None)][:found]
            assert session.rows(sql, texts=texts) == expected
            assert [
                tuple(r.values()) for r in session.arrow(sql, texts=texts).to_pylist()
            ] == expected


@pytest.mark.parametrize("text", ["a\0b", "a\udcffb"])
def test_a_text_that_cannot_be_stored_is_refused(store, text):
    store.import_(votes("a=x"))
    with store._workspace.db.read() as session:
        for value in (text, ["a", text]):
            with pytest.raises(InputError, match="NUL or bytes that are not UTF-8"):
                session.rows("SELECT 1 FROM _items WHERE name IN :value", value=value)


@pytest.mark.parametrize("field", ["item", "label", "reviewer", "note"])
@pytest.mark.parametrize("text", ["a\0b", "a\udcffb"], ids=ascii)
def test_a_decision_that_cannot_be_stored_is_refused(duck_store, field, text):
    with pytest.raises(InputError, match="Remove them"):
        duck_store.decide(**{"item": "a", "label": "x", field: text})


def test_a_path_that_duckdb_takes_for_a_link_is_refused(tmp_path):
    with pytest.raises(InputError, match="question mark"):
        labelstore.open(tmp_path / "why?" / "labels").import_(votes("a=x"))


def test_a_condition_meets_no_label_of_another_task(store, tmp_path):
    store.import_(votes("a=11 b=33"), task="numbers")
    store.import_(votes("a=xx b=yy"), task="letters")
    store.run("aggregate")
    store.export(tmp_path / "out", task="numbers", where="CAST(label AS integer) > 2")
    exported = pd.concat(map(pd.read_parquet, (tmp_path / "out").glob("*.parquet")))
    assert exported["item"].tolist() == ["b"]
