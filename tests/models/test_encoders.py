import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import safetensors.torch
import torch
import transformers
from numpy.testing import assert_allclose, assert_array_equal

from labelstore.errors import InputError, UnavailableError
from labelstore.models import images
from labelstore.models.embeddings import embed
from labelstore.models.encoders import ImageEncoder, TextEncoder
from labelstore.models.executor import Local
from tests.support import pictures


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return pictures.text_encoder(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="module")
def dino(tmp_path_factory):
    return pictures.image_encoder(tmp_path_factory.mktemp("dino"))


def cached(encoder, contents, cache):
    """The embeddings, and the contents that had to be read for them."""
    column, asked = pa.array(contents, pa.binary()), []
    hashes = np.array([hashlib.md5(each).digest() for each in column.to_pylist()], "S16")

    def read(rows):
        asked.extend(contents[row] for row in rows)
        return pa.array([contents[row] for row in rows])

    return embed(encoder, hashes, np.ones(len(hashes)), read, cache, Local()), asked


def test_a_text_is_the_mean_of_its_tokens_whatever_its_neighbours(bert):
    texts = ["red fox", "", "a much longer text than that", "old cat", "x " * 500]
    model = transformers.AutoModel.from_pretrained(bert)
    tokenizer = transformers.AutoTokenizer.from_pretrained(bert)
    for text, vector in zip(texts, TextEncoder(bert)(pa.array(texts)), strict=True):
        tokens = tokenizer(text, return_tensors="pt", truncation=True, max_length=64)
        assert_allclose(vector, model(**tokens).last_hidden_state[0].mean(0).detach(), atol=0.02)


def test_an_image_is_normalised_as_its_encoder_asks(dino):
    files = [pictures.noise(0, (50, 9)), pictures.noise(1, (1, 1))]
    pixels = torch.tensor(np.stack([images.square(file, 28) for file in files])) / 255
    pixels = (pixels - torch.tensor([0.5, 0.4, 0.3]).view(3, 1, 1)) / 0.5
    expected = transformers.AutoModel.from_pretrained(dino)(pixels).pooler_output.detach()
    assert_allclose(ImageEncoder(dino)(pa.array(files))[:, :16], expected, atol=0.05)


def test_only_new_content_is_encoded_and_only_once(bert, tmp_path):
    first, asked = cached(TextEncoder(bert), ["a", "b", "a"], tmp_path)
    assert asked == ["a", "b"]
    second, asked = cached(TextEncoder(bert, "cpu"), ["c", "b", "a"], tmp_path)
    assert asked == ["c"]
    assert_array_equal(second[1:], first[1:])
    assert_allclose(second, TextEncoder(bert)(pa.array(["c", "b", "a"])), atol=0.02)


def test_many_pieces_come_back_in_the_order_asked(dino, tmp_path, monkeypatch):
    monkeypatch.setattr(ImageEncoder, "rows_per_piece", 2)
    files = [pictures.noise(seed) for seed in range(41)]
    vectors, _ = cached(ImageEncoder(dino), files, tmp_path)
    assert_allclose(vectors, ImageEncoder(dino)(pa.array(files)), atol=0.02)


def test_another_size_or_a_changed_model_is_encoded_anew(dino, tmp_path):
    files = [pictures.noise(0)]
    cached(ImageEncoder(dino), files, tmp_path)
    assert cached(ImageEncoder(dino, side=56), files, tmp_path)[1] == files
    os.utime(Path(dino, "model.safetensors"), (0, 0))
    assert cached(ImageEncoder(dino), files, tmp_path)[1] == files


def test_a_full_cache_needs_neither_torch_nor_transformers(bert, tmp_path):
    hashes = np.array([b"a"])
    embed(TextEncoder(bert), hashes, np.ones(1), lambda _: pa.array(["a"]), tmp_path, Local())
    script = f"""
import pathlib, sys, numpy as np
from labelstore.models.embeddings import embed
from labelstore.models.encoders import TextEncoder
cache = pathlib.Path({str(tmp_path)!r})
assert embed(TextEncoder({bert!r}), np.array([b"a"]), np.ones(1), None, cache, None).any()
assert not {{"torch", "transformers"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_without_a_network_the_error_names_the_ways_on(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(UnavailableError, match=r"(?s)folder.*features.*--model resnet"):
        ImageEncoder("example/never-downloaded")(pa.array([pictures.noise(0)]))


def test_a_folder_with_no_model_or_the_wrong_kind_is_refused(bert, tmp_path):
    with pytest.raises(InputError, match="could not be loaded"):
        TextEncoder(str(tmp_path))(pa.array(["a"]))
    with pytest.raises(InputError, match="does not read images"):
        ImageEncoder(bert)(pa.array([pictures.noise(0)]))


@pytest.mark.parametrize("lost", ["tokenizer*", "tokenizer.json"])
def test_a_folder_without_its_tokenizer_is_refused(bert, tmp_path, lost):
    folder = shutil.copytree(bert, tmp_path / "bert", ignore=shutil.ignore_patterns(lost))
    with pytest.raises(InputError, match="its tokenizer is missing"):
        TextEncoder(str(folder))(pa.array(["a"]))


def test_a_folder_without_its_preprocessing_is_refused(dino, tmp_path):
    folder = shutil.copytree(dino, tmp_path / "dino", ignore=shutil.ignore_patterns("prep*"))
    with pytest.raises(InputError, match="preprocessor_config"):
        ImageEncoder(str(folder))(pa.array([pictures.noise(0)]))


def test_missing_weights_are_refused_unless_no_embedding_depends_on_them(bert, tmp_path):
    def without(part):
        file = shutil.copytree(bert, tmp_path / part) / "model.safetensors"
        kept = {k: v for k, v in safetensors.torch.load(file.read_bytes()).items() if part not in k}
        safetensors.torch.save_file(kept, file)
        return TextEncoder(str(file.parent))

    texts = pa.array(["red fox"])
    assert_array_equal(without("pooler")(texts), TextEncoder(bert)(texts))
    with pytest.raises(InputError, match=r"incomplete: .*query"):
        without("query")(texts)


def test_pickled_weights_are_never_loaded(bert, tmp_path):
    model = transformers.AutoModel.from_pretrained(bert)
    model.config.save_pretrained(tmp_path)
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(InputError, match="safetensors"):
        TextEncoder(str(tmp_path))(pa.array(["a"]))
