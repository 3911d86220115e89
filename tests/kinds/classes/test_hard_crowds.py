"""`auto` on simulated crowds that break the usual assumptions."""

import numpy as np
import pytest

from labelstore.records import NONE
from tests.support.crowds import outcome
from tests.support.hard_crowds import Crowd, copied, labels_of, thinned, ticks

every_kind = pytest.mark.parametrize("kind", ["class", "ordinal", "multilabel"])
seeded = pytest.mark.parametrize("seed", range(5))


def even_crowd(kind, n_items, n_classes=4, seed=0):
    return Crowd(kind, n_items, np.full(n_classes, 0.3), seed)


def accuracy(crowd, *parts, n_gold=0, method="auto"):
    votes = crowd.votes(*parts)
    found = outcome(votes, crowd.gold(votes, n_gold), method, crowd.kind)
    return crowd.is_right(found, votes).mean(), [sorted(g) for g in found.votes.copies.groups]


def assert_harmless(crowd, honest, added, group, n_gold=0):
    right, groups = accuracy(crowd, honest, added, n_gold=n_gold)
    assert groups == [list(group)]
    assert right >= accuracy(crowd, honest, method="majority")[0] - 0.02


@every_kind
def test_one_person_under_two_names_counts_once(kind):
    crowd = even_crowd(kind, 3000)
    honest = crowd.honest([0.7] * 5)
    assert_harmless(crowd, honest, honest[:, :1], [0, 5])


@every_kind
@pytest.mark.parametrize(("n", "skill", "n_gold"), [(5, 0.6, 0), (3, 0.7, 400), (3, 0.7, 0)])
def test_two_bots_with_the_same_answers_count_once(kind, n, skill, n_gold):
    crowd = even_crowd(kind, 4000)
    bots = crowd.guessing(1).repeat(2, axis=1)
    assert_harmless(crowd, crowd.honest([skill] * n), bots, [n, n + 1], n_gold)


@every_kind
@seeded
@pytest.mark.parametrize("are_bots", [False, True])
def test_near_copies_count_once(kind, seed, are_bots):
    draw = np.random.default_rng(seed)
    crowd = even_crowd(kind, draw.integers(1000, 3000), draw.integers(3, 9), seed)
    n, n_added, rate = draw.integers(4, 8), draw.integers(2, 4), draw.uniform(0.85, 1)
    honest = crowd.honest(draw.uniform(0.6, 0.9, n))
    original = (crowd.guessing(1) if are_bots else honest)[:, 0]
    added = copied(draw, original, crowd.guessing(n_added), rate)
    assert_harmless(crowd, honest, added, [*[0] * (not are_bots), *range(n, n + n_added)])


def test_bots_are_found_among_volunteers_who_each_vote_a_few_times():
    crowd = even_crowd("class", 1500)
    honest = thinned(crowd.random, crowd.honest([0.8] * 1000), 3)
    assert_harmless(crowd, honest, crowd.guessing(1).repeat(5, axis=1), range(1000, 1005))


def test_gold_tells_which_of_two_camps_is_the_bots():
    crowd = even_crowd("class", 2000)
    bots = copied(crowd.random, crowd.guessing(1)[:, 0], crowd.guessing(5), 0.9)
    assert_harmless(crowd, crowd.honest([0.9] * 3), bots, range(3, 8), n_gold=100)


@every_kind
@pytest.mark.parametrize("others", [0.6, 0.3])
def test_experts_are_no_copies(kind, others):
    crowd = even_crowd(kind, 3000)
    assert accuracy(crowd, crowd.honest([0.99] * 2 + [others] * 4))[1] == []


def test_experts_are_no_copies_where_the_others_guess_on_hard_items():
    crowd = even_crowd("class", 1000, n_classes=3)
    is_hard = crowd.random.random((1000, 1)) < 0.4
    lay = np.where(is_hard, crowd.guessing(5), crowd.honest([0.9] * 5))
    right, groups = accuracy(crowd, crowd.honest([0.97] * 3), lay)
    assert groups == [] and right > 0.99


def test_a_third_vote_bought_only_to_break_ties_makes_no_copies():
    crowd = even_crowd("class", 5000)
    given = crowd.honest([0.95] * 2 + [0.7] * 3)
    given[given[:, 0] == given[:, 1], 2:] = NONE
    assert accuracy(crowd, given)[1] == []


@every_kind
@seeded
def test_luck_among_equal_annotators_is_not_taken_for_skill(kind, seed):
    draw = np.random.default_rng(seed)
    crowd = even_crowd(kind, draw.integers(500, 2000), draw.integers(3, 6), seed)
    given = thinned(draw, crowd.honest([0.6] * draw.choice([7, 30, 200])), draw.choice([5, 7]))
    assert accuracy(crowd, given)[0] >= accuracy(crowd, given, method="majority")[0] - 0.02


def assert_finds_rare_classes(crowd, given, n_rare):
    votes, f1 = crowd.votes(given), {}
    for method in ("auto", "majority", "dawid-skene"):
        found = labels_of(outcome(votes, None, method, crowd.kind).consensus, votes), crowd.truth
        if crowd.kind != "multilabel":
            found = [np.eye(crowd.n_classes, dtype=bool)[each] for each in found]
        label, truth = (each[:, -n_rare:] for each in found)
        f1[method] = np.mean(2 * (label & truth).sum(0) / (label.sum(0) + truth.sum(0)))
    assert f1["auto"] >= max(f1.values()) - 0.04
    return f1["auto"]


def watchers(crowd, n, n_common, sees, false_alarms):
    """They miss rare classes often, and seldom err otherwise."""
    if crowd.kind == "multilabel":
        return ticks(crowd.random, crowd.truth, [sees] * n, [false_alarms] * n)
    given = crowd.honest([1 - false_alarms] * n)
    missed = (crowd.truth[:, None] >= n_common) & (crowd.random.random(given.shape) > sees)
    return np.where(missed, 0, given)


@every_kind
def test_a_class_of_one_percent_is_found(kind):
    crowd = Crowd(kind, 20_000, np.array([0.5 if kind == "multilabel" else 0.99, 0.01]), 0)
    given = thinned(crowd.random, watchers(crowd, 50, 1, 0.6, 0.01), 5)
    assert assert_finds_rare_classes(crowd, given, 1) > 0.85


def test_noisy_votes_do_not_inflate_a_rare_class():
    crowd = Crowd("class", 5000, np.array([0.98, 0.02]), 0)
    given = thinned(crowd.random, crowd.honest(crowd.random.uniform(0.75, 0.95, 40)), 3)
    assert_finds_rare_classes(crowd, given, 1)
    assert outcome(crowd.votes(given)).consensus.label.sum() < 1.25 * crowd.truth.sum()


@every_kind
@seeded
def test_several_rare_classes_are_found(kind, seed):
    draw = np.random.default_rng(seed)
    n_common, n_rare = draw.integers(1, 4), draw.integers(2, 4)
    shares = np.append(np.full(n_common, 0.9 / max(n_common, 2)), draw.uniform(0.005, 0.02, n_rare))
    crowd = Crowd(kind, draw.integers(4000, 8000), shares, seed)
    if seed % 2:
        given = crowd.honest(draw.uniform(0.7, 0.95, 40))
    else:
        given = watchers(crowd, 40, n_common, draw.uniform(0.5, 0.8), draw.uniform(0.005, 0.03))
    assert_finds_rare_classes(crowd, thinned(draw, given, draw.choice([3, 5, 7])), n_rare)


@every_kind
@pytest.mark.parametrize(
    ("shared", "n_people", "n_gold"), [(1, 3, 0), (1, 1, 300), (0.8, 1, 0), (0.5, 3, 0)]
)
def test_people_show_which_machine_to_believe(kind, shared, n_people, n_gold):
    crowd = even_crowd(kind, 3000, seed=n_people)
    weak = crowd.honest([0.72])
    its_like = copied(crowd.random, weak[:, 0], crowd.honest([0.72]), shared)
    people = thinned(crowd.random, crowd.honest([0.8] * 8), n_people)
    people[300:] = NONE
    votes = crowd.votes(crowd.honest([0.94]), weak, its_like, people)
    found = outcome(votes, crowd.gold(votes, n_gold), kind=kind, machines=[0, 1, 2])
    assert found.from_machine.sum() == 2700
    assert crowd.is_right(found, votes)[300:].mean() >= 0.92


def test_people_sent_only_where_machines_differ_do_no_harm_elsewhere():
    crowd = even_crowd("class", 3000)
    machines, people = crowd.honest([0.85, 0.8, 0.8]), crowd.honest([0.9] * 3)
    people[machines[:, 0] == machines[:, 1]] = NONE
    votes = crowd.votes(machines, people)
    found = outcome(votes, machines=[0, 1, 2])
    assert crowd.is_right(found, votes)[found.from_machine].mean() > 0.97


def test_look_alikes_among_very_many_classes_leave_doubt():
    crowd = even_crowd("class", 3000, n_classes=200)
    given = crowd.truth[:, None] ^ (crowd.random.random((3000, 3)) < 0.25)
    votes = crowd.votes(given)
    found = outcome(votes)
    assert found.consensus.confidence.mean() == pytest.approx(
        crowd.is_right(found, votes).mean(), abs=0.05
    )


def test_independent_machines_label_together():
    crowd = even_crowd("class", 3000)
    people = thinned(crowd.random, crowd.honest([0.8] * 8), 3)
    people[300:] = NONE
    votes = crowd.votes(crowd.honest([0.8] * 5), people)
    assert crowd.is_right(outcome(votes, machines=range(5)), votes)[300:].mean() > 0.95


def test_auto_gives_way_to_a_method_that_gold_shows_to_be_better():
    """Each annotator has a fixed wrong name for some classes, which no weighted vote can undo."""
    crowd = even_crowd("class", 6000)
    given = crowd.honest([0.9] * 8)
    for annotator, answers in enumerate(given.T):
        answers[answers == annotator % 4] = (annotator + 1 + annotator // 4) % 4
    votes = crowd.votes(thinned(crowd.random, given, 2))
    alone, found = outcome(votes), outcome(votes, crowd.gold(votes, 2000))
    assert (alone.method, found.method) == ("auto", "dawid-skene")
    assert found.gold_scores.method > found.gold_scores.auto
    assert crowd.is_right(found, votes).mean() > crowd.is_right(alone, votes).mean()
