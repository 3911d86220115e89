"""A long table's column `source`, which says whether a person or a machine gave each answer."""

from collections.abc import Mapping

import pyarrow as pa

from labelstore import arrays
from labelstore.importers import cells
from labelstore.importers.names import shown
from labelstore.importers.tables import Table

_MACHINE = r"(?i)^[^\pL\pN]*machine[^\pL\pN]*$"
_EITHER = r"(?i)^[^\pL\pN]*(human|machine)[^\pL\pN]*$"


def source_column(table: Table, columns: Mapping[str, str | None]) -> str | None:
    """The column `source`, if it has no other role and every filled cell is human or machine."""
    name = table.find("source", taken=columns.values())
    if name is None or not _holds_sources(table, name):
        return None
    if _describes_items(table, name, columns):
        table.note(f"Column {shown(name)} is left out: it varies by item, and not by annotator.")
        return None
    return name


def is_machine(sources: pa.Array) -> pa.Array:
    """NULL where the cell is blank."""
    return arrays.to_arrow(cells.matches(sources, _MACHINE), cells.is_blank(sources))


def _holds_sources(table: Table, name: str) -> bool:
    # The whole column is read, since machines' rows often follow all of the people's.
    any_named = False
    for batch in table.batches([name]):
        if pa.types.is_nested(batch[name].type) or batch[name].type == pa.binary():
            return False
        values = table.plain(batch, name)
        named = cells.matches(values, _EITHER)
        any_named |= bool(named.any())
        if (other := ~named & ~cells.is_blank(values)).any():
            if any_named:
                table.note(
                    f"Column {shown(name)} is left out: it holds "
                    f"{shown(values[int(other.argmax())].as_py())} beside human or machine."
                )
            return False
    return any_named


def _describes_items(table: Table, name: str, columns: Mapping[str, str | None]) -> bool:
    """Where people rate texts, `source` often says who wrote the text."""
    machine = cells.matches(table.plain(table.sample, name), _MACHINE).tolist()

    def varies_within(role: str) -> bool:
        column = columns.get(role)
        names = table.plain(table.sample, column).to_pylist() if column else []
        pairs = {pair for pair in zip(names, machine, strict=False) if pair[0]}
        return len(pairs) > len(dict(pairs))

    return varies_within("annotator") and not varies_within("item")
