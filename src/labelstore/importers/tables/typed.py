"""Sources whose columns have types: Parquet, NumPy matrices, Arrow tables and pandas frames."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from labelstore.arrays import to_arrow
from labelstore.errors import InputError
from labelstore.importers import cells
from labelstore.importers.names import shown
from labelstore.importers.tables.json_records import HALF_A_CHARACTER
from labelstore.importers.tables.table import ROW, Table

_BATCH_ROWS = 1 << 18
_BATCH_BYTES = 16 << 20


class _Typed(Table):
    @abstractmethod
    def _slices(self, names: list[str]) -> Iterator[pa.RecordBatch]: ...

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        names = list(self.header if columns is None else columns)
        start = 1
        for piece in self._slices(names):
            rows = to_arrow(np.arange(start, start + len(piece)))
            yield pa.Table.from_arrays([rows, *piece.columns], [ROW, *names])
            start += len(piece)


class Parquet(_Typed):
    format = "parquet"

    def __init__(self, path: Path, skip_bad: bool | None) -> None:
        import pyarrow.parquet

        super().__init__(path, skip_bad)
        try:
            self._file = pyarrow.parquet.ParquetFile(pa.OSFile(str(path)), pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            raise self._damaged(error) from None
        stored = self._file.schema_arrow.names
        if len(set(stored)) < len(stored):
            raise self.error("two of its columns have the same name. Rename one.")
        self._name_columns(stored)
        self._stored = dict(zip(self.header, stored, strict=True))

    def _slices(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        metadata = self._file.metadata
        size = sum(metadata.row_group(at).total_byte_size for at in range(metadata.num_row_groups))
        rows = min(_BATCH_ROWS, 1 + _BATCH_BYTES * metadata.num_rows // max(size, 1))
        stored = [self._stored[name] for name in names]
        try:
            for piece in self._file.iter_batches(rows, columns=list(dict.fromkeys(stored))):
                yield piece.select(stored)
        except (pa.ArrowException, OSError) as error:
            raise self._damaged(error) from None

    def _damaged(self, error: Exception) -> InputError:
        return self.error(f"the Parquet file is damaged or cut short ({error}). Fetch it again.")


class InMemory(_Typed):
    def __init__(
        self, source: Path | str, format: str, table: pa.Table, skip_bad: bool | None
    ) -> None:
        super().__init__(source, skip_bad)
        self.format = format
        self._name_columns(table.column_names)
        self._table = table.rename_columns(self.header)

    def _slices(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        yield from self._table.select(names).to_batches(_BATCH_ROWS)


def with_index_as_columns(frame: Any) -> Any:
    """A frame's columns, after its index if that has a name or holds text."""
    if any(frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()
    elif frame.index.inferred_type == "string" and "item" not in frame.columns:
        frame = frame.reset_index(names="")
    return frame


def from_frame(frame: Any) -> pa.Table:
    frame = with_index_as_columns(frame)
    columns = [from_series(series) for _, series in frame.items()]
    return pa.Table.from_arrays(columns, [str(name) for name in frame.columns])


def from_series(series: Any) -> pa.Array:
    try:
        try:
            column = pa.array(series, from_pandas=True)
            if not isinstance(column.type, pa.BaseExtensionType):  # such as UUIDs and intervals
                return column
        except (pa.ArrowException, OverflowError):  # The types are mixed, as in 7 and "7a".
            pass
        return cells.from_values(series.astype(object).where(series.notna(), None).tolist())
    except UnicodeEncodeError as error:
        raise InputError(
            f"the frame, column {shown(str(series.name))}, at {shown(error.object)}: "
            f"{HALF_A_CHARACTER}"
        ) from None


def from_matrix(path: Path) -> pa.Table:
    """A .npy matrix whose items and columns are numbered from 0."""
    try:
        matrix = np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise InputError(f"{path}: this is not a matrix of numbers ({error}).") from None
    if matrix.ndim != 2 or matrix.dtype.kind not in "iuf" or not matrix.dtype.isnative:
        raise InputError(f"{path}: this is not a matrix of numbers with a row for each item.")
    columns = [np.arange(len(matrix)), *matrix.T]
    names = ["item", *map(str, range(matrix.shape[1]))]
    return pa.Table.from_arrays(list(map(to_arrow, columns)), names)
