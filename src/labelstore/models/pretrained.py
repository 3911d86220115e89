"""Loading and running Hugging Face models. Weights are safetensors, and no remote code runs."""

from __future__ import annotations

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from huggingface_hub.errors import RepositoryNotFoundError, RevisionNotFoundError

from labelstore.errors import InputError, UnavailableError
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
    model = _load(_weights, name)
    # Of a model with two halves, such as CLIP, the half that reads this content.
    model = getattr(model, "vision_model" if reads == "pixel_values" else "text_model", model)
    if model.main_input_name != reads:
        content = "image" if reads == "pixel_values" else "text"
        raise InputError(
            f"The encoder {name!r} does not read {content}s. "
            f"Set `{content}_encoder` in labelstore.toml to one that does."
        )
    return (model.get_encoder() if model.config.is_encoder_decoder else model).to(device).eval()


def _weights(name: str, **where: Any) -> Any:
    return transformers.AutoModel.from_pretrained(
        name, use_safetensors=True, trust_remote_code=False, dtype=torch.float32, **where
    )


def _tokenizer(name: str, **where: Any) -> Any:
    return transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False, **where)


def _preprocessing(name: str, **where: Any) -> Any:
    """Only the file: transformers' image processors need torchvision."""
    path = transformers.utils.cached_file(name, "preprocessor_config.json", **where)
    return json.loads(Path(str(path)).read_bytes())


@lru_cache(4)
def _load(loader: Callable[..., Any], name: str) -> Any:
    """From this machine if it can be, so that a night needs no network and meets no new weights."""
    is_folder = Path(name).is_dir()
    repository, _, revision = (name, "", "") if is_folder else name.partition("@")
    load = partial(loader, repository, revision=revision or "main")
    if not is_folder:
        with suppress(OSError, ValueError):
            return load(local_files_only=True)
        if loader is _weights:
            log.info("Downloading the encoder %s.", name)
    try:
        return load()
    except Exception as error:  # transformers, its HTTP client and safetensors share no root
        permanent = is_folder or isinstance(error.__cause__ or error, _WRONG_NAME)
        raise (InputError if permanent else UnavailableError)(
            f"The encoder {name!r} could not be loaded: {str(error).strip().splitlines()[0]}\n"
            "Check its name and the network, or go on without downloading:\n"
            "  - copy the model to a folder, and set `image_encoder` or `text_encoder` in "
            "labelstore.toml to it\n"
            "  - attach numeric features of your own\n"
            "  - for images, train from scratch with `labelstore run --model resnet`"
        ) from error
