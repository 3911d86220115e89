"""A real encoder, by name, from a Hugging Face cache that starts empty."""

import os
import shutil
import socket

import numpy as np
import pyarrow as pa
import pytest
from huggingface_hub import close_session
from numpy.testing import assert_array_equal

from labelstore.errors import InputError, UnavailableError
from labelstore.models import pretrained
from labelstore.models.encoders import TextEncoder

NAME = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["the sun is shining", "bright and sunny today", "my tax is overdue"]
TOKENIZER = ("tokenizer*", "vocab.txt", "special_tokens_map.json")


def encoded(cache, offline=False):
    """The vectors that a new process would get from this cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(cache))
        patch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", offline)
        for remembered in (pretrained._model, pretrained._load, pretrained._downloaded):
            remembered.cache_clear()
        return TextEncoder(NAME)(pa.array(TEXTS))


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """A cache that one call has filled, and that call's vectors."""
    cache = tmp_path_factory.mktemp("hub")
    try:
        return cache, encoded(cache)
    except UnavailableError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


def part_of(cache, folder, *lost):
    return shutil.copytree(cache, folder, symlinks=True, ignore=shutil.ignore_patterns(*lost))


def test_the_first_call_on_a_new_machine_reads_the_words(first):
    cache, vectors = first
    sun, sunny, tax = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    assert sun @ sunny > sun @ tax + 0.3
    (snapshot,) = cache.glob("*/snapshots/*")
    assert {path.suffix for path in snapshot.iterdir()} == {".json", ".safetensors", ".txt"}


def test_a_warm_cache_gives_the_same_and_asks_no_server(first, monkeypatch):
    cache, vectors = first
    close_session()  # or it would use a connection that is already open
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("It used the network."))
    assert_array_equal(encoded(cache), vectors)


@pytest.mark.parametrize(
    "lost",
    [["tokenizer_config.json"], ["model.safetensors"], [*TOKENIZER, "trees"]],
    ids=["interrupted", "interrupted in the weights", "weights alone, with no list of files"],
)
def test_a_partial_cache_is_completed(first, tmp_path, lost):
    cache, vectors = first
    partial = part_of(cache, tmp_path / "hub", *lost)
    assert names_in(partial) < names_in(cache)
    assert_array_equal(encoded(partial), vectors)
    assert names_in(partial) == names_in(cache)


def test_offline_a_whole_cache_from_another_program_is_used_and_a_partial_one_is_not(
    first, tmp_path
):
    cache, vectors = first
    assert_array_equal(encoded(part_of(cache, tmp_path / "whole", "trees"), offline=True), vectors)
    with pytest.raises(InputError, match=r"(?s)tokenizer is missing.*network"):
        encoded(part_of(cache, tmp_path / "unlisted", *TOKENIZER, "trees"), offline=True)
    with pytest.raises(UnavailableError, match="incomplete"):
        encoded(part_of(cache, tmp_path / "listed", *TOKENIZER), offline=True)


def names_in(cache):
    return {path.name for path in cache.glob("*/snapshots/*/*")}
