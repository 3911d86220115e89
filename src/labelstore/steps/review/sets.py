"""A set's evidence is that of each of its classes."""

from labelstore.steps.review.classes import evidence

__all__ = ["evidence"]
