"""What the store makes of repeats, longer exports, edits, rejections and undone imports."""

import random

import pandas as pd
import pytest

from labelstore.errors import InputError
from tests.support.exports import annotation, task
from tests.support.reading import write
from tests.support.stores import labels, open_new, rows, votes


def frame(*records, columns=("item", "annotator", "label", "timestamp")):
    return pd.DataFrame(records, columns=columns[: len(records[0])])


def counted(store):
    return sorted(rows(store, "SELECT item, annotator, label FROM votes"), key=str)


def reasons(store):
    query = "SELECT excluded_reason, count(*) FROM annotations WHERE NOT counted GROUP BY 1"
    return dict(rows(store, query))


def day(number):
    return f"2024-01-{number:02}"


def random_log(rng, timed):
    """Votes with many repeats, skips and anonymous rows. No two have the same time."""
    return [
        (rng.choice("abcd"), rng.choice(["ana", "ben", None]), rng.choice(["x", "y", "z", ""]))
        + (f"2024-01-01 10:{minute:02}",) * timed
        for minute in range(40)
    ]


def last_words(log):
    """The votes that count, from a log in the order of time."""
    given = [record[:3] for record in log if record[2]]
    named = {(item, who): (item, who, label) for item, who, label in given if who}
    return sorted([*named.values(), *(vote for vote in given if not vote[1])], key=str)


def test_timed_votes_count_alike_in_any_order_batching_or_overlap(store):
    rng = random.Random(0)
    log = random_log(rng, timed=True)
    mixed = rng.sample(log, len(log))
    files = [mixed[:15], mixed[10:30], rng.sample(log, 8), mixed[25:], mixed[:15]]
    store.import_(*(frame(*file) for file in files))
    assert counted(store) == last_words(log)
    assert rows(store, "SELECT count(*) FROM annotations") == [(len(log),)]


@pytest.mark.parametrize("policy", ["new", "cumulative"])
def test_untimed_votes_count_in_the_order_of_import(store, policy):
    log = random_log(random.Random(0), timed=False)
    spans = [(0, 10), (10, 25), (25, 40)]
    files = [log[start if policy == "new" else 0 : end] for start, end in spans]
    store.import_(frame(*files[0]), rows=policy)
    store.import_(*(frame(*file) for file in files[1:]))
    assert counted(store) == last_words(log)
    assert rows(store, "SELECT count(*) FROM annotations") == [(len(log),)]


def test_undoing_a_batch_leaves_what_the_others_alone_would(store):
    log = random_log(random.Random(3), timed=True)
    files = [log[0::3], [*log[1::3], ("stray", "cy", "w", day(9))], log[2::3]]
    imported = store.import_(*(frame(*file) for file in files))
    store.undo_import(imported[1].batch)
    assert counted(store) == last_words([record for record in log if record not in files[1]])
    assert "stray" not in labels(store)


def test_import_undo_import_is_one_import(store):
    (first,) = store.import_(votes("a=xxy b=yy-"))
    once = counted(store)
    store.undo_import(first.batch)
    assert counted(store) == []
    assert store.import_(votes("a=xxy b=yy-"))[0].n_added == 5
    assert counted(store) == once


def test_an_identical_file_adds_nothing_even_when_files_hold_only_new_rows(duck_store):
    anonymous = frame(("a", None, "x"), ("a", None, "x"))
    first, _, again = duck_store.import_(anonymous, anonymous[:1], anonymous, rows="new")
    assert (again.batch, again.identical_to, len(counted(duck_store))) == (None, first.batch, 3)


def test_one_person_counts_once(duck_store):
    duck_store.import_(frame(*[("a", "ana", "x")] * 3, ("a", "ben", "y"), ("a", "cy", "y")))
    assert [label for _, _, label in counted(duck_store)] == ["x", "y", "y"]
    assert reasons(duck_store) == {"replaced": 2}


def test_a_mind_changed_twice_ends_where_it_began(duck_store):
    for number, label in enumerate("xyx", 1):
        duck_store.import_(frame(("a", "ana", label, day(number))))
    assert counted(duck_store) == [("a", "ana", "x")]


@pytest.mark.parametrize("who", [None, "ana"])
def test_a_row_that_may_be_old_or_new_stops_the_import(duck_store, who):
    duck_store.import_(frame(("a", who, "x"), ("a", who, "y")))
    before = counted(duck_store)
    with pytest.raises(InputError, match=r"row 2: .*--rows cumulative .*--rows new"):
        duck_store.import_(frame(("b", who, "x"), ("a", who, "x")))
    assert counted(duck_store) == before


def test_an_older_vote_delivered_twice_counts_once_and_as_in_a_rebuild(tmp_path):
    early = frame(("a", "ana", "x", day(5)), ("a", "ben", "y", day(6)))
    late = frame(("a", "cy", "y", day(1)))
    grown, rebuilt = open_new(tmp_path / "grown"), open_new(tmp_path / "rebuilt")
    grown.import_(early)
    grown.run("aggregate")
    grown.import_(late, late)
    rebuilt.import_(pd.concat([late, early]))
    for store in (grown, rebuilt):
        store.run("aggregate")
    query = "SELECT n_votes, label, round(CAST(confidence AS numeric(9, 6)), 6) FROM item_quality"
    assert rows(grown, query) == rows(rebuilt, query)
    assert rows(grown, query)[0][:2] == (3, "y")


def test_a_task_listed_twice_gives_its_votes_once(duck_store, tmp_path):
    twice = [task(1, annotation(1, 5, "cat"), annotation(2, 6, "dog"))] * 2
    duck_store.import_(write(tmp_path, twice, "x.json"))
    assert counted(duck_store) == [("1", "5", "cat"), ("1", "6", "dog")]


def test_an_edit_wins_and_a_later_cancellation_retracts(store, tmp_path):
    def export(name, first, second):
        return write(tmp_path, [task(1, first, second)], name)

    cat, fox = annotation(1, 5, "cat", updated_at=day(1)), annotation(2, 6, "fox")
    edited = export("2.json", annotation(1, 5, "dog", updated_at=day(2)), fox)
    store.import_(edited, export("1.json", cat, fox))
    assert counted(store) == [("1", "5", "dog"), ("1", "6", "fox")]
    store.import_(export("3.json", cat, {**fox, "was_cancelled": True}))
    assert counted(store) == [("1", "5", "dog")]
    assert reasons(store) == {"replaced": 1, "cancelled": 1, "retracted": 1}


def test_two_projects_that_both_count_from_1_lose_no_vote(duck_store, tmp_path):
    for number in (1, 2):
        export = [task(1, annotation(1, 1, "cat"), project=number, data={"text": f"T{number}"})]
        duck_store.import_(write(tmp_path, export, "x.json"))
        duck_store.import_(frame(("z", "ana", "cat")))  # another format changes no memory
    assert counted(duck_store) == [("1", "1", "cat"), ("2/1", "1", "cat"), ("z", "ana", "cat")]


def test_ids_that_meant_other_items_or_people_are_not_merged_in_silence(store, tmp_path):
    def export(name, order):
        images = [{"image": f"/data/upload/1/{ord(name):08x}-{n}.jpg"} for n in order]
        tasks = [task(n, annotation(n, 1, name), data=data) for n, data in enumerate(images)]
        return write(tmp_path, tasks, f"{name}.json")

    files = export("p", "abc"), export("q", "cab")
    with pytest.raises(InputError, match=r"3 of 3 items.*--item image"):
        store.import_(*files)
    with pytest.raises(InputError, match="--annotator-from-file"):
        store.import_(*files, item="image")
    store.import_(*files, item="image", annotator_from_file=True)
    assert counted(store) == [(f"{n}.jpg", who, who) for n in "abc" for who in "pq"]


def test_an_undone_import_leaves_no_text_behind(store, tmp_path):
    (wrong,) = store.import_(write(tmp_path, "item,text,label\n1,Wrong,x\n"))
    store.undo_import(wrong.batch)
    store.import_(write(tmp_path, "item,text,label\n1,Right,x\n"))
    assert rows(store, "SELECT text FROM _attachments") == [("Right",)]


def test_a_longer_export_does_not_take_back_a_corrected_gold_answer(store, tmp_path):
    content = "item,annotator,label,gold\na,ana,x,x\n"
    store.import_(write(tmp_path, content))
    store.gold(write(tmp_path, "item,truth\na,y\n", "gold.csv"))
    store.import_(write(tmp_path, content + "b,ana,x,x\n"))
    assert labels(store) == {"a": "y", "b": "x"}


def test_ticks_make_one_vote_which_a_later_set_replaces_whole(duck_store):
    ticks = [("a", "ana", "q"), ("a", "ben", "p"), ("a", "ana", "p"), ("a", "cy", "[]")]
    duck_store.import_(frame(*ticks, ("a", "dee", "")), kind="multilabel")
    assert [label for _, _, label in counted(duck_store)] == ['["p","q"]', '["p"]', "[]"]
    duck_store.import_(frame(("a", "ana", "r")))
    assert counted(duck_store)[0] == ("a", "ana", '["r"]')
