import numpy as np
import pytest
from sklearn import metrics

from labelstore.models import scores
from labelstore.records import NONE


def by_name(found):
    return {(score.label, score.metric): score.value for score in found}


def test_metrics_equal_scikit_learns():
    random = np.random.default_rng(0)
    probabilities, truth = random.dirichlet(np.ones(4), 200), random.integers(0, 4, 200)
    given = probabilities.argmax(axis=1)
    found = by_name(scores.classification(probabilities, given[:, None], truth[:, None], False))
    assert found[NONE, "accuracy"] == metrics.accuracy_score(truth, given)
    assert found[NONE, "log_loss"] == pytest.approx(metrics.log_loss(truth, probabilities))
    oracle = metrics.precision_recall_fscore_support(truth, given)
    for name, values in zip(["precision", "recall", "f1", "n_items"], oracle, strict=True):
        assert [found[label, name] for label in range(4)] == pytest.approx(values)
    assert found[NONE, "f1"] == pytest.approx(oracle[2].mean())


def test_multilabel_metrics_equal_scikit_learns():
    random = np.random.default_rng(0)
    probabilities, ticks = random.random((200, 3)), random.integers(0, 2, (200, 3))
    found = by_name(scores.classification(probabilities, probabilities > 0.5, ticks, True))
    assert found[NONE, "accuracy"] == metrics.accuracy_score(ticks, probabilities > 0.5)
    macro = metrics.f1_score(ticks, probabilities > 0.5, average="macro")
    assert found[NONE, "f1"] == pytest.approx(macro)


def test_a_class_never_predicted_has_no_precision():
    given, truth = np.array([[0], [0]]), np.array([[0], [1]])
    found = by_name(scores.classification(np.eye(2)[[0, 0]], given, truth, False))
    assert np.isnan(found[1, "precision"])
    assert found[1, "recall"] == 0


def test_the_svm_finds_misses_only_where_entropy_tells():
    random = np.random.default_rng(0)
    label, missed = np.arange(4000) % 2, random.random(4000) < 0.3
    entropy = random.random(4000) + missed * (label == 0)
    members, fitted_on = np.eye(2, dtype=bool)[label], np.arange(4000) < 3000
    found = by_name(scores.misses_from_entropy(entropy, missed, members, fitted_on))
    assert found[0, "svm_miss_precision"] > 0.95
    assert found[1, "svm_miss_precision"] == pytest.approx(0.5, abs=0.1)
