"""Whole tasks, and erasing a task or a person's name."""

from __future__ import annotations

from typing import TYPE_CHECKING

from labelstore.api.base import Verbs

if TYPE_CHECKING:
    from labelstore.steps.erasing import Erased
    from labelstore.steps.forgetting import Forgotten
    from labelstore.steps.task_edits import TaskSize


class TaskVerbs(Verbs):
    def task_sizes(self) -> list[TaskSize]:
        """Each task's name and kind, and how much it holds."""
        from labelstore.steps import task_edits

        return task_edits.sizes(self._workspace)

    def rename_task(self, old: str, new: str) -> None:
        """Give a task another name, in the settings and their jobs too. No result changes."""
        from labelstore.steps import task_edits

        task_edits.rename(self._workspace, old, new)

    def delete_task(self, name: str, *, yes: bool = False) -> Erased:
        """Erase a task from every file of the store. Without `yes`, it raises and says how much."""
        from labelstore.steps import task_edits

        return task_edits.delete(self._workspace, name, yes)

    def forget(self, annotator: str, *, task: str | None = None) -> Forgotten:
        """Replace a name by a random one in every file of the store. The votes stay.

        It acts on all tasks unless `task` is given.
        """
        from labelstore.steps import forgetting

        return forgetting.forget(self._workspace, str(annotator), task)
