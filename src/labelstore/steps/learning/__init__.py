"""The arithmetic of `train`, `flag` and `compare`, in one module for each shape of label."""

from importlib import import_module
from typing import cast

from labelstore.kinds import Kind
from labelstore.steps.learning.records import Learning


def for_kind(kind: Kind) -> Learning:
    return cast(Learning, import_module(f"{__name__}.{kind.shape}"))
