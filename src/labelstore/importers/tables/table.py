"""The interface of every source: named columns, read in batches, with each row's number."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from labelstore.arrays import to_arrow
from labelstore.errors import InputError
from labelstore.importers import cells
from labelstore.importers.names import best_named, key, listed, shown
from labelstore.importers.reading import NONE

ROW = "#row"
MAX_COLUMNS = 20_000
SAMPLE_ROWS = 5_000

Record = dict[str, Any]


class Table(ABC):
    """A table that can be read any number of times.

    `header` has a distinct name for each column, and `written` maps it to the name in the file,
    which may be blank or repeated. `skip_bad` is None for a command that has no such option.
    """

    format: str
    unit = "row"

    def __init__(self, source: Path | str, skip_bad: bool | None) -> None:
        self.name = str(source).encode(errors="replace").decode()
        self.stem = Path(self.name.removesuffix(".gz")).stem if isinstance(source, Path) else ""
        self.header: list[str] = []
        self.written: dict[str, str] = {}
        self.notes: list[str] = []
        self.set_aside: list[str] = []
        self._skip_bad = skip_bad
        self._rejected: set[tuple[int, str]] = set()

    @abstractmethod
    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """The columns (all by default) beside `ROW`, the number that `locate` takes."""

    def records(
        self, columns: Sequence[str] | None = None, spellings: Collection[str] = ()
    ) -> Iterator[tuple[int, Record]]:
        """Each row's number and its cells by name, for layouts that nest.

        A column that differs from one of `spellings` only in case or blanks goes by that spelling.
        """
        respelt = {self.named(name): name for name in spellings}
        names = self.header if columns is None else list(filter(None, map(self.named, columns)))
        keys = [respelt.get(name, name) for name in names]
        for batch in self.batches(names):
            rows = zip(*(batch[name].to_pylist() for name in names), strict=True)
            for row, values in zip(batch[ROW].to_pylist(), rows, strict=False):
                yield row, dict(zip(keys, values, strict=False))

    @cached_property
    def sample(self) -> pa.Table:
        """The first rows."""
        for batch in self.batches():
            if len(batch):
                return batch.slice(0, SAMPLE_ROWS)
        raise self.error("it has a header but no rows to read. Export it again.")

    def find(self, role: str, given: str | None = None, taken: Collection[Any] = ()) -> str | None:
        """The column that the user named, or else the one with a usual name for the role."""
        if given is not None:
            if found := self.named(given):
                return found
            raise self.error(
                f"there is no column {shown(given)}. Its columns are {listed(self.header)}."
            )
        free = [name for name in self.header if name not in taken]
        best = best_named(role, (self.written[name] for name in free))
        rivals = [name for name in free if self.written[name] in best]
        if len(rivals) > 1 and role in ("item", "annotator", "label"):
            raise self.error(
                f"the {role} could be any of the columns {listed(rivals)}. Name one with --{role}."
            )
        return rivals[0] if rivals else None

    def require(self, role: str, given: str | None = None, taken: Collection[Any] = ()) -> str:
        if found := self.find(role, given, taken):
            return found
        raise self.error(
            f"there is no {role} column among {listed(self.header)}. "
            f"Name it with --{role}, or head it {role!r}."
        )

    def find_extra(self, role: str, given: str | None, taken: Collection[Any]) -> str | None:
        """As `find`, for an optional column. An image must be a file or a link."""
        name = None if given == NONE else self.find(role, given, taken)
        if name and role == "image":
            column = self.sample[name]
            is_text = column.type in (pa.string(), pa.large_string())
            return name if is_text and cells.matches(column, cells.IMAGE_REFERENCE).any() else None
        return name

    def named(self, name: str | None) -> str | None:
        """The column of this name, give or take case and punctuation."""
        if name is None or name in self.written:
            return name
        alike = [column for column in self.header if key(column) == key(name)]
        if len(alike) > 1:  # Appen has both `_id` and `id`.
            alike = [column for column in alike if column.casefold() == name.casefold()]
        return alike[0] if len(alike) == 1 else None

    def text(self, batch: pa.Table, column: str) -> pa.Array:
        """A batch's column as a person would have typed it: strings, or lists of strings."""
        try:
            return cells.as_text(batch[column])
        except pa.ArrowException:
            raise self.error(
                f"column {shown(column)} holds {batch[column].type}, which is not text or a number."
                " Name another column."
            ) from None

    def plain(self, batch: pa.Table, column: str) -> pa.Array:
        """As `text`, for a column that must not hold lists."""
        if cells.is_list(batch[column]):
            raise self.error(f"column {shown(column)} holds lists. Name a column of single values.")
        return self.text(batch, column)

    def differs_within(self, group: str, column: str) -> bool:
        """Whether any of the first rows agree in one column and differ in another."""
        groups, values = (list(map(str, self.sample[n].to_pylist())) for n in (group, column))
        return len(set(zip(groups, values, strict=True))) > len(set(groups))

    def locate(self, row: int) -> str:
        return f"{self.name}, {self.unit} {row}"

    def error(self, message: str) -> InputError:
        return InputError(f"{self.name}: {message}")

    def note(self, message: str) -> None:
        if message not in self.notes:
            self.notes.append(message)

    def reject(self, row: int, fault: str) -> None:
        """Stop at a bad row, given its cause and remedy; under `skip_bad`, set it aside instead."""
        if not self._skip_bad:
            hint = "" if self._skip_bad is None else " --skip-bad sets such rows aside."
            raise InputError(f"{self.locate(row)}: {fault}{hint}")
        if (row, fault) not in self._rejected:
            self._rejected.add((row, fault))
            self.set_aside.append(f"{self.locate(row)}: {fault}")

    def without(
        self, batch: pa.Table, bad: cells.Mask, fault: str | Callable[[int], str]
    ) -> pa.Table:
        """Reject the marked rows of a batch. A function describes each by its position."""
        if not bad.any():
            return batch
        rows = batch[ROW if ROW in batch.column_names else "row"]
        for position in np.flatnonzero(bad).tolist():
            self.reject(rows[position].as_py(), fault(position) if callable(fault) else fault)
        return batch.filter(to_arrow(~bad))

    def _name_columns(self, names: Sequence[str]) -> None:
        if len(names) > MAX_COLUMNS:
            raise self.error(
                f"it has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}. "
                "Give it a row for each vote instead."
            )
        uses: Counter[str] = Counter()
        for number, name in enumerate((name.strip() for name in names), 1):
            distinct = stem = name or f"column {number}"
            while distinct in self.written or distinct == ROW:
                uses[stem] += 1
                distinct = f"{stem} ({uses[stem] + 1})"
            self.header.append(distinct)
            self.written[distinct] = name
