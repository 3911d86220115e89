"""The queue as an Excel workbook. Every cell is written as text, so none can be a formula."""

import io
from pathlib import Path
from typing import Any

from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from labelstore.exporters.queue import VERDICTS, Question, Queue, as_jpeg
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
        # Not in_memory: XlsxWriter then gives one part of an embedded picture a wrong path.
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
    for row, question in enumerate(queue.questions, 1):
        cells = vars(question) | {"task": queue.task, "revision": queue.revision}
        cells["label_as_sent"] = question.label
        for place, name in enumerate(columns):
            if isinstance(value := cells.get(name), str):
                _write_text(sheet, row, place, value, shown)
            elif isinstance(value, float):
                sheet.write_number(row, place, round(value, 3), number)
        _embed_picture(sheet, row, columns, question)

    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, row, len(columns) - 1)  # over the hidden columns too, so they sort along
    _offer(sheet, row, columns.index("verdict"), list(VERDICTS))
    book.add_worksheet("Guide").write_column(0, 0, _GUIDE)
    if queue.classes:
        classes = book.add_worksheet("Classes")
        for place, name in enumerate(queue.classes):
            _write_text(classes, place, 0, name, shown)
        if not queue.kind.takes_several:
            _offer(sheet, row, columns.index("new_label"), f"=Classes!$A$1:$A${len(queue.classes)}")


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any) -> None:
    # XlsxWriter passes <r>...</r> through as XML. A blank after it is trimmed on the way back.
    text = text[:_LONGEST_CELL] + " " * text.startswith("<r>")
    sheet.write_string(row, column, text, style)


def _embed_picture(sheet: Any, row: int, columns: list[str], question: Question) -> None:
    """In the cell, not over it: a floating picture stays behind when the rows are sorted."""
    if question.image:
        picture = io.BytesIO(as_jpeg(question.image, _PICTURE))
        sheet.set_row_pixels(row, max(question.image.height, 80))
        sheet.embed_image(row, columns.index("image"), f"{row}.jpg", {"image_data": picture})


def _offer(sheet: Any, n_rows: int, column: int, choices: list[str] | str) -> None:
    sheet.data_validation(1, column, n_rows or 1, column, {"validate": "list", "source": choices})
