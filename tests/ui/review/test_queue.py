import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import httpx
import pandas as pd
import pytest

import labelstore
from labelstore import InputError
from labelstore.db import review
from labelstore.steps.review import overview as overviews
from labelstore.steps.review import queue
from labelstore.steps.review.records import CardDecision, ClaimRequest
from tests.support.reviewing import add_animals, add_task, card_of, kept_open, review_process
from tests.support.stores import command, labels, rows


def claim(store, reviewer, count=3, **request):
    return queue.claim(store._workspace, None, ClaimRequest(reviewer, count, **request))


def ids(claimed):
    return [card.id for card in claimed.cards]


def choose(store, reviewer, card, label=None, action="label", later=0):
    return queue.decide(
        store._workspace,
        None,
        reviewer,
        [CardDecision(card.id, card.version + later, action, label)],
    )


def test_the_queue_is_the_open_flags_through_decisions_gold_and_disputes(animals):
    animals.decide("t0", label="owl")
    animals.decide("t1", remove=True)
    animals.decide("t2", label="owl")
    animals.decide("t3", accept=True)
    animals.decide("t3", undo=True)
    animals.gold(pd.DataFrame({"item": ["t4"], "label": ["cat"]}))
    animals.import_(pd.DataFrame({"item": "t2", "annotator": ["7", "8"], "label": "dog"}))

    claimed = claim(animals, "first", 100)
    flagged = rows(
        animals,
        """SELECT item, reason, score, label, nullif(suggestion, label) FROM flags
        WHERE state = 'open'""",
    )
    shown = [(c.item, c.reason, c.score, c.label, c.suggestion) for c in claimed.cards]
    assert sorted(shown) == sorted(flagged)
    assert claimed.reasons == {"ambiguous": 2, "disputed": 1}
    closed = rows(animals, "SELECT item, state FROM flags WHERE state <> 'open' ORDER BY item")
    assert closed == [("t0", "decided"), ("t1", "decided"), ("t4", "decided")]
    assert [card.score for card in claimed.cards] == sorted(
        (row[2] for row in flagged), reverse=True
    )
    assert claimed.expected_wrong == pytest.approx(sum(row[2] for row in flagged))
    [(in_task,)] = rows(animals, "SELECT sum(suspicion) FROM item_quality")
    assert claimed.progress.wrong_in_task == pytest.approx(in_task)

    assert [card.item for card in claim(animals, "first", reason="disputed").cards] == ["t2"]
    assert [card.item for card in claim(animals, "first", in_class="owl").cards] == ["t2"]
    assert claim(animals, "first", in_class="no such class").waiting == 0
    suggested = claim(animals, "first", pool="suggestions", reason="disputed", in_class="dog")
    assert [card.item for card in suggested.cards] == ["t2"]
    undecided = claim(animals, "first", 100, pool="undecided")
    assert {card.item for card in undecided.cards} == {"t3", "t5", "cat", "dog", "owl"}


def test_reviewers_at_once_and_a_run_never_share_an_item_or_lose_a_decision(store):
    add_animals(store, ties=12)

    def work(reviewer):
        while cards := claim(store, reviewer, 2).cards:
            for card in cards:
                assert not choose(store, reviewer, card, "owl")

    with kept_open(store), ThreadPoolExecutor() as pool:
        running = pool.submit(labelstore.open(store.folder).run, "aggregate", "flag", force=True)
        list(pool.map(work, ["first", "second", "third"]))
        running.result()
    decided = rows(store, "SELECT item, label FROM decisions")
    assert sorted(decided) == sorted((f"t{i}", "owl") for i in range(12))
    assert labels(store).items() >= dict(decided).items()


def test_items_are_held_until_released_skipped_or_lapsed(animals, monkeypatch):
    first, second = ids(claim(animals, "first")), ids(claim(animals, "second"))
    assert len({*first, *second}) == 6
    empty = claim(animals, "third")
    assert (empty.cards, empty.waiting, empty.held_by_others) == ([], 6, 6)
    assert ids(claim(animals, "first")) == first, "a reload claims the same again"

    after_skip = claim(animals, "first", holding=first[1:], skipped=first[:1])
    assert (after_skip.cards, after_skip.skipped) == ([], 1)
    assert ids(claim(animals, "third")) == first[:1]
    queue.release(animals._workspace, None, "third")
    assert ids(claim(animals, "first", holding=first[1:], forget_skips=True)) == first[:1]

    monkeypatch.setattr(review, "HELD_FOR", timedelta(milliseconds=1))
    claim(animals, "second")
    monkeypatch.undo()
    time.sleep(0.01)
    assert ids(claim(animals, "third")) == second
    assert claim(animals, "second", holding=second).lost == sorted(second)


def test_a_stale_card_neither_overrules_another_reviewer_nor_saves_twice(duck_animals):
    card, other, *_ = claim(duck_animals, "first").cards
    assert (
        choose(duck_animals, "first", card, "owl")
        == choose(duck_animals, "first", card, "owl")
        == {}
    )
    assert "first decided" in choose(duck_animals, "second", card, "dog")[card.id]
    for _ in range(2):
        assert choose(duck_animals, "first", card, action="undo", later=1) == {}
    assert rows(duck_animals, "SELECT action FROM decisions ORDER BY revision") == [
        ("label",),
        ("undo",),
    ]

    sheet = [CardDecision(each.id, each.version, "label", "owl") for each in (card, other)]
    assert list(queue.decide(duck_animals._workspace, None, "second", sheet)) == [card.id]
    assert (labels(duck_animals)[card.item], labels(duck_animals)[other.item]) == (
        card.label,
        "owl",
    )


def test_accepting_keeps_the_label_that_was_seen_though_a_run_changed_it(duck_animals):
    card = claim(duck_animals, "first").cards[0]
    duck_animals.import_(
        pd.DataFrame({"item": card.item, "annotator": list("789"), "label": "owl"})
    )
    duck_animals.run("aggregate")
    assert labels(duck_animals)[card.item] == "owl"
    choose(duck_animals, "first", card, card.label)
    assert labels(duck_animals)[card.item] == card.label


def test_a_flag_proves_right_when_its_label_is_changed_or_removed(animals):
    kept, changed, removed, undone = claim(animals, "first", 4).cards
    choose(animals, "first", kept, kept.label)
    choose(animals, "first", changed, "owl")
    choose(animals, "first", removed, action="remove")
    choose(animals, "first", undone, "owl")
    choose(animals, "first", undone, action="undo", later=1)
    animals.decide("cat", label="dog")  # never flagged
    progress = claim(animals, "first").progress
    assert (progress.decided, progress.proved_right) == (3, 2)
    assert progress.recent == [True, True, False]
    assert rows(animals, f"SELECT action FROM decisions WHERE item = '{kept.item}'") == [
        ("accept",)
    ]


def test_reviewing_never_publishes(duck_animals):
    published = duck_animals.folder / "labels.duckdb"
    before = published.stat()
    card = claim(duck_animals, "first").cards[0]
    choose(duck_animals, "first", card, "owl")
    overviews.read(duck_animals._workspace)
    assert (published.stat().st_ino, published.stat().st_mtime) == (before.st_ino, before.st_mtime)


def test_a_card_counts_every_vote_but_names_only_a_few(store):
    crowd = [("a", f"person {i}", f"class {i % 2}") for i in range(41)]
    rare = [("b", f"person {i}", f"class {i}") for i in range(30)]
    add_task(store, "many", "class", *crowd, *rare)
    store.import_(pd.DataFrame({"item": ["a"], "label": ["class 7"]}), source="machine")
    shown = {row.given.label: row for row in card_of(store, "a").evidence}
    assert {name: row.given.votes for name, row in shown.items()} == {
        "class 0": 21,
        "class 1": 20,
        "class 7": 0,
    }
    assert shown["class 0"].share == pytest.approx(21 / 41)
    assert len(shown["class 0"].given.voters) == 8
    assert shown["class 7"].given.voters == [(None, None, True)]
    card = card_of(store, "b")
    assert len(card.evidence) == 10
    assert card.evidence[0].given.label == card.label


def test_a_store_kept_open_makes_way_at_once_for_other_processes(copy_animals):
    duck_store = copy_animals()
    with duck_store._workspace.db.kept_open(idle_seconds=3600):
        card, other, _ = claim(duck_store, "first").cards
        choose(duck_store, "first", card, "owl")
        command(duck_store, "decide", other.item, "--label", "owl", timeout=120)
        assert claim(duck_store, "first").progress.proved_right == 2
        with pytest.raises(InputError):
            choose(duck_store, "first", card, "wolf", later=1)
        assert claim(duck_store, "first").waiting == 4
        assert labels(duck_store)[card.item] == labels(duck_store)[other.item] == "owl"


def test_a_decision_that_was_answered_survives_the_server_being_killed(duck_animals):
    card = card_of(duck_animals, "t0")
    with review_process(duck_animals) as (server, link):
        choice = {"id": card.id, "version": 0, "action": "label", "label": "owl"}
        sent = {"task": "animals", "reviewer": "first", "choices": [choice]}
        httpx.post(f"{link}api/decisions", json=sent, headers={"Origin": link[:-1]}, timeout=120)
        server.kill()
    assert labels(duck_animals)["t0"] == "owl"
