"""Toloka results. An item is its input, since one input can have many task ids."""

import hashlib
from collections.abc import Iterator

from labelstore.importers.cells import typed
from labelstore.importers.platforms.platform import (
    Platform,
    Submission,
    as_answer,
    decoded,
    prefixed,
)
from labelstore.importers.tables.table import Record, Table

_LONGEST_ID = 300
_NOT_COUNTED = ("rejected", "expired", "skipped")


class Toloka(Platform):
    title = "Toloka"
    item, annotator = "INPUT:*", "ASSIGNMENT:worker_id"
    columns = tuple(
        f"ASSIGNMENT:{name}"
        for name in ("worker_id", "assignment_id", "task_id", "status", "started", "submitted")
    )

    @classmethod
    def recognises(cls, table: Table) -> bool:
        return bool(prefixed(table, "INPUT:") and prefixed(table, "OUTPUT:"))

    def prepare(self) -> None:
        self._inputs = sorted(prefixed(self.table, "INPUT:").values())
        outputs, golden = prefixed(self.table, "OUTPUT:"), prefixed(self.table, "GOLDEN:")
        self._outputs = list(outputs.values())
        self._golden = {outputs[name]: golden[name] for name in outputs.keys() & golden.keys()}

    def submissions(self, record: Record) -> Iterator[Submission]:
        fields = {name: record[name] for name in self._inputs}
        item = _item_id(" | ".join((typed(value) or "").strip() for value in fields.values()))
        fields["ASSIGNMENT:task_id"] = record.get("ASSIGNMENT:task_id")
        status = str(record.get("ASSIGNMENT:status")).strip().lower()
        yield Submission(
            item,
            record.get("ASSIGNMENT:worker_id"),
            {name: as_answer(decoded(record[name])) for name in self._outputs},
            fields,
            record.get("ASSIGNMENT:submitted") or record.get("ASSIGNMENT:started"),
            record.get("ASSIGNMENT:assignment_id"),
            status if status in _NOT_COUNTED else None,
            gold={name: as_answer(decoded(record[gold])) for name, gold in self._golden.items()},
        )


def _item_id(inputs: str) -> str:
    """The input itself if it is short and on one line; otherwise its start and its hash."""
    if len(inputs) <= _LONGEST_ID and "\n" not in inputs:
        return inputs
    digest = hashlib.sha256(inputs.encode()).hexdigest()[:16]
    return f"{' '.join(inputs.split())[:40]}... {digest}"
