"""Choosing the device to train on."""

import torch

from labelstore.errors import InputError


def torch_device(name: str) -> torch.device:
    """The named device; `auto` is CUDA when present."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.ones(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f"The device {name!r} cannot be used here: {str(error).splitlines()[0]} "
            "Leave out --device to use CUDA when present and the CPU otherwise."
        ) from error
