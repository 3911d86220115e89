"""People's corrections: decisions, bans, class edits and undone imports. Each can be undone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from labelstore.arrays import look_up, to_arrow, to_numpy, to_strings
from labelstore.class_list import ClassList
from labelstore.db import annotations, classes, history, names, runs, verdicts, votes
from labelstore.db.events import Event
from labelstore.db.session import Session, storable
from labelstore.db.tasks import Task
from labelstore.db.verdicts import Action
from labelstore.db.votes import VoteRows
from labelstore.engine import running
from labelstore.engine.task_votes import TaskVotes, method_options
from labelstore.engine.workspace import Workspace
from labelstore.errors import InputError
from labelstore.kernels.coding import tidy
from labelstore.protocols.kind import Typed
from labelstore.records import NONE, Codes
from labelstore.steps import aggregate

Edit = Callable[[Session], str]
"""Changes the records, and says what it did."""

# An event lists this many verdicts, and this many characters of each text.
_MAX_LISTED, _MAX_SHOWN = 50, 100


@dataclass(frozen=True)
class Verdict:
    """What a reviewer says about an item. Once it is recorded, it is a decision."""

    item: str
    action: Action
    label: str | Sequence[str] | None = None
    reviewer: str | None = None
    note: str | None = None

    def __post_init__(self) -> None:
        labels = self.label if isinstance(self.label, list | tuple) else [self.label]
        for text in (self.item, *labels, self.reviewer, self.note):
            storable(str(text))

    def __str__(self) -> str:
        text = f"{self.action} {_cut(self.item)}"
        if self.action != "label" or self.label is None:
            return text
        is_set = isinstance(self.label, list | tuple)
        label = f"[{', '.join(map(str, self.label))}]" if is_set else str(self.label)
        return f"{text} as {_cut(label)}"


@dataclass(frozen=True)
class Effect:
    """What an edit did to the labels, or in a dry run would do."""

    description: str
    labels_changed: int | None
    """None where the task has no labels yet."""
    items_left_without_votes: int | None


def decide(session: Session, task: Task, given: Sequence[Verdict]) -> None:
    """Record verdicts on distinct items, all or none."""
    item_ids = names.item_ids(session, task, to_strings([verdict.item for verdict in given]))
    decide_on(session, task, item_ids, given)


def decide_on(session: Session, task: Task, item_ids: Codes, given: Sequence[Verdict]) -> None:
    """As `decide`, for a caller who has the ids. This saves a scan of all item names."""
    if len(np.unique(item_ids)) < len(item_ids):
        twice = given[int((item_ids == np.bincount(item_ids).argmax()).argmax())]
        raise InputError(f"Item {twice.item!r} has two verdicts. Keep one.")
    actions = np.array([verdict.action for verdict in given])
    value_ids = np.full(len(given), NONE, np.int32)
    removed = actions == "remove"

    if len(rows := np.flatnonzero(actions == "label")):
        value_ids[rows] = _values(session, task, [given[row] for row in rows.tolist()])
    if len(rows := np.flatnonzero(actions == "accept")):
        value_ids[rows] = verdicts.current_values(session, task, item_ids[rows])
        if len(unlabelled := rows[value_ids[rows] == NONE]):
            raise InputError(
                f"Item {given[unlabelled[0]].item!r} has no label to accept. "
                "Give it one with --label, or run `labelstore run aggregate` first."
            )
    if len(rows := np.flatnonzero(actions == "undo")):
        in_force = verdicts.decisions_in_force(session, task, item_ids[rows])
        for row in rows.tolist():
            if not (earlier := in_force[int(item_ids[row])]):
                raise InputError(f"Item {given[row].item!r} has no decision to undo.")
            if len(earlier) > 1:
                value_ids[row], removed[row] = earlier[-2], earlier[-2] == NONE

    reviewers, notes = [v.reviewer for v in given], [v.note for v in given]
    detail = ", ".join(map(str, given[:_MAX_LISTED]))
    detail += f" and {len(given) - _MAX_LISTED:,} more" if len(given) > _MAX_LISTED else ""
    verdicts.add_decisions(
        session, task, item_ids, actions.tolist(), value_ids, removed, reviewers, notes, detail
    )


def _cut(text: str) -> str:
    return text if len(text) <= _MAX_SHOWN else f"{text[: _MAX_SHOWN - 3]}..."


def _values(session: Session, task: Task, given: Sequence[Verdict]) -> Codes:
    """The labels' value ids. The class list is closed here, so that a typo adds no class."""
    class_list = ClassList(classes.read(session, task).entries, closed=True)
    labels = task.kind.parse(["" if verdict.label is None else verdict.label for verdict in given])
    typed = Typed(labels, np.ones(len(given), bool), lambda: np.arange(len(given)))
    values = task.kind.encode(typed, class_list).values
    if (values.codes == NONE).any():
        item = given[int(values.codes.argmin())].item
        raise InputError(f"The label for item {item!r} is blank. Give one, or remove the item.")
    return look_up(values.codes, names.add_values(session, task, values.texts, class_list))


def ban(task: Task, annotators: Sequence[str], banned: bool) -> Edit:
    def edit(session: Session) -> str:
        ids = names.annotator_ids(session, task, to_strings(annotators))
        detail = f"{'ban' if banned else 'unban'} {', '.join(annotators)}"
        changed = verdicts.set_banned(session, task, ids, banned, detail)
        return detail if changed else f"{detail} (so already)"

    return edit


def edit_classes(
    task: Task, event: Event, detail: str, change: Callable[[ClassList], ClassList]
) -> Edit:
    def edit(session: Session) -> str:
        task.kind.check_classes(before := classes.read(session, task))
        task.kind.check_classes(edited := change(before))
        history.record(session, task, classes.edit(session, task, edited, event, detail), event)
        return detail

    return edit


def add_class(task: Task, name: str, before: str | None) -> Edit:
    return edit_classes(task, Event.CLASS_ADD, f"add {name}", lambda c: c.add(tidy(name), before))


def rename_class(task: Task, old: str, new: str) -> Edit:
    detail = f"rename {old} to {new}"
    return edit_classes(task, Event.CLASS_RENAME, detail, lambda c: c.rename(tidy(old), tidy(new)))


def merge_classes(task: Task, merged: Sequence[str], into: str) -> Edit:
    detail, tidied = f"merge {', '.join(merged)} into {into}", [tidy(name) for name in merged]
    return edit_classes(task, Event.CLASS_MERGE, detail, lambda c: c.merge(tidied, tidy(into)))


def undo_class_edit(task: Task) -> Edit:
    def edit(session: Session) -> str:
        revision, detail = classes.undo_edit(session, task)
        history.record(session, task, revision, Event.CLASS_UNDO)
        return f"undo {detail}"

    return edit


def undo_import(task: Task, batch: int) -> Edit:
    def edit(session: Session) -> str:
        annotations.task_of_batch(session, batch)
        revision = annotations.undo(session, task, batch)
        # In a task with a consensus, the next aggregation records the changed labels.
        if runs.last_success(session, task, "aggregate") is None:
            history.record(session, task, revision, Event.UNDO)
        classes.drop_unused(session, task)
        if later := annotations.leaning_on(session, task, batch):
            return (
                f"undo batch {batch} (rows of {', '.join(later)} were skipped as old; "
                "import those files again to keep any that only this batch stored)"
            )
        return f"undo batch {batch}"

    return edit


def apply(workspace: Workspace, task: Task, edit: Edit, dry_run: bool) -> Effect:
    """Make an edit and bring the labels up to date, or only say what that would do."""
    database = workspace.db
    if dry_run:
        with database.rehearse() as session:
            before = votes.read(session, task)
            description = edit(session)
            after = votes.read(session, task)
        item_ids = to_numpy(before.items["item_id"])
        old, new = (_labels(workspace, task, stored, item_ids) for stored in (before, after))
        changed = to_numpy(old.is_valid()) & ~task.kind.same(
            old, new, method_options(workspace, task)
        )
        emptied = np.setdiff1d(to_numpy(before.votes["item_id"]), to_numpy(after.votes["item_id"]))
        return Effect(description, int(changed.sum()), len(emptied))

    with database.read() as session:
        has_labels = runs.last_success(session, task, "aggregate") is not None
    if not has_labels:
        with database.write(publish=True) as session:
            return Effect(edit(session), None, None)
    with database.in_one_go():
        # New votes are aggregated first, so that only the edit causes the changes counted below.
        running.run(workspace, task, aggregate.STEP)
        with database.write() as session:
            since, voted = history.latest(session), votes.n_items_voted_on(session, task)
            description = edit(session)
            emptied_items = max(voted - votes.n_items_voted_on(session, task), 0)
        running.run(workspace, task, aggregate.STEP)
        with database.read() as session:
            return Effect(description, history.n_changed_since(session, task, since), emptied_items)


def _labels(workspace: Workspace, task: Task, stored: VoteRows, item_ids: Codes) -> pa.Array:
    """The label that these votes give to each of the items."""
    crowd = TaskVotes.of(task, stored)
    consensus = aggregate.outcome_of(crowd, method_options(workspace, task)).consensus
    codes = np.where(crowd.known == NONE, consensus.label, crowd.known)
    removed = stored.decisions.filter(stored.decisions["value_id"].is_null())
    codes[crowd.item_codes(to_numpy(removed["item_id"]))] = NONE
    codes = look_up(crowd.item_codes(item_ids), codes)
    texts = [crowd.votes.labels.texts, consensus.new_texts or to_strings([])]
    every = pa.concat_arrays([part.cast(pa.large_string()) for part in texts])
    return every.take(to_arrow(codes, codes == NONE))
