"""What only a GPU can show. These need no database: `pytest --noconftest` runs them alone."""

import warnings

import numpy as np
import pyarrow as pa
import pytest
import torch
from numpy.testing import assert_allclose

from labelstore.models import network
from labelstore.models.base import Examples, FitSpec, Setup
from labelstore.models.encoders import ImageEncoder, TextEncoder
from labelstore.models.ensembles import Neighbours
from labelstore.models.heads import Heads
from labelstore.models.recogniser import LineInputs, Recogniser
from labelstore.models.resnet import ResNet
from tests.support import pictures

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no GPU")

GPU, CPU = Setup("cuda"), Setup("cpu")


def spec_of(targets, n_val):
    rows = np.arange(len(targets))
    train, val = (Examples(r, targets[r], np.ones(len(r))) for r in (rows[n_val:], rows[:n_val]))
    return FitSpec("test", train, val, rows[:n_val])


def slashes(n):
    """Noisy images of / and of its mirror image, and which is which."""
    label = np.arange(n) % 2
    slash = np.abs(np.subtract.outer(np.arange(32), np.arange(32))) < 4
    pixels = (np.where(label[:, None, None], slash, slash[:, ::-1]) * 150)[:, None]
    noise = np.random.default_rng(0).integers(0, 100, (n, 3, 32, 32))
    return (pixels + noise).astype(np.uint8), label


@pytest.mark.parametrize("resident_share", [0.5, 0], ids=["resident", "streamed"])
def test_the_resnet_learns_wherever_its_images_are_kept(resident_share, monkeypatch):
    monkeypatch.setattr(network, "RESIDENT_SHARE", resident_share)
    pixels, label = slashes(1001)
    [fitted] = ResNet("small", 8).fit(pixels, [spec_of(np.eye(2)[label], 64)], GPU)
    assert (fitted.predicted.argmax(1) == label[:64]).mean() > 0.95


def test_more_batches_in_an_epoch_bring_no_more_waits_for_the_device():
    def waits(n_images):
        pixels, label = slashes(n_images)
        torch.cuda.set_sync_debug_mode("warn")
        try:
            with warnings.catch_warnings(record=True, action="always") as caught:
                ResNet("small", 2).fit(pixels, [spec_of(np.eye(2)[label], 64)], GPU)
        finally:
            torch.cuda.set_sync_debug_mode("default")
        return sum("synchronizing" in str(each.message) for each in caught)

    waits(64 * 9)  # the first use of a kernel may wait
    assert 0 < waits(64 * 33) <= waits(64 * 9)


def test_an_interrupted_training_resumes(tmp_path, monkeypatch):
    pixels, label = slashes(1024)
    specs, setup = [spec_of(np.eye(2)[label], 64)], Setup("cuda", checkpoints=tmp_path)
    save, epochs = network.training.save, []

    def failing_once(path, arrays):
        save(path, arrays)
        epochs.append(len(arrays["errors"]))
        if epochs == [1, 2, 3]:
            raise KeyboardInterrupt

    monkeypatch.setattr(network.training, "save", failing_once)
    with pytest.raises(KeyboardInterrupt):
        ResNet("small", 6).fit(pixels, specs, setup)
    [fitted] = ResNet("small", 6).fit(pixels, specs, setup)
    assert epochs == [1, 2, 3, 4, 5, 6]
    assert (fitted.predicted.argmax(1) == label[:64]).mean() > 0.95


@pytest.mark.parametrize("model", [Heads(), Neighbours()], ids=["heads", "neighbours"])
def test_a_cheap_model_predicts_as_on_a_cpu(model):
    rng = np.random.default_rng(0)
    label = rng.integers(0, 5, 600)
    features = (rng.normal(size=(600, 5)) / 2 + np.eye(5)[label]).astype(np.float32)
    specs = [spec_of(np.eye(5, dtype=np.float32)[label], 100)]
    [on_gpu], [on_cpu] = (model.fit(features, specs, setup) for setup in (GPU, CPU))
    assert_allclose(on_gpu.predicted, on_cpu.predicted, atol=0.021)


def test_the_encoders_give_the_vectors_of_a_cpu(tmp_path):
    dino, bert = pictures.image_encoder(tmp_path / "dino"), pictures.text_encoder(tmp_path / "bert")
    files, texts = pa.array(map(pictures.noise, range(9))), pa.array(["red fox", "", "old cat"])
    assert_allclose(ImageEncoder(dino, "cuda")(files), ImageEncoder(dino, "cpu")(files), atol=0.05)
    assert_allclose(TextEncoder(bert, "cuda")(texts), TextEncoder(bert, "cpu")(texts), atol=0.05)


def test_the_recogniser_reads_new_lines():
    words = np.array(["".join(w) for w in np.random.default_rng(0).choice(list("kosx"), (120, 5))])
    rows = np.arange(120)
    train, val = (Examples(r, pa.array(words[r]), np.ones(len(r))) for r in (rows[20:], rows[:4]))
    inputs = LineInputs(pa.array(map(pictures.printed, words)))
    [fitted] = Recogniser("tiny", 16).fit(inputs, [FitSpec("test", train, val, rows[:20])], GPU)
    assert np.mean(fitted.predicted.to_pylist() == words[:20]) >= 0.9
