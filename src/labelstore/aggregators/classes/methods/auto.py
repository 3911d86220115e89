"""The default method."""

from labelstore.aggregators.classes.methods.dawid_skene import infer

__all__ = ["infer"]
