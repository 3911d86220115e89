"""Prodigy's `db-out`. In a binary task the label is the question, and accept or reject the vote."""

from collections.abc import Iterator

from labelstore.importers.platforms.platform import (
    FreeText,
    MultipleChoice,
    Platform,
    RawAnswer,
    Submission,
    Unusable,
    as_answer,
    has_columns,
)
from labelstore.importers.tables.table import Record, Table


class Prodigy(Platform):
    title = "Prodigy"
    item, annotator = "_input_hash", "_annotator_id"
    branches = True

    @classmethod
    def recognises(cls, table: Table) -> bool:
        return has_columns(table, "_input_hash", "answer")

    def submissions(self, record: Record) -> Iterator[Submission]:
        verdict, view = str(record["answer"]).lower(), record.get("_view_id")
        if verdict not in ("accept", "reject", "ignore"):
            raise ValueError("its answer is not accept, reject or ignore")
        answers: dict[str, RawAnswer] = {}
        is_binary = False
        if "accept" in record or "options" in record:
            ticks = as_answer(record.get("accept") or [])
            is_multiple = (record.get("config") or {}).get("choice_style") == "multiple"
            answers["accept"] = (
                MultipleChoice(ticks) if is_multiple and isinstance(ticks, list) else ticks
            )
        elif "spans" in record and view != "classification":
            answers["spans"] = Unusable("spans")
        elif typed_in := record.keys() & {"user_input", "transcript"}:
            answers |= {name: FreeText(record[name] or "") for name in typed_in}
        else:
            answers[str(record.get("label", "answer"))], is_binary = verdict, True
        rejected = "ignored" if verdict == "ignore" else None
        if verdict == "reject" and not is_binary:
            rejected = "rejected"
        meta = record.get("meta")
        yield Submission(
            record["_input_hash"],
            record.get("_annotator_id") or record.get("_session_id") or self.table.stem,
            answers,
            {**meta, **record} if isinstance(meta, dict) else record,
            record.get("_timestamp"),
            record.get("_task_hash"),
            rejected,
        )
