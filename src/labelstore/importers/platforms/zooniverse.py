"""Zooniverse classification exports. A question is a workflow's task, such as `371/T5`."""

from collections.abc import Iterator
from typing import Any

import orjson

from labelstore.importers.cells import typed
from labelstore.importers.platforms.platform import (
    MultipleChoice,
    Platform,
    RawAnswer,
    Submission,
    as_answer,
    has_columns,
)
from labelstore.importers.tables.table import Record, Table

_OTHER_WORKFLOW = "Classifications left out by --workflow"
_GOLD_STANDARD = "Gold-standard classifications, which also became gold (--gold none)"


class Zooniverse(Platform):
    title = "Zooniverse"
    item, annotator = "subject_ids", "user_name"
    columns = (
        *("classification_id", "user_name", "workflow_id", "workflow_version", "created_at"),
        *("gold_standard", "annotations", "subject_ids", "subject_data"),
    )
    branches = True

    @classmethod
    def recognises(cls, table: Table) -> bool:
        if has_columns(table, "workflow_id", "first_task", "tasks"):
            raise table.error(
                "this is a Zooniverse workflow export, which holds no annotations. "
                "Import the classification export."
            )
        return has_columns(table, "classification_id", "workflow_id", "annotations")

    def prepare(self) -> None:
        workflow = self.options.workflow or self.remembered.get("workflow")
        self._workflow, _, self._version = (workflow or "").partition("@")
        if workflow:
            self.mapping["workflow"] = workflow
        self._versions: dict[tuple[str, str | None], str] = {}
        self.needed = list(self.columns)
        if (self.options.item or self.remembered.get("item", self.item)) == self.item:
            self.needed.remove("subject_data")

    def submissions(self, record: Record) -> Iterator[Submission]:
        workflow = record["workflow_id"]
        if (note := self._versions.get((workflow, record.get("workflow_version")))) is None:
            note = self._describe(workflow, record.get("workflow_version"))
        self.tally[note] += 1
        if note is _OTHER_WORKFLOW:
            return
        answers: dict[str, RawAnswer] = {}
        self._gather(orjson.loads(record["annotations"]), workflow, answers)
        fields: Record = {}
        if "subject_data" in record:
            fields = next(iter(orjson.loads(record["subject_data"]).values()), fields) or fields
        one = Submission(
            record["subject_ids"],
            record["user_name"],
            answers,
            fields,
            record.get("created_at"),
            record["classification_id"],
        )
        if record.get("gold_standard") in ("true", "TRUE", "True", True):
            one.gold = answers
            self.tally[_GOLD_STANDARD] += 1
        yield one

    def _describe(self, workflow: str, version: str | None) -> str:
        """Tasks can change with the major version, so each version gets a note."""
        major = str(version).partition(".")[0]
        is_wanted = self._workflow in ("", str(workflow)) and self._version in ("", major)
        note = f"Classifications in workflow {workflow}@{major}" if is_wanted else _OTHER_WORKFLOW
        return self._versions.setdefault((workflow, version), note)

    def _gather(self, tasks: list[Record], workflow: str, answers: dict[str, RawAnswer]) -> None:
        for task in tasks:
            question = f"{workflow}/{task['task']}"
            value: Any = task.get("value")
            if question not in self.titles:
                self.titles[question] = str(task.get("task_label") or "")
            if isinstance(value, str):
                answers[question] = value
            elif _holds(value, "task"):  # A combo task holds other tasks.
                self._gather(value, workflow, answers)
            elif _holds(value, "select_label"):
                self._gather_dropdowns(value, question, answers)
            else:
                answers[question] = _answer(value)

    def _gather_dropdowns(
        self, dropdowns: list[Record], task: str, answers: dict[str, RawAnswer]
    ) -> None:
        for dropdown in dropdowns:
            title = str(dropdown["select_label"])
            question = task if len(dropdowns) == 1 else f"{task}.{title}"
            self.titles[question] = title
            answers[question] = typed(dropdown.get("label", dropdown.get("value")))


def _holds(value: Any, key: str) -> bool:
    """Whether a value is a list of objects with this key."""
    return (
        isinstance(value, list) and bool(value) and isinstance(value[0], dict) and key in value[0]
    )


def _answer(value: Any) -> RawAnswer:
    if _holds(value, "choice"):  # A survey task lists the species seen.
        return MultipleChoice(str(sighting["choice"]) for sighting in value)
    if isinstance(value, dict) and "select_label" in value:
        return typed(value.get("label", value.get("value")))
    answer = as_answer(value)
    return MultipleChoice(answer) if isinstance(answer, list) else answer
