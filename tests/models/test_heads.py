import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

from labelstore.models import heads
from labelstore.models.base import Examples, FitSpec, Setup
from labelstore.models.basis import Expanded, KernelBasis
from labelstore.models.heads import Heads
from tests.support.features import blobs

CPU = Setup(device="cpu")


def examples(rows, targets):
    return Examples(rows, targets[rows].astype(np.float32), np.ones(len(rows)))


def spec(targets, n_train, n_val=0):
    rows = np.arange(len(targets))
    train, val = examples(rows[:n_train], targets), examples(rows[n_train:][:n_val], targets)
    return FitSpec("spec", train, val, rows)


def expanded(features):
    rows = np.arange(len(features))
    return Expanded(features, KernelBasis.of(features, rows, 2), rows)


@pytest.fixture
def one_penalty(monkeypatch):
    monkeypatch.setattr(heads, "_PATH", [(0.5, 60)])


def test_soft_targets_reach_the_optimum_that_scikit_learn_finds(one_penalty):
    random = np.random.default_rng(0)
    truth = random.integers(0, 3, 200)
    features = blobs(truth, 5) / 3
    nda = 0.7 * np.eye(3)[truth] + 0.3 * random.dirichlet(np.ones(3), 200)
    [fitted] = Heads().fit(features, [spec(nda, 200)], CPU)
    oracle = LogisticRegression(C=2, tol=1e-8)
    oracle.fit(features.repeat(3, axis=0), np.tile(np.arange(3), 200), nda.ravel())
    assert_allclose(fitted.predicted, oracle.predict_proba(features), atol=2e-3)


def test_multilabel_heads_are_one_logistic_regression_for_each_class(one_penalty):
    random = np.random.default_rng(0)
    features = random.standard_normal((200, 4), np.float32) / 2
    ticks = features[:, :2] + random.normal(0, 0.4, (200, 2)) > [0, 0.6]
    [fitted] = Heads().fit(features, [spec(ticks, 200)], Setup("cpu", multilabel=True))
    for column in range(2):
        oracle = LogisticRegression(C=2, tol=1e-8).fit(features, ticks[:, column])
        assert_allclose(
            fitted.predicted[:, column], oracle.predict_proba(features)[:, 1], atol=2e-3
        )


def test_fits_fitted_together_come_out_as_they_do_alone(monkeypatch):
    monkeypatch.setattr(heads, "precision", lambda device: torch.float32)
    truth = np.arange(300) % 4
    inputs, targets = expanded(blobs(truth)), np.eye(4)[truth]
    specs = [spec(targets, 100, 40), spec(np.roll(targets, 1, axis=1), 250, 40)]
    for each, together in zip(specs, Heads().fit(inputs, specs, CPU), strict=True):
        assert_allclose(
            together.predicted, Heads().fit(inputs, [each], CPU)[0].predicted, atol=1e-3
        )


def test_low_precision_hardly_moves_a_prediction(monkeypatch):
    truth, found = np.arange(600) % 5, []
    for dtype in (torch.float32, torch.bfloat16):
        monkeypatch.setattr(heads, "precision", lambda device, dtype=dtype: dtype)
        found += Heads().fit(blobs(truth, 5) / 2, [spec(np.eye(5)[truth], 500, 100)], CPU)
    assert_allclose(found[0].predicted, found[1].predicted, atol=0.01)


def test_training_repeats_exactly():
    truth = np.arange(300) % 4
    specs = [spec(np.eye(4)[truth], 200, 50)]
    first, second = (Heads().fit(expanded(blobs(truth)), specs, CPU)[0] for _ in range(2))
    assert_array_equal(first.predicted, second.predicted)


def test_val_stops_a_head_from_memorising_noise():
    random = np.random.default_rng(0)
    noise, labels = random.standard_normal((400, 50), np.float32), random.integers(0, 2, 400)
    [fitted] = Heads().fit(expanded(noise), [spec(np.eye(2)[labels], 200, 200)], CPU)
    assert fitted.predicted.max(axis=1).mean() < 0.6


def test_heads_learn_curved_boundaries_whatever_the_features_units():
    points = np.random.default_rng(0).uniform(-1, 1, (600, 2))
    labels = (points.prod(axis=1) > 0).astype(int)
    features = np.column_stack([points * [1e6, 1e-4] + [5e6, 0], np.full(600, 0.1)])
    [fitted] = Heads().fit(expanded(np.float32(features)), [spec(np.eye(2)[labels], 400, 80)], CPU)
    assert (fitted.predicted.argmax(axis=1) == labels)[480:].mean() > 0.9
