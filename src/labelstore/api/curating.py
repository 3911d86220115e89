"""Correcting the store: decisions, bans, class edits and undone imports."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from labelstore.api.base import Verbs
from labelstore.db import listings
from labelstore.db.annotations import task_of_batch
from labelstore.errors import InputError
from labelstore.steps import curate
from labelstore.steps.curate import Edit, Effect, Verdict

if TYPE_CHECKING:
    import pandas as pd

    from labelstore.db.verdicts import Action


class CuratingVerbs(Verbs):
    def decide(
        self,
        item: str,
        *,
        accept: bool = False,
        label: str | Sequence[str] | None = None,
        remove: bool = False,
        undo: bool = False,
        reviewer: str | None = None,
        note: str | None = None,
        task: str | None = None,
    ) -> str | None:
        """Settle an item's label, above votes and gold. Returns the label that it has now."""
        chosen: dict[Action, bool] = {
            "accept": accept,
            "label": label is not None,
            "remove": remove,
            "undo": undo,
        }
        actions = [action for action, given in chosen.items() if given]
        if len(actions) != 1:
            raise InputError("Give one of --accept, --label, --remove and --undo.")
        verdict = Verdict(str(item), actions[0], label, reviewer, note)
        with self._workspace.db.kept_open(idle_seconds=1):  # opening takes longer than deciding
            found = self._workspace.task(task)
            with self._workspace.db.write() as session:
                curate.decide(session, found, [verdict])
                return listings.label_of(session, found, verdict.item)

    def annotators(self, task: str | None = None) -> pd.DataFrame:
        """The task's rows of `annotator_quality`, the likeliest spammers first."""
        found = self._workspace.task(task)
        with self._workspace.db.read() as session:
            return listings.annotators(session, found).to_pandas()

    def classes(self, task: str | None = None) -> pd.DataFrame:
        """The task's classes, with their numbers, votes and agreement."""
        found = self._workspace.task(task)
        with self._workspace.db.read() as session:
            return listings.classes(session, found).to_pandas()

    def ban(self, *annotators: str, task: str | None = None, dry_run: bool = False) -> Effect:
        """Stop counting these annotators' votes, past and future."""
        return self._edit(task, dry_run, curate.ban, annotators, True)

    def unban(self, *annotators: str, task: str | None = None, dry_run: bool = False) -> Effect:
        """Count these annotators' votes again."""
        return self._edit(task, dry_run, curate.ban, annotators, False)

    def add_class(
        self,
        name: str,
        *,
        before: str | None = None,
        task: str | None = None,
        dry_run: bool = False,
    ) -> Effect:
        """Add a class at the end of the list, or `before` another."""
        return self._edit(task, dry_run, curate.add_class, name, before)

    def rename_class(
        self, old: str, new: str, *, task: str | None = None, dry_run: bool = False
    ) -> Effect:
        """Rename a class. It keeps its number, and files may go on using the old name."""
        return self._edit(task, dry_run, curate.rename_class, old, new)

    def merge_classes(
        self, *names: str, into: str, task: str | None = None, dry_run: bool = False
    ) -> Effect:
        """Count votes for these classes as votes for `into`."""
        return self._edit(task, dry_run, curate.merge_classes, names, into)

    def undo_class_edit(self, *, task: str | None = None, dry_run: bool = False) -> Effect:
        """Take back the last add, rename or merge that still stands."""
        return self._edit(task, dry_run, curate.undo_class_edit)

    def undo_import(self, batch: int, *, dry_run: bool = False) -> Effect:
        """Retract the votes and gold of a batch. Its rows stay in `annotations`."""
        with self._workspace.db.read() as session:
            task = task_of_batch(session, batch)
        return self._edit(task, dry_run, curate.undo_import, batch)

    def _edit(
        self, task: str | None, dry_run: bool, edit: Callable[..., Edit], *arguments: Any
    ) -> Effect:
        found = self._workspace.task(task)
        return curate.apply(self._workspace, found, edit(found, *arguments), dry_run)
