"""Giving each item its split. Within a scheme no item ever moves; a conflict starts a new one."""

from dataclasses import dataclass

import numpy as np

from labelstore.arrays import look_up
from labelstore.db import splits
from labelstore.db.session import Session
from labelstore.db.splits import Groups, Scheme
from labelstore.db.tasks import Task
from labelstore.engine.task_votes import TaskVotes
from labelstore.kernels.coding import Coded
from labelstore.kernels.hashing import text_keys, uniform
from labelstore.records import NONE, SPLITS, Codes, Keys, MethodOptions
from labelstore.settings import TaskSettings


@dataclass(frozen=True)
class StoredSplits:
    schemes: list[Scheme]
    scheme: Scheme | None
    """The newest one under the task's rule."""
    item_ids: Codes
    splits: Codes
    groups: Groups


@dataclass(frozen=True)
class Assignment:
    """The items that a scheme gains."""

    scheme: Scheme
    item_ids: Codes
    splits: Codes
    note: str | None = None


def read(session: Session, task: Task) -> StoredSplits:
    schemes = splits.schemes(session, task)
    scheme = next((s for s in reversed(schemes) if s.rule == rule_name(task.settings)), None)
    none = np.empty(0, np.int32)
    assigned = splits.assigned(session, task, scheme) if scheme else (none, none)
    return StoredSplits(schemes, scheme, *assigned, splits.groups(session, task))


def assign(task_votes: TaskVotes, stored: StoredSplits, options: MethodOptions) -> Assignment:
    settings = task_votes.task.settings
    before = _per_item(task_votes, stored.item_ids, stored.splits)
    if settings.split == "hash":
        fresh, after = _by_hash(task_votes, stored.groups, before)
    else:
        fresh = by_agreement(task_votes, options, settings.split == "agreement-control")
        after = np.where(before == NONE, fresh, before)
    placed = before != NONE
    if stored.scheme and (after == before)[placed].all():
        return Assignment(stored.scheme, task_votes.item_ids[~placed], after[~placed])

    rule = rule_name(settings)
    earlier = sum(scheme.rule == rule for scheme in stored.schemes)
    name = f"{rule}-v{earlier + 1}" if earlier else rule
    note = None
    if stored.scheme:
        moved = placed & (fresh != before)
        leaked = moved & (before == SPLITS.index("train"))
        note = (
            f"The attached groups or splits conflict with the split scheme {stored.scheme.name!r}, "
            f"so {name!r} takes its place: {moved.sum():,} items moved, {leaked.sum():,} of them "
            "out of train. Do not score earlier models on the new val and test."
        )
    return Assignment(Scheme(len(stored.schemes) + 1, name, rule), task_votes.item_ids, fresh, note)


def rule_name(settings: TaskSettings) -> str:
    """Such as `hash`, or `hash-seed3-70-15-15`."""
    parts: list[str] = [settings.split]
    if settings.split_seed and settings.split != "agreement":
        parts.append(f"seed{settings.split_seed}")
    percents = [f"{100 * ratio / sum(settings.split_ratios):g}" for ratio in settings.split_ratios]
    if settings.split == "hash" and percents != ["80", "10", "10"]:
        parts += percents
    return "-".join(parts)


def by_agreement(task_votes: TaskVotes, options: MethodOptions, control: bool) -> Codes:
    """The agreement split of Tarride et al. (2023). Its control shuffles the items' splits."""
    split: Codes = task_votes.task.kind.agreement_split(task_votes.votes, options).astype(np.int32)
    if control:
        voted = np.flatnonzero(np.diff(task_votes.votes.offsets))
        draws = uniform(task_votes.votes.item_keys[voted], task_votes.task.settings.split_seed)
        split[voted[np.argsort(draws)]] = np.sort(split[voted])
    return split


def group_keys(task_votes: TaskVotes, groups: Groups) -> Keys:
    """Per item: a fixed hash of its group's name, or of its own name if it has no group."""
    names = Coded.of(groups.names)
    group = _per_item(task_votes, groups.item_ids, names.codes)
    keys = task_votes.votes.item_keys.copy()
    keys[group != NONE] = text_keys(names.texts)[group[group != NONE]]
    return keys


def _by_hash(task_votes: TaskVotes, groups: Groups, before: Codes) -> tuple[Codes, Codes]:
    """Each item's split in a new scheme, and in the current one, whose splits are `before`."""
    settings = task_votes.task.settings
    bounds = np.cumsum(settings.split_ratios)[:-1] / sum(settings.split_ratios)
    draws = uniform(group_keys(task_votes, groups), settings.split_seed)
    hashed = np.searchsorted(bounds, draws, side="right").astype(np.int32)
    group = _per_item(task_votes, groups.item_ids, Coded.of(groups.names).codes)
    attached = _per_item(task_votes, groups.item_ids, groups.splits)
    fixed = _first_given(attached, _of_group(group, attached))
    return _first_given(fixed, hashed), _first_given(
        fixed, _of_group(group, before), before, hashed
    )


def _of_group(group: Codes, split: Codes) -> Codes:
    """Per item: its group's last split in SPLITS, so that a mixed group stays out of train."""
    last = np.full(group.max(initial=0) + 1, NONE, np.int32)
    np.maximum.at(last, group[group != NONE], split[group != NONE])
    return look_up(group, last)


def _first_given(first: Codes, *others: Codes) -> Codes:
    for other in others:
        first = np.where(first == NONE, other, first)
    return first


def _per_item(task_votes: TaskVotes, item_ids: Codes, values: Codes) -> Codes:
    spread = np.full(task_votes.votes.n_items + 1, NONE, np.int32)
    spread[task_votes.item_codes(item_ids)] = values  # retired items land in the spare place
    return spread[:-1]
