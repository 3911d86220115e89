"""Amazon Mechanical Turk batch results."""

from collections.abc import Iterator

from labelstore.importers.platforms.platform import (
    Platform,
    RawAnswer,
    Submission,
    as_answer,
    decoded,
    form_answers,
    has_columns,
    prefixed,
)
from labelstore.importers.tables.table import Record, Table


class MTurk(Platform):
    title = "Mechanical Turk"
    item, annotator = "HITId", "WorkerId"
    columns = ("HITId", "WorkerId", "AssignmentId", "AssignmentStatus", "SubmitTime")
    joiner = "|"
    packs_items = True

    @classmethod
    def recognises(cls, table: Table) -> bool:
        return has_columns(table, "HITId", "WorkerId") and bool(prefixed(table, "Answer."))

    def prepare(self) -> None:
        self._inputs = list(prefixed(self.table, "Input.").values())
        self._answers = list(prefixed(self.table, "Answer.").values())
        self.needed = [*self.columns, *self._inputs, *self._answers]

    def submissions(self, record: Record) -> Iterator[Submission]:
        answers: dict[str, RawAnswer] = {}
        for name in self._answers:
            value = decoded(record[name])
            if name.lower() == "answer.taskanswers" and isinstance(value, list) and value:
                answers |= form_answers(value[0], "Answer.")
            else:
                answers[name] = as_answer(value)
        is_rejected = str(record.get("AssignmentStatus")).strip().lower() == "rejected"
        yield Submission(
            record["HITId"],
            record["WorkerId"],
            answers,
            {name: record[name] for name in self._inputs},
            record.get("SubmitTime"),
            record.get("AssignmentId"),
            "rejected" if is_rejected else None,
        )
