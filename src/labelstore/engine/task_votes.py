"""Converts between the database's ids and the codes that methods take.

Ids follow the order of import. Codes depend only on the text, so results ignore that order.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from labelstore.arrays import look_up, to_arrow, to_ids, to_numpy, whole
from labelstore.class_list import ClassList
from labelstore.db import classes, names
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.db.votes import VoteRows
from labelstore.engine import content
from labelstore.engine.workspace import Workspace
from labelstore.kernels.coding import Coded, sorted_rows
from labelstore.models.executor import Local
from labelstore.records import NONE, Codes, Keys, MethodOptions, Votes


@dataclass(frozen=True)
class TaskVotes:
    """A task's `Votes` and gold, with what is needed to store results under the database's ids."""

    task: Task
    votes: Votes
    """People's votes, plus the machines' if the settings count those."""
    everyone: Votes
    """People's and machines' votes."""
    gold: Codes
    known: Codes
    """Per item: its decided label, else its gold, else NONE."""
    item_ids: Codes
    annotator_ids: Codes
    value_ids: Codes
    """Per label code: the id of a value with that label."""
    code_of_value: Codes
    classes: ClassList

    @classmethod
    def of(cls, task: Task, stored: VoteRows, more_values: Codes | None = None) -> TaskVotes:
        """`more_values` are ids that need a label code though no vote or gold has them."""
        item_ids, item_keys = _by_key(stored.items)
        item_code = _inverse(item_ids)
        annotator = to_numpy(stored.votes["annotator_id"], NONE)
        voted = _occurring(annotator, len(stored.annotators))
        annotator_ids, _ = _by_key(stored.annotators)
        annotator_ids = annotator_ids[voted[annotator_ids]]

        value = to_numpy(stored.votes["value_id"])
        used = _occurring(value, len(stored.values))
        for given in (stored.gold, stored.decisions):
            used |= _occurring(to_numpy(given["value_id"], NONE), len(used))
        if more_values is not None:
            used |= _occurring(more_values, len(used))
        ids, is_class = to_numpy(stored.values["value_id"]), to_numpy(stored.values["is_class"])
        # Merged classes give several values one label. The class's own value sorts last, and wins.
        order = np.lexsort((-ids, is_class))
        order = order[(used[ids] | is_class)[order]]
        texts = whole(stored.values["label"].cast(pa.large_string())).take(to_arrow(order))
        labels, codes = task.kind.label_space(texts, stored.classes)
        code_of_value = np.full(len(ids), NONE, np.int32)
        code_of_value[ids[order]] = codes
        value_ids = np.empty(len(labels), np.int32)
        value_ids[codes] = ids[order]

        item, annotator, label, machine = sorted_rows(
            item_code[to_numpy(stored.votes["item_id"])],
            look_up(annotator, _inverse(annotator_ids)),
            code_of_value[value],
            to_numpy(stored.votes["machine"]).view(np.int8),
        )
        everyone = Votes(item, annotator, label, item_keys, len(annotator_ids), labels)
        all_count = task.settings.count_machine_votes or not machine.any()

        def laid_over(beneath: Codes, given: pa.Table) -> Codes:
            answers = beneath.copy()
            given_codes = look_up(to_numpy(given["value_id"], NONE), code_of_value)
            answers[item_code[to_numpy(given["item_id"])]] = given_codes
            return answers

        gold = laid_over(np.full(len(item_ids), NONE, np.int32), stored.gold)
        return cls(
            task=task,
            votes=everyone if all_count else everyone.select(machine == 0),
            everyone=everyone,
            gold=gold,
            known=laid_over(gold, stored.decisions),
            item_ids=item_ids,
            annotator_ids=annotator_ids,
            value_ids=value_ids,
            code_of_value=code_of_value,
            classes=stored.classes,
        )

    def item_codes(self, item_ids: Codes) -> Codes:
        """NONE for an item that was retired, or added since the votes were read."""
        codes = _inverse(self.item_ids, int(item_ids.max(initial=0)))
        return codes[item_ids]

    def label_codes(self, value_ids: Codes) -> Codes:
        return look_up(value_ids, self.code_of_value)

    def label_ids(self, session: Session, codes: Codes, new_texts: pa.Array | None) -> pa.Array:
        """Value ids for label codes. Codes past the last label index `new_texts`."""
        if new_texts is None:
            return to_ids(codes, self.value_ids)
        built = Coded.of(self.task.kind.renamed(new_texts, self.classes.first_names()))
        ids = names.add_values(session, self.task, built.texts, classes.read(session, self.task))
        return to_ids(codes, np.concatenate([self.value_ids, look_up(built.codes, ids)]))

    def under_ids(self, rows: pa.Table) -> pa.Table:
        """A table in the form of `Measures.tables`, with its codes turned into ids."""
        ids = {"item": self.item_ids, "annotator": self.annotator_ids, "label": self.value_ids}
        for index, name in enumerate(rows.column_names):
            if (of := name.rpartition("_")[2]) in ids:
                column = to_ids(to_numpy(rows[name], NONE), ids[of])
                rows = rows.set_column(index, f"{name}_id", column)
        return rows


def method_options(workspace: Workspace, task: Task, device: str = "auto") -> MethodOptions:
    embed = partial(content.embed_texts, workspace, task, device)

    def on_cluster(work: Callable[[Any], Any], shards: Iterable[Any]) -> list[Any]:
        return list(workspace.executor.map(operator.call, work, list(shards)))

    spread = None if isinstance(workspace.executor, Local) else on_cluster
    return MethodOptions(task.settings.fold_case, task.settings.fold_punctuation, embed, spread)


def _by_key(named: pa.Table) -> tuple[Codes, Keys]:
    """Ids and keys, in the order of the keys."""
    keys = to_numpy(named["name_key"]).view(np.uint64)
    order = np.argsort(keys)
    return to_numpy(named[0])[order], keys[order]


def _inverse(ids: Codes, highest: int = 0) -> Codes:
    codes = np.full(max(int(ids.max(initial=0)), highest) + 1, NONE, np.int32)
    codes[ids] = np.arange(len(ids))
    return codes


def _occurring(ids: Codes, n_ids: int) -> np.ndarray:
    occurs = np.zeros(n_ids + 1, bool)
    occurs[ids] = True  # NONE lands in the spare place at the end
    return occurs[:-1]
