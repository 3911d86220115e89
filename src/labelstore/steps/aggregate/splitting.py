"""Giving each item its split. Within a scheme no item ever moves; a conflict starts a new one."""

from dataclasses import dataclass

import numpy as np

from labelstore.arrays import look_up
from labelstore.db import splits
from labelstore.db.session import Session
from labelstore.db.splits import Groups, Scheme
from labelstore.db.tasks import Task
from labelstore.engine.crowd import TaskVotes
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


def assign(crowd: TaskVotes, stored: StoredSplits, options: MethodOptions) -> Assignment:
    settings = crowd.task.settings
    before = _per_item(crowd, stored.item_ids, stored.splits)
    if settings.split == "hash":
        fresh, after = _by_hash(crowd, stored.groups, before)
    else:
        fresh = by_agreement(crowd, options, settings.split == "agreement-control")
        after = np.where(before == NONE, fresh, before)
    placed = before != NONE
    if stored.scheme and (after == before)[placed].all():
        return Assignment(stored.scheme, crowd.item_ids[~placed], after[~placed])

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
    return Assignment(Scheme(len(stored.schemes) + 1, name, rule), crowd.item_ids, fresh, note)


def rule_name(settings: TaskSettings) -> str:
    """Such as `hash`, or `hash-seed3-70-15-15`."""
    parts: list[str] = [settings.split]
    if settings.split_seed and settings.split != "agreement":
        parts.append(f"seed{settings.split_seed}")
    percents = [f"{100 * ratio / sum(settings.split_ratios):g}" for ratio in settings.split_ratios]
    if settings.split == "hash" and percents != ["80", "10", "10"]:
        parts += percents
    return "-".join(parts)


def by_agreement(crowd: TaskVotes, options: MethodOptions, control: bool) -> Codes:
    """Tarride et al.'s split, or as its control the same sizes dealt at random."""
    split: Codes = crowd.task.kind.agreement_split(crowd.votes, options).astype(np.int32)
    if control:
        voted = np.flatnonzero(np.diff(crowd.votes.offsets))
        draws = uniform(crowd.votes.item_keys[voted], crowd.task.settings.split_seed)
        split[voted[np.argsort(draws)]] = np.sort(split[voted])
    return split


def group_keys(crowd: TaskVotes, groups: Groups) -> Keys:
    """Per item: a fixed hash of its group's name, or without one of its own."""
    names = Coded.of(groups.names)
    group = _per_item(crowd, groups.item_ids, names.codes)
    keys = crowd.votes.item_keys.copy()
    keys[group != NONE] = text_keys(names.texts)[group[group != NONE]]
    return keys


def _by_hash(crowd: TaskVotes, groups: Groups, before: Codes) -> tuple[Codes, Codes]:
    """Each item's split in a new scheme, and in the scheme that has placed some as `before`."""
    settings = crowd.task.settings
    bounds = np.cumsum(settings.split_ratios)[:-1] / sum(settings.split_ratios)
    draws = uniform(group_keys(crowd, groups), settings.split_seed)
    hashed = np.searchsorted(bounds, draws, side="right").astype(np.int32)
    group = _per_item(crowd, groups.item_ids, Coded.of(groups.names).codes)
    attached = _per_item(crowd, groups.item_ids, groups.splits)
    fixed = _first_given(attached, _of_group(group, attached))
    return _first_given(fixed, hashed), _first_given(
        fixed, _of_group(group, before), before, hashed
    )


def _of_group(group: Codes, split: Codes) -> Codes:
    """Per item: the last of its group's splits, so that a doubt keeps an item out of train."""
    last = np.full(group.max(initial=0) + 1, NONE, np.int32)
    np.maximum.at(last, group[group != NONE], split[group != NONE])
    return look_up(group, last)


def _first_given(first: Codes, *others: Codes) -> Codes:
    for other in others:
        first = np.where(first == NONE, other, first)
    return first


def _per_item(crowd: TaskVotes, item_ids: Codes, values: Codes) -> Codes:
    spread = np.full(crowd.votes.n_items + 1, NONE, np.int32)
    spread[crowd.item_codes(item_ids)] = values  # retired items land in the spare place
    return spread[:-1]
