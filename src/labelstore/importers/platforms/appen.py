"""The full report of Appen, formerly Figure Eight and CrowdFlower."""

from collections.abc import Iterator

from labelstore.importers.names import key, role_of
from labelstore.importers.platforms.platform import (
    Platform,
    Submission,
    as_answer,
    decoded,
    has_columns,
)
from labelstore.importers.tables.table import Record, Table


class Appen(Platform):
    title = "Appen"
    item, annotator = "_unit_id", "_worker_id"
    columns = ("_unit_id", "_worker_id", "_id", "_created_at", "_tainted", "_golden")
    joiner = "\n"

    @classmethod
    def recognises(cls, table: Table) -> bool:
        if has_columns(table, "_unit_id", "_trusted_judgments") and not table.named("_worker_id"):
            raise table.error(
                "this is Appen's aggregated report, which holds no single judgments. Import the "
                "full report; or pass --format long and --label to take one vote for each unit."
            )
        return has_columns(table, "_unit_id", "_worker_id") and (
            "_unit_id" in map(str.lower, table.header) or has_columns(table, "_channel", "_trust")
        )

    def prepare(self) -> None:
        self.mapping["dates"] = "month-first"
        table = self.table
        own = set(map(table.named, self.columns))
        self._fields = [name for name in table.header if name[0] != "_" and name not in own]
        named = table.named(self.question)
        self._answers = [named] if named else self._varying() or self._fields
        self._gold = {}
        for name in self._answers:
            loose = [column for column in self._fields if role_of(column) == "gold"]
            fitting = [column for column in self._fields if key(column) == key(f"{name}_gold")]
            if golds := fitting or (loose if len(self._answers) == 1 else []):
                self._gold[name] = golds[0]

    def _varying(self) -> list[str]:
        """Nothing marks the answers, but only they differ between the judgments of a unit."""
        table, unit = self.table, self.table.require("item", self.item)
        return [
            name
            for name in self._fields
            if table.named(f"{name}_gold") or table.differs_within(unit, name)
        ]

    def submissions(self, record: Record) -> Iterator[Submission]:
        is_test = str(record.get("_golden", True)).lower() == "true"
        yield Submission(
            record["_unit_id"],
            record["_worker_id"],
            {name: as_answer(decoded(record[name])) for name in self._answers},
            {name: record[name] for name in self._fields},
            record.get("_created_at"),
            record.get("_id"),
            "tainted" if str(record.get("_tainted")).lower() == "true" else None,
            gold={name: as_answer(record[gold]) for name, gold in self._gold.items() if is_test},
        )
