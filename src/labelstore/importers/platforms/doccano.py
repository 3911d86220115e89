"""doccano. Current versions write a file for each member, and name the member only in its name."""

from collections.abc import Iterator

from labelstore.importers.batches import FILE_NAME
from labelstore.importers.names import role_of
from labelstore.importers.platforms.platform import (
    FreeText,
    Platform,
    RawAnswer,
    Submission,
    as_answer,
    decoded,
    has_columns,
)
from labelstore.importers.reading import UNANSWERED
from labelstore.importers.tables.table import Record, Table

_LABELS = ("label", "labels", "cats", "entities")


class Doccano(Platform):
    title = "doccano"
    item, annotator = "id", "user"
    columns = ("id", "text", "user", "annotations", *_LABELS)
    joiner = "#"

    @classmethod
    def recognises(cls, table: Table) -> bool:
        if has_columns(table, "id", "annotation_approver"):
            return True
        roles = set(map(role_of, table.header))
        has_labels = any(has_columns(table, name) for name in _LABELS)
        return (
            has_labels
            and has_columns(table, "id", "Comments")
            and "annotator" not in roles
            and (has_columns(table, "text") or has_columns(table, "filename"))
        )

    def prepare(self) -> None:
        if self.table.named("user") or self.table.named("annotations"):
            return
        if self.table.stem.lower() == "all":
            self.table.note(
                "`all` is doccano's file for shared annotation: its votes are anonymous."
            )
        else:
            self.mapping["annotator"] = FILE_NAME

    def submissions(self, record: Record) -> Iterator[Submission]:
        if "annotations" not in record:
            answers = {name: _answer(record[name]) for name in _LABELS if name in record}
            yield Submission(record["id"], record.get("user"), answers, record)
            return
        by_user: dict[object, list[Record]] = {}
        for annotation in record["annotations"]:
            by_user.setdefault(annotation["user"], []).append(annotation)
        for user, annotations in by_user.items():
            yield Submission(record["id"], user, {"label": _old_answer(annotations)}, record)
        if not by_user:
            yield Submission(record["id"], None, {}, record, rejected=UNANSWERED)


def _answer(value: object) -> RawAnswer:
    """A member's file lists every example, so no label means that it was not annotated."""
    return as_answer(decoded(value)) or None


def _old_answer(annotations: list[Record]) -> RawAnswer:
    if "start_offset" in annotations[0]:
        return as_answer(annotations)
    if "text" in annotations[0]:
        return FreeText("\n".join(annotation["text"] for annotation in annotations))
    return as_answer([annotation["label"] for annotation in annotations])
