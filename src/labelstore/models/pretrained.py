"""Loading and running Hugging Face models. Weights are safetensors, and no remote code runs."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from huggingface_hub import get_cached_repo_tree, snapshot_download
from huggingface_hub.errors import (
    CachedRepoTreeNotFoundError,
    LocalEntryNotFoundError,
    RepositoryNotFoundError,
    RevisionNotFoundError,
)

from labelstore.errors import InputError, LabelstoreError, UnavailableError
from labelstore.models import images
from labelstore.models.devices import torch_device
from labelstore.models.training import mixed_precision, send
from labelstore.progress import log
from labelstore.records import Floats

MAX_TOKENS = 512
TOKENS_PER_BATCH = {"cpu": 2048, "gpu": 32_768}
"""On a CPU, a batch is fastest while its activations stay in the cache."""
PIXELS_PER_TOKEN = 14 * 14
_WRONG_NAME = (RepositoryNotFoundError, RevisionNotFoundError, ValueError)
_NEEDED_FILES = ["*.json", "model*.safetensors", "*.txt", "*.model", "*.spm", "*.codes"]
"""Settings, weights, and the forms that a tokenizer's vocabulary takes."""
_UNUSED_WEIGHTS = re.compile("pooler|mask_token")
"""Many checkpoints lack these, and no embedding depends on them."""


def encode_images(files: list[bytes], name: str, device_name: str, side: int | None) -> Floats:
    """A transformer's first token beside the mean of its tokens, or a convolutional net's mean."""
    device = torch_device(device_name)
    model, recipe = _model(name, device, "pixel_values"), _load(_preprocessing, name)
    sizes = recipe.get("crop_size") or recipe.get("size") or 224
    side = side or (min(filter(None, sizes.values())) if isinstance(sizes, dict) else sizes)
    mean, spread = (
        255 * torch.tensor(recipe.get(key, 0.5), device=device).view(-1, 1, 1)
        for key in ("image_mean", "image_std")
    )
    step = max(_batch_tokens(device) * PIXELS_PER_TOKEN // side**2, 1)
    vectors = []
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        squares = pool.map(partial(images.square, size=side), files)
        for start in range(0, len(files), step):
            pixels = np.stack([next(squares) for _ in files[start : start + step]])
            with torch.inference_mode(), mixed_precision(device):
                maps = model((send(pixels, device) - mean) / spread).last_hidden_state.float()
            parts = [maps.mean((2, 3))] if maps.ndim == 4 else [maps[:, 0], maps.mean(1)]
            vectors.append(torch.cat(parts, dim=1))
    return torch.cat(vectors).cpu().numpy()


def encode_texts(texts: list[str], name: str, device_name: str) -> Floats:
    device = torch_device(device_name)
    model = _model(name, device, "input_ids")
    tokenizer = _load(_tokenizer, name)
    positions = getattr(model.config, "max_position_embeddings", MAX_TOKENS)
    limit = min(MAX_TOKENS, tokenizer.model_max_length, positions)
    vectors = np.zeros((len(texts), model.config.hidden_size), np.float32)
    tokens = tokenizer(texts, truncation=True, max_length=limit)["input_ids"] if texts else []
    # Batches hold texts of one length: padding would cost time, and make a text's rounding
    # errors depend on the texts beside it.
    lengths = np.array([len(text) for text in tokens])
    for length in np.unique(lengths[lengths > 0]):
        alike = np.flatnonzero(lengths == length)
        for batch in np.array_split(alike, len(alike) * length // _batch_tokens(device) + 1):
            with torch.inference_mode(), mixed_precision(device):
                states = model(send(np.array([tokens[i] for i in batch]), device)).last_hidden_state
            vectors[batch] = states.float().mean(1).cpu().numpy()
    return vectors


def _batch_tokens(device: torch.device) -> int:
    return TOKENS_PER_BATCH["cpu" if device.type == "cpu" else "gpu"]


@lru_cache(2)
def _model(name: str, device: torch.device, reads: str) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    whole, report = _load(_weights, name)
    # Of a model with two halves, such as CLIP, the half that reads this content.
    model = getattr(whole, "vision_model" if reads == "pixel_values" else "text_model", whole)
    if model.main_input_name != reads:
        content = "image" if reads == "pixel_values" else "text"
        raise InputError(
            f"The encoder {name!r} does not read {content}s. "
            f"Set `{content}_encoder` in labelstore.toml to one that does."
        )
    model = model.get_encoder() if model.config.is_encoder_decoder else model
    # transformers fills in missing weights at random, and only logs it.
    used = set(model.parameters())
    for key, weight in whole.named_parameters():
        if key in report["missing_keys"] and weight in used and not _UNUSED_WEIGHTS.search(key):
            raise _failure(InputError, name, f"its weights are incomplete: {key} is missing.")
    return model.to(device).eval()


def _weights(folder: Path) -> Any:
    return transformers.AutoModel.from_pretrained(
        folder,
        use_safetensors=True,
        trust_remote_code=False,
        dtype=torch.float32,
        output_loading_info=True,
    )


def _tokenizer(folder: Path) -> Any:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    # Without its files, transformers makes a tokenizer that reads every word as unknown. A real
    # one may still be a little smaller than the model's vocabulary, which is often padded.
    if 2 * len(tokenizer) < getattr(config.get_text_config(), "vocab_size", 0):
        raise ValueError(
            f"its tokenizer is missing. {folder} needs the model's tokenizer.json or vocabulary."
        )
    return tokenizer


def _preprocessing(folder: Path) -> Any:
    """Only the file: transformers' image processors need torchvision."""
    return json.loads((folder / "preprocessor_config.json").read_bytes())


@lru_cache(4)
def _load(loader: Callable[[Path], Any], name: str) -> Any:
    folder = Path(name) if Path(name).is_dir() else _downloaded(name)
    try:
        return loader(folder)
    except Exception as error:  # transformers, tokenizers and safetensors share no root
        raise _failure(InputError, name, error) from error


@lru_cache(2)
def _downloaded(name: str) -> Path:
    """The local copy if there is one, so that a run needs no network and the weights stay fixed."""
    repository, _, revision = name.partition("@")
    revision = revision or "main"
    fetch = partial(
        snapshot_download,
        repository,
        revision=revision,
        allow_patterns=_NEEDED_FILES,
        ignore_patterns="*/*",
    )
    try:
        with suppress(CachedRepoTreeNotFoundError, LocalEntryNotFoundError):
            # Without the repository's list of files, `fetch` would accept a partial download.
            get_cached_repo_tree(repository, revision=revision)
            return Path(fetch(local_files_only=True))
        log.info("Downloading the encoder %s.", name)
        return Path(fetch())
    except Exception as error:  # the Hub's errors and its HTTP client's share no root
        kind = InputError if isinstance(error, _WRONG_NAME) else UnavailableError
        raise _failure(kind, name, error) from error


def _failure(kind: type[LabelstoreError], name: str, reason: object) -> LabelstoreError:
    first_line = str(reason).strip().partition("\n")[0]
    return kind(
        f"The encoder {name!r} could not be loaded: {first_line}\n"
        "Check its name and the network, or go on without downloading:\n"
        "  - copy the whole model to a folder, and set `image_encoder` or `text_encoder` in "
        "labelstore.toml to it\n"
        "  - attach numeric features of your own\n"
        "  - for images, train from scratch with `labelstore run --model resnet`"
    )
