from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torch import nn

from labelstore.errors import InputError
from labelstore.models import resnet, training
from labelstore.models.base import Examples, FitSpec, Setup
from labelstore.models.muon import Muon
from labelstore.models.network import Network

CPU = Setup("cpu")


def spec_of(targets, n_val=0):
    rows = np.arange(len(targets))
    train, val = (Examples(r, targets[r], np.ones(len(r))) for r in (rows[n_val:], rows[:n_val]))
    return FitSpec("test", train, val, rows)


def blobs(n=120):
    """Two classes, on features far from zero and of very unequal scale."""
    label = np.arange(n) % 2
    features = np.random.default_rng(0).normal(size=(n, 3)) + 4 * label[:, None]
    return (features * [1, 1000, 0] + 5000).astype(np.float32), np.eye(2)[label]


def perceptron(n_classes):
    return nn.Sequential(nn.LazyLinear(16), nn.ReLU(), nn.Dropout(0.1), nn.Linear(16, n_classes))


def test_the_resnet_tells_mirror_images_apart_on_rows_it_never_saw():
    rng = np.random.default_rng(0)
    label = np.arange(256) % 2
    slash = np.abs(np.subtract.outer(np.arange(32), np.arange(32))) < 4
    pixels = (np.where(label[:, None, None], slash, slash[:, ::-1]) * 150)[:, None]
    pixels = (pixels + rng.integers(0, 100, (256, 3, 32, 32))).astype(np.uint8)
    [fitted] = resnet.ResNet("tiny", 12).fit(pixels, [spec_of(np.eye(2)[label], 64)], CPU)
    assert (fitted.predicted[:64].argmax(1) == label[:64]).mean() > 0.95


def test_the_papers_resnet_has_sixteen_blocks_of_two_convolutions():
    network = resnet.PRESETS["paper"].build(24)
    assert sum(isinstance(module, nn.Conv2d) for module in network.modules()) == 2 + 16 * 2
    assert network(torch.zeros(2, 3, 70, 70)).shape == (2, 24)


@pytest.mark.parametrize("multilabel", [False, True])
def test_soft_targets_are_learnt_as_probabilities(multilabel):
    features, onehot = blobs()
    targets = onehot @ ([[0.9, 0.8], [0.1, 0.6]] if multilabel else [[0.8, 0.2], [0.3, 0.7]])
    model = Network(perceptron, epochs=40, batch_size=32, learning_rate=0.02)
    [fitted] = model.fit(features, [spec_of(targets)], replace(CPU, multilabel=multilabel))
    assert np.abs(fitted.predicted - targets).mean() < 0.05


def test_weights_settle_a_conflict_between_examples():
    rows, targets = np.zeros(2, np.intp), np.eye(2)
    train = Examples(rows, targets, np.array([3.0, 1.0]))
    spec = FitSpec("test", train, Examples(rows[:0], targets[:0], np.ones(0)), rows[:1])
    [fitted] = Network(perceptron, 100, learning_rate=0.03).fit(np.ones((1, 1)), [spec], CPU)
    assert_allclose(fitted.predicted, [[0.75, 0.25]], atol=0.05)


def test_a_module_with_the_wrong_number_of_outputs_is_refused():
    features, targets = blobs()
    with pytest.raises(InputError, match="one logit for each class"):
        Network(lambda _: nn.Linear(3, 7)).fit(features, [spec_of(targets)], CPU)


def test_an_interrupted_training_resumes_to_the_same_result(tmp_path, monkeypatch):
    features, targets = blobs()
    model, specs = Network(perceptron, epochs=6, batch_size=32), [spec_of(targets, 20)]
    setup, steps, step = replace(CPU, checkpoints=tmp_path), [], Muon.step
    [whole] = model.fit(features, specs, CPU)

    def failing_once(self, number, rate):
        steps.append(number)
        if len(steps) == 14:
            raise KeyboardInterrupt
        step(self, number, rate)

    monkeypatch.setattr(Muon, "step", failing_once)
    with pytest.raises(KeyboardInterrupt):
        model.fit(features, specs, setup)
    [resumed] = model.fit(features, specs, setup)
    assert steps == [*range(14), *range(12, 36)]
    assert_array_equal(resumed.predicted, whole.predicted)


def test_training_stops_early_and_keeps_the_best_epoch():
    network, errors, seen = nn.Linear(1, 1), iter([3, 1, 2, 2, 0]), []

    def error(candidate):
        seen.append(candidate.weight.item())
        return next(errors)

    history = training.train(
        network,
        lambda _: [network.weight.sum()],
        error,
        training.Schedule(10, 1, learning_rate=0.1, weight_decay=0, patience=2),
        seed=0,
        checkpoint=None,
    )
    assert history == [3, 1, 2, 2]
    assert network.weight.item() == seen[1] != seen[3]


def test_our_muon_takes_the_same_steps_as_torchs():
    torch.manual_seed(0)
    ours = nn.Sequential(nn.Linear(6, 9, bias=False), nn.Linear(9, 2))
    matrix, bias = (nn.Parameter(p.detach().clone()) for p in (ours[0].weight, ours[1].bias))
    optimiser = Muon(ours, 0.1, torch.bfloat16)
    oracles = [
        torch.optim.Muon([matrix], 0.1, 0.1, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
        torch.optim.Adam([bias], 0.1, betas=(0.9, 0.99)),
    ]
    for step in range(3):
        for mine, theirs in ((ours[0].weight, matrix), (ours[1].bias, bias)):
            mine.grad = torch.randn_like(mine) / 10
            theirs.grad = mine.grad.clone()
        optimiser.step(step, 0.1)
        for oracle in oracles:
            oracle.step()
    assert_allclose(ours[0].weight.detach(), matrix.detach(), atol=0.005)
    assert_allclose(ours[1].bias.detach(), bias.detach(), atol=1e-5)
