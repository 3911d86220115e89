"""Label Studio: the full JSON export, and the flat JSON-MIN and CSV."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from labelstore.importers.cells import typed
from labelstore.importers.names import role_of
from labelstore.importers.platforms.platform import (
    FreeText,
    Parts,
    Platform,
    RawAnswer,
    Submission,
    Unusable,
    as_answer,
    decoded,
    has_columns,
)
from labelstore.importers.reading import UNANSWERED
from labelstore.importers.tables.table import Record, Table

_REGION_KEYS = frozenset(["start", "x", "points", "rle", "sequence"])
_LINK = re.compile(r"(\w+://|/data/)\S|/\S+\.\w{3,4}$")
_GROUND_TRUTH = "Annotations marked as ground truth, which also became gold (--gold none)"


class LabelStudio(Platform):
    title = "Label Studio"
    item, annotator = "id", "completed_by"

    @classmethod
    def recognises(cls, table: Table) -> bool:
        lists = ("annotations", "completions", "predictions")
        return any(has_columns(table, "data", name) for name in lists)

    @classmethod
    def variant(cls, table: Table) -> type[Platform]:
        return cls if cls.recognises(table) else LabelStudioFlat

    def submissions(self, record: Record) -> Iterator[Submission]:
        item, data = self._task_id(record), record["data"]
        annotations = record.get("annotations") or record.get("completions") or ()
        for annotation in annotations:
            answers = _answers(annotation["result"])
            who = annotation.get("completed_by")
            one = Submission(
                item,
                who.get("id") or who.get("email") if isinstance(who, dict) else who,
                answers,
                data,
                annotation.get("updated_at") or annotation.get("created_at"),
                annotation.get("id"),
            )
            if annotation.get("was_cancelled") or annotation.get("skipped"):
                one.rejected = "cancelled"
            elif annotation.get("last_action") == "rejected":
                one.rejected = "rejected"
            elif annotation.get("ground_truth"):
                one.gold = answers
                self.tally[_GROUND_TRUTH] += 1
            yield one
        if not annotations:
            yield Submission(item, None, {}, data, rejected=UNANSWERED)
        for prediction in record.get("predictions") or ():
            if isinstance(prediction, dict):  # Otherwise only its id was exported.
                model = prediction.get("model_version") or "model"
                answers = _answers(prediction["result"])
                yield Submission(
                    item, model, answers, data, prediction.get("created_at"), machine=True
                )

    def _task_id(self, record: Record) -> Any:
        """Ids of a second project get its number as a prefix, since they may start at 1 again."""
        if (project := record.get("project")) is not None:
            first = self.mapping.setdefault("project", self.remembered.get("project", str(project)))
            if str(project) != first and self.mapping["item"] == self.item:
                self.tally[
                    f"Tasks of project {project} named {project}/ID, apart from project {first}'s "
                    "(--item FIELD matches tasks by their data)"
                ] += 1
                return f"{project}/{record['id']}"
        return record["id"]


def _answers(results: list[Record]) -> dict[str, RawAnswer]:
    """An answer is about a region if it has coordinates, or shares its id with another result."""
    answers: dict[str, RawAnswer] = {}
    uses = Counter(result.get("id") for result in results) if len(results) > 1 else {}
    for result in results:
        if "from_name" not in result:  # This is a relation between regions.
            continue
        question, value, region = str(result["from_name"]), result["value"], result.get("id")
        answer = _answer(result["type"], value)
        is_regional = uses.get(region, 0) > 1 or not _REGION_KEYS.isdisjoint(value)
        if region and is_regional and not isinstance(answer, Unusable):
            regions = answers.get(question)
            regions = regions if isinstance(regions, Parts) else Parts()
            regions[region] = answer
            answer = regions
        answers[question] = answer
    return answers


def _answer(control: str, value: Record) -> RawAnswer:
    if control == "choices":
        choices = value["choices"]
        return _path(choices[0]) if len(choices) == 1 else list(map(_path, choices))
    if control == "textarea":
        text = value["text"]
        return FreeText(text if isinstance(text, str) else "\n".join(text))
    if control == "taxonomy":
        return [_path(path) for path in value["taxonomy"]]
    if control in ("rating", "number", "datetime"):
        return typed(value[control])
    if control == "pairwise":
        return typed(value["selected"])
    return Unusable("spans") if control == "labels" and "text" in value else as_answer([value])


def _path(choice: Any) -> str:
    return ">".join(map(_path, choice)) if isinstance(choice, list) else typed(choice) or ""


class LabelStudioFlat(Platform):
    """A row for each annotation, in which nothing tells the task's data from the answers."""

    title = "Label Studio"
    item, annotator = "id", "annotator"
    columns = (
        *("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"),
        *("agreement", "history", "comments", "reviews", "ground_truth"),
    )

    @classmethod
    def recognises(cls, table: Table) -> bool:
        return has_columns(table, "id", "annotator", "annotation_id", "lead_time")

    def prepare(self) -> None:
        self._is_csv = self.table.format not in ("json", "jsonl")
        self._data = set()
        sample = self.table.sample
        for name in self.table.header:
            values = (typed(value) for value in sample[name][:100].to_pylist())
            is_link = _LINK.match(next(filter(None, values), ""))
            if name != self.question and (is_link or role_of(name) in ("text", "image")):
                self._data.add(name)

    def submissions(self, record: Record) -> Iterator[Submission]:
        fields = {name: value for name, value in record.items() if name not in self.columns}
        if record.get("annotation_id") in (None, ""):
            yield Submission(record["id"], None, {}, fields, rejected=UNANSWERED)
            return
        values = {name: value for name, value in fields.items() if name not in self._data}
        if self._is_csv:
            values = {name: decoded(value) for name, value in values.items()}
        answers = {name: _flat_answer(value) for name, value in values.items()}
        if any(isinstance(answer, Unusable) for answer in answers.values()):
            answers |= {
                name: _by_region(value) for name, value in values.items() if _is_texts(value)
            }
        time = record.get("updated_at") or record.get("created_at")
        annotator = record.get("annotator")
        yield Submission(record["id"], annotator, answers, fields, time, record["annotation_id"])


def _flat_answer(value: Any) -> RawAnswer:
    if _is_texts(value):
        return FreeText("\n".join(value))
    one = value[0] if isinstance(value, list) and len(value) == 1 else value
    if isinstance(one, dict) and len(one) == 1:
        (control,) = one
        return _answer("textarea" if control == "text" else control, one)
    return as_answer(value)


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(one, str) for one in value)


def _by_region(texts: list[str]) -> Parts:
    """Beside regions, a list holds a text for each. The flat export drops their ids."""
    return Parts({str(number): FreeText(text) for number, text in enumerate(texts, 1)})
