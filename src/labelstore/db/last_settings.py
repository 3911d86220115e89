"""A task's settings as far as the tables show them, for when the settings file is lost."""

import re
from typing import Any

from labelstore.db import status
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.records import SPLITS
from labelstore.settings import TaskSettings

_SPLIT_RULE = re.compile(r"([a-z-]+?)(?:-seed(\d+))?(?:-([\d.]+)-([\d.]+)-([\d.]+))?")


def read(session: Session, task: Task) -> TaskSettings:
    """What its last steps ran with, and the filters that its views follow."""
    values: dict[str, Any] = {}
    for (_, step), run in status.last_runs(session, [task], only_successes=True).items():
        if step in ("aggregate", "train", "flag"):
            values |= run.inputs | run.settings
    values.pop("content", None)  # the input of that name is a revision
    if rule := _SPLIT_RULE.fullmatch(values.pop("split", "")):
        values |= {"split": rule[1], "split_seed": rule[2] or 0}
        values |= {"split_ratios": rule.groups()[2:]} if rule[3] else {}
    (row,) = session.dicts("SELECT * FROM _tasks WHERE task_id = :task", task=task.id)
    for name in ("min_agreement", "min_votes"):
        by_split = {split: row[f"{name}_{split}"] for split in SPLITS}
        filtered = {split: least for split, least in by_split.items() if least}
        row[name] = filtered if len(set(by_split.values())) > 1 else by_split["train"]
    known = {name: v for name, v in (values | row).items() if name in TaskSettings.model_fields}
    return TaskSettings.model_validate(known)
