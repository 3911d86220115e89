"""Printing results. Users' text is never read as markup, nor as a terminal's control codes."""

import re
import sys
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from labelstore.cli.windows import broken_pipe

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def say(text: str = "") -> None:
    """A result, to standard output."""
    with broken_pipe():
        print(printable(text), flush=True)


def note(text: str) -> None:
    """A remark, to standard error."""
    print(printable(text), file=sys.stderr)


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def show_rows(rows: Sequence[Mapping[str, Any]]) -> None:
    if rows:
        show_table(list(rows[0]), [list(row.values()) for row in rows])


def show_table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Aligned columns, with numbers to the right. No cell is cut short."""
    from rich.cells import cell_len

    columns = []
    for index, name in enumerate(header):
        values = [row[index] for row in rows]
        numeric = any(type(value) in (int, float) for value in values)
        cells = [_cell(value) for value in (name, *values)]
        lengths = [cell_len(cell) for cell in cells]
        width = max(lengths)
        padded = [
            " " * (width - length) + cell if numeric else cell + " " * (width - length)
            for cell, length in zip(cells, lengths, strict=True)
        ]
        columns.append([padded[0], "-" * width, *padded[1:]])
    lines = ("  ".join(line).rstrip() for line in zip(*columns, strict=True))
    with broken_pipe():
        print("\n".join(lines), flush=True)


def _cell(value: Any) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.4f}" if abs(value) >= 1e-4 or not value else f"{value:.2e}"
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds")
    return printable(str(value)).replace("\n", "\\n").replace("\t", "\\t")
