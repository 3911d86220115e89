"""Attaching what items look like."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from labelstore.api.base import Verbs, as_source

if TYPE_CHECKING:
    from labelstore.steps.attach import Attached
    from labelstore.steps.content import ItemContent


class ContentVerbs(Verbs):
    def attach(self, source: Any, *, task: str | None = None, **options: Any) -> Attached:
        """Add a folder of images, or a table or frame of images, texts, features, groups or splits.

        The keywords are the command's options, such as `features`, `predictions` and `skip_bad`.
        """
        from labelstore.steps.attach import AttachOptions, attach

        with self._workspace.db.in_one_go():
            chosen = self._workspace.task(task)
            return attach(self._workspace, chosen, as_source(source), AttachOptions(**options))

    def detach(self, what: str, *, task: str | None = None) -> int:
        """Remove all `images`, `texts` or `features`, or the predictions of this name."""
        from labelstore.steps.attach import detach

        return detach(self._workspace, self._workspace.task(task), what)

    def content(self, item: str, *, task: str | None = None) -> ItemContent:
        """One item's text and image."""
        from labelstore.steps.content import of_item

        return of_item(self._workspace, self._workspace.task(task), str(item))
