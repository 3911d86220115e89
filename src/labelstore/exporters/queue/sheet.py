"""The queue as an Excel workbook. Every cell is written as text, so none can be a formula."""

import io
from pathlib import Path
from typing import Any

from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from labelstore.exporters.queue import VERDICTS, Queue, QueueRow, as_jpeg
from labelstore.exporters.whole_file import replacing

_WIDTHS = {
    "item": 18, "image": 68, "image_reference": 30, "text": 60, "label": 24, "suggestion": 24,
    "verdict": 13, "new_label": 24, "note": 30, "votes": 36, "reason": 13, "score": 7,
}  # fmt: skip
_TO_FILL_IN = ("verdict", "new_label", "note")
_HIDDEN = ("task", "revision", "label_as_sent")
_PICTURE = (480, 160)
_LONGEST_CELL = 32_000
_GUIDE = (
    "How to fill in the sheet Queue",
    "Each row is an item whose label may be wrong. Fill in only the yellow columns.",
    "verdict: accept keeps the label, suggestion takes the suggestion, remove drops the item.",
    "new_label: the right label, if it is neither. Leave verdict blank then.",
    "If an item takes several classes, put commas between them, and write [] for none.",
    "note: anything that you wish to be kept with your verdict.",
    "Leave a row blank to skip it. You may sort and filter the rows.",
)


def write(queue: Queue, path: Path) -> list[Path]:
    with replacing(path) as file:
        # XlsxWriter's option in_memory would give one part of an embedded picture a wrong path.
        book = Workbook(workbook := io.BytesIO())
        _fill(book, queue)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
        file.write(workbook.getbuffer())
    return [path]


def _fill(book: Any, queue: Queue) -> None:
    sheet = book.add_worksheet("Queue")
    absent = {"image", "image_reference", "text"} - queue.content
    columns = [name for name in (*_WIDTHS, *_HIDDEN) if name not in absent]

    # Format @ keeps what is typed as text, so that 007 and 1.10 come back as they are.
    text = {"num_format": "@", "text_wrap": True, "valign": "top"}
    shown, blank = book.add_format(text), book.add_format(text | {"bg_color": "#FFF8D6"})
    heading, number = book.add_format({"bold": True}), book.add_format({"valign": "top"})
    for place, name in enumerate(columns):
        style = blank if name in _TO_FILL_IN else shown
        sheet.set_column(place, place, _WIDTHS.get(name), style, {"hidden": name in _HIDDEN})
        sheet.write_string(0, place, name, heading)

    row = 0
    for row, flag in enumerate(queue.rows, 1):
        cells = vars(flag) | {"task": queue.task, "revision": queue.revision}
        cells["label_as_sent"] = flag.label
        for place, name in enumerate(columns):
            if isinstance(value := cells.get(name), str):
                _write_text(sheet, row, place, value, shown)
            elif isinstance(value, float):
                sheet.write_number(row, place, round(value, 3), number)
        _embed_picture(sheet, row, columns, flag)

    sheet.freeze_panes(1, 1)
    # The filter covers the hidden columns too, so that they are sorted with the rest.
    sheet.autofilter(0, 0, row, len(columns) - 1)
    book.add_worksheet("Guide").write_column(0, 0, _GUIDE)
    class_cells = None
    if queue.classes:
        classes = book.add_worksheet("Classes")
        for place, name in enumerate(queue.classes):
            _write_text(classes, place, 0, name, shown)
        class_cells = f"=Classes!$A$1:$A${len(queue.classes)}"
    for name, validation in [
        ("verdict", {"validate": "list", "source": list(VERDICTS)}),
        ("new_label", queue.kind.exports.sheet_validation(class_cells)),
    ]:
        if validation:
            sheet.data_validation(1, columns.index(name), row or 1, columns.index(name), validation)


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any) -> None:
    # XlsxWriter passes <r>...</r> through as XML. A blank after it is trimmed on the way back.
    text = text[:_LONGEST_CELL] + " " * text.startswith("<r>")
    sheet.write_string(row, column, text, style)


def _embed_picture(sheet: Any, row: int, columns: list[str], flag: QueueRow) -> None:
    """The picture goes in the cell, because a floating one stays behind when rows are sorted."""
    if flag.image:
        picture = io.BytesIO(as_jpeg(flag.image, _PICTURE))
        sheet.set_row_pixels(row, max(flag.image.height, 80))
        sheet.embed_image(row, columns.index("image"), f"{row}.jpg", {"image_data": picture})
