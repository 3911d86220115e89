"""`spam_score` allows for the other annotators' skill, and for what the items can tell."""

import random

import numpy as np
import pandas as pd
import pytest

from labelstore.kinds.classes import measures as classes
from labelstore.kinds.sets import measures as sets
from labelstore.kinds.texts import measures as texts
from labelstore.records import MethodOptions
from tests.support.crowds import nothing_known, read_crowd, set_votes_from, votes_from
from tests.support.data import real_data
from tests.support.transcriptions import sentences, text_votes

LINES = sentences(500, words=4)
SHAPES = {
    "two classes": (classes, votes_from, lambda draw: draw.choice("xy")),
    "ten classes": (classes, votes_from, lambda draw: draw.choice("0123456789")),
    "sets": (sets, set_votes_from, lambda draw: set(draw.choices("pqrstuvw", k=2))),
    "texts": (texts, lambda f: text_votes(f.assign(text=f.label)), lambda d: d.choice(LINES)),
}
HONEST = {f"honest{n:02}": skill for n, skill in enumerate(np.linspace(0.6, 0.9, 16))}
SPAMMERS = {f"spammer{n}": 0 for n in range(4)}
SKILL = HONEST | SPAMMERS | {"good": 0.8, "bad": 0}


def scores(shape, panels, more=()):
    """By name, for annotators who know the answer as often as SKILL says, and otherwise guess."""
    measures, votes_of, answer = SHAPES.get(shape, shape)
    draw = random.Random(0)
    given = [
        (f"{item:05}", name, truth if draw.random() < SKILL[name] else answer(draw))
        for item, (panel, truth) in enumerate((panel, answer(draw)) for panel in panels)
        for name in panel
    ]
    frame = pd.DataFrame([*given, *more], columns=["item", "annotator", "label"])
    return pd.Series(measured(measures, votes_of(frame)), sorted({*frame.annotator}))


def measured(measures, votes):
    found = measures.measure(votes, votes, nothing_known(votes), MethodOptions())
    return found.tables["annotator_stats"]["spam_score"].to_numpy()


def panels(n_items, names, size, *always):
    draw = random.Random(n_items)
    return [[*always, *draw.sample(sorted(names), size)] for _ in range(n_items)]


@pytest.mark.parametrize("shape", SHAPES)
def test_someone_who_works_only_beside_spammers_scores_like_the_crowd(shape):
    found = scores(shape, panels(1500, HONEST | SPAMMERS, 4) + panels(2000, SPAMMERS, 2, "good"))
    assert found.good == pytest.approx(found.drop("good").mean(), abs=0.05)
    assert found[list(SPAMMERS)].min() > 0.85
    np.testing.assert_allclose(1 - found[list(HONEST)], list(HONEST.values()), atol=0.15)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_few_items_with_honest_people_outweigh_many_with_spammers(shape):
    dealt = panels(1500, HONEST | SPAMMERS, 4)
    for name in ("good", "bad"):
        dealt += panels(1000, SPAMMERS, 2, name) + panels(100, HONEST, 2, name)
    found = scores(shape, dealt)
    assert found.good < 0.35 and found.bad > 0.75


@pytest.mark.parametrize(("rare", "n_items"), [(0.15, 3000), (0.01, 1000)])
def test_agreeing_on_items_of_the_commonest_class_is_no_spam(rare, n_items):
    skewed = classes, votes_from, lambda draw: "y" if draw.random() < rare else "x"
    easy = enumerate(panels(300, HONEST, 2, "good"))
    unanimous = [(f"easy{item}", name, "x") for item, panel in easy for name in panel]
    found = scores(skewed, panels(n_items, HONEST, 3), unanimous)
    assert found.good < 0.3 and found.max() < 0.6


def test_the_good_annotator_beside_musics_spammers_scores_like_their_equals():
    votes, truth = read_crowd(real_data("classes", "music"))
    accuracy = pd.Series(votes.label == truth[votes.item]).groupby(votes.annotator)
    busy, found = accuracy.size() >= 100, pd.Series(measured(classes, votes))
    assert found[busy & (accuracy.mean() > 0.7)].max() < 0.2
    assert found[busy & (accuracy.mean() < 0.2)].min() > 0.8
