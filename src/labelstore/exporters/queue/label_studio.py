"""The queue as Label Studio tasks, and beside them the labelling set-up that shows them."""

import base64
import json
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree as xml

from labelstore.exporters.queue import VERDICTS, Queue, QueueRow, as_jpeg
from labelstore.exporters.whole_file import replacing

_PICTURE = (1600, 800)
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write(queue: Queue, path: Path) -> list[Path]:
    set_up = path.with_name(f"{path.stem}.config.xml")
    with replacing(path) as tasks, replacing(set_up) as config:
        config.write(_config(queue))
        tasks.write(b"[")
        for place, flag in enumerate(queue.rows):
            task = json.dumps({"data": _data(queue, flag)}, ensure_ascii=False)
            tasks.write(f"{',' * bool(place)}\n{task}".encode())
        tasks.write(b"\n]\n")
    return [path, set_up]


def _data(queue: Queue, flag: QueueRow) -> dict[str, Any]:
    """Label Studio refuses a task in which a field that the set-up shows is null."""
    summary = [
        f"Item: {flag.item}",
        f"Label: {flag.label or ''}",
        f"Suggestion: {flag.suggestion or ''}",
        f"Votes: {flag.votes}",
        f"Flagged as: {flag.reason}",
    ]
    data = {
        "item": flag.item,
        "label": flag.label or "",
        "suggestion": flag.suggestion or "",
        "reason": flag.reason,
        "score": flag.score,
        "summary": "\n".join(summary),
        "task": queue.task,
        "revision": queue.revision,
    }
    if "text" in queue.content:
        data["text"] = flag.text or ""
    if flag.image:
        picture = base64.b64encode(as_jpeg(flag.image, _PICTURE)).decode()
        data["image"] = f"data:image/jpeg;base64,{picture}"
    elif _has_images(queue):
        data["image"] = flag.image_reference or ""
    return data


def _config(queue: Queue) -> bytes:
    view = xml.Element("View")
    if _has_images(queue):
        xml.SubElement(view, "Image", name="image", value="$image", zoom="true")
    if "text" in queue.content:
        xml.SubElement(view, "Text", name="text", value="$text")
    xml.SubElement(view, "Text", name="summary", value="$summary")

    def ask(heading: str, tag: str, name: str, **options: str) -> xml.Element:
        xml.SubElement(view, "Header", value=heading)
        return xml.SubElement(view, tag, options, name=name, toName="summary")

    verdicts = ask("Verdict", "Choices", "verdict", showInline="true")
    for verdict in VERDICTS:
        xml.SubElement(verdicts, "Choice", value=verdict)
    control = queue.kind.exports.label_studio_control(queue.classes)
    new_label = ask(control.heading, control.tag, "new_label", **control.attributes)
    for choice in control.choices:
        # Label Studio reads a $ in a value as a field of the task. Results hold the alias.
        legal = _NOT_IN_XML.sub("\ufffd", choice)
        xml.SubElement(new_label, "Choice", value=legal.replace("$", "＄"), alias=legal)
    ask("Note", "TextArea", "note", maxSubmissions="1", editable="true")
    xml.indent(view)
    return f"{xml.tostring(view, 'unicode')}\n".encode()


def _has_images(queue: Queue) -> bool:
    return not queue.content.isdisjoint({"image", "image_reference"})
