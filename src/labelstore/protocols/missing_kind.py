"""Stands in for a kind whose package is not installed, so that the store's other tasks work."""

from typing import Any, NoReturn

from labelstore.errors import InputError
from labelstore.protocols.kind import Kind


class MissingKind(Kind):
    """Its tasks can be queried, copied, renamed and deleted."""

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise InputError(
            f"This task has labels of the kind {self.name!r}, which no installed package provides. "
            "Install that package, or name another --task."
        )

    encode = aggregate = measure = same = _refuse
    methods = learner = card = exports = property(_refuse)
