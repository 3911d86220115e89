"""The queue as Label Studio tasks, and beside them the labelling set-up that shows them."""

import base64
import json
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree as xml

from labelstore.exporters.queue import VERDICTS, Question, Queue, as_jpeg
from labelstore.exporters.whole_file import replacing

_PICTURE = (1600, 800)
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write(queue: Queue, path: Path) -> list[Path]:
    set_up = path.with_name(f"{path.stem}.config.xml")
    with replacing(path) as tasks, replacing(set_up) as config:
        config.write(_config(queue))
        tasks.write(b"[")
        for place, question in enumerate(queue.questions):
            task = json.dumps({"data": _data(queue, question)}, ensure_ascii=False)
            tasks.write(f"{',' * bool(place)}\n{task}".encode())
        tasks.write(b"\n]\n")
    return [path, set_up]


def _data(queue: Queue, question: Question) -> dict[str, Any]:
    """Label Studio refuses a task in which a field that the set-up shows is null."""
    summary = [
        f"Item: {question.item}",
        f"Label: {question.label or ''}",
        f"Suggestion: {question.suggestion or ''}",
        f"Votes: {question.votes}",
        f"Flagged as: {question.reason}",
    ]
    data = {
        "item": question.item,
        "label": question.label or "",
        "suggestion": question.suggestion or "",
        "reason": question.reason,
        "score": question.score,
        "summary": "\n".join(summary),
        "task": queue.task,
        "revision": queue.revision,
    }
    if "text" in queue.content:
        data["text"] = question.text or ""
    if question.image:
        picture = base64.b64encode(as_jpeg(question.image, _PICTURE)).decode()
        data["image"] = f"data:image/jpeg;base64,{picture}"
    elif _has_images(queue):
        data["image"] = question.image_reference or ""
    return data


def _config(queue: Queue) -> bytes:
    view = xml.Element("View")
    if _has_images(queue):
        xml.SubElement(view, "Image", name="image", value="$image", zoom="true")
    if "text" in queue.content:
        xml.SubElement(view, "Text", name="text", value="$text")
    xml.SubElement(view, "Text", name="summary", value="$summary")

    def ask(heading: str, control: str, name: str, **options: str) -> xml.Element:
        xml.SubElement(view, "Header", value=heading)
        return xml.SubElement(view, control, options, name=name, toName="summary")

    verdicts = ask("Verdict", "Choices", "verdict", showInline="true")
    for verdict in VERDICTS:
        xml.SubElement(verdicts, "Choice", value=verdict)
    if queue.kind.has_classes:
        how_many = "multiple" if queue.kind.takes_several else "single"
        classes = ask(
            "Or another label", "Choices", "new_label", choice=how_many, showInline="true"
        )
        for name in queue.classes:
            # A $ in a value names a field of the task. The alias is what a result holds.
            legal = _NOT_IN_XML.sub("\ufffd", name)
            xml.SubElement(classes, "Choice", value=legal.replace("$", "＄"), alias=legal)
    else:
        ask(
            "Or another text",
            "TextArea",
            "new_label",
            maxSubmissions="1",
            rows="3",
            editable="true",
        )
    ask("Note", "TextArea", "note", maxSubmissions="1", editable="true")
    xml.indent(view)
    return f"{xml.tostring(view, 'unicode')}\n".encode()


def _has_images(queue: Queue) -> bool:
    return not queue.content.isdisjoint({"image", "image_reference"})
