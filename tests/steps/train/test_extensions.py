"""Models from installed packages, and kinds without models."""

from importlib.metadata import EntryPoint

import pytest
from sklearn.linear_model import LogisticRegression

from labelstore import InputError, plugins
from labelstore.models.estimator import Estimator
from labelstore.protocols.learning import NoModels
from tests.support.learning import crowd, features_of, filled, indexed, summaries


def logistic(settings):
    return Estimator(LogisticRegression(max_iter=settings.epochs))


def test_an_installed_model_is_chosen_by_name_and_listed(duck_store, monkeypatch):
    point = EntryPoint("logistic", f"{__name__}:logistic", "labelstore.models")
    monkeypatch.setattr(
        plugins, "_installed", lambda group: {point.name: point} if group == point.group else {}
    )
    truth = filled(duck_store)
    duck_store.configure(folds=2, epochs=200)
    duck_store.run("train", model="logistic")
    found = indexed(duck_store, "SELECT * FROM predictions WHERE model = 'ensemble'")
    assert (found.label == truth).mean() > 0.85
    with pytest.raises(InputError, match="Choose auto, resnet, logistic, or your own"):
        duck_store.run("train", model="logistc")


def test_a_kind_without_models_says_so_and_flags_from_the_votes(duck_store, monkeypatch):
    monkeypatch.setattr(type(plugins.KINDS.load("class")), "learner", NoModels())
    votes, truth = crowd(100)
    duck_store.import_(votes)
    message = "No model was trained: there are no models for class labels."
    assert summaries(duck_store)["train"]["message"] == message
    duck_store.attach(features_of(truth))
    assert summaries(duck_store)["train"]["message"] == message
    with pytest.raises(InputError, match="no models for class labels"):
        duck_store.compare()

    items = indexed(duck_store, "SELECT * FROM item_quality")
    assert (items.assisted_label == items.label).all()
    assert items.suspicion.to_numpy() == pytest.approx(1 - items.confidence.to_numpy(), abs=1e-6)
    doubted = items.index[items.is_tie | (items.suspicion >= 0.5)]
    assert 0 < len(doubted) < len(items)
    assert list(indexed(duck_store, "SELECT * FROM flags").index) == list(doubted)
