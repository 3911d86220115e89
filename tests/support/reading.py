"""Small files for the importers' tests, and what the importers make of them."""

import csv
import io
import json

from labelstore import importers


def write(folder, content, name="votes.csv"):
    """A file of bytes, of text as it stands, of rows (CSV) or of objects (JSON, JSON Lines)."""
    if isinstance(content, list) and name.endswith(".json"):
        content = json.dumps(content)
    elif isinstance(content, list) and isinstance(content[0], dict):
        content = "".join(json.dumps(record) + "\n" for record in content)
    elif isinstance(content, list):
        text = io.StringIO()
        csv.writer(text, delimiter="\t" if name.endswith(".tsv") else ",").writerows(content)
        content = text.getvalue()
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(source, remembered=None, **options):
    """The reading, and its rows as dictionaries."""
    memory = importers.remember({}, remembered) if remembered else {}
    reading = importers.read(source, importers.ReadOptions(**options), memory)
    return reading, [row for batch in reading.batches for row in batch.to_pylist()]


def votes(source, remembered=None, **options):
    """(item, annotator, label) of each answer that its platform did not reject."""
    return [
        (row["item"], row.get("annotator"), row["label"])
        for row in read(source, remembered, **options)[1]
        if row["label"] not in (None, "") and not row.get("rejected")
        for _ in range(row.get("count", 1))
    ]
