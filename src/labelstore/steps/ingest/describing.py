"""Stores the texts and image references that come with votes, and checks item ids against them."""

from labelstore.arrays import to_arrow, whole
from labelstore.db import content, names
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.errors import InputError
from labelstore.kernels.coding import Coded
from labelstore.records import NONE
from labelstore.steps.ingest.files import File

_SLOTS = {"text": content.TEXT, "image": content.REFERENCE}


def describe_items(session: Session, task: Task, file: File) -> None:
    """Give items the content that they lack. Stops if the same ids meant other items before."""
    mapping = file.reading.mapping
    for column, rows in file.content.items():
        named = Coded.of(rows["item"])
        item_ids = names.find_items(session, task, named.texts)[named.codes]
        values = whole(rows["value"])
        if file.options.item is None and mapping.get(column) != mapping["item"]:
            shared, differing, example = content.differing(
                session, task, _SLOTS[column], item_ids, values
            )
            if 2 * differing > shared:
                raise InputError(
                    _other_items(file, column, f"{differing:,} of {shared:,}", example)
                )
        stored = item_ids != NONE  # An item whose rows were all set aside has no id.
        content.fill_in(
            session, task, _SLOTS[column], item_ids[stored], values.filter(to_arrow(stored))
        )


def _other_items(file: File, column: str, how_many: str, example: str | None) -> str:
    mapping = file.reading.mapping
    return (
        f"{file.name}: {how_many} items, such as {example!r}, had another {column} in an earlier "
        "file, so the same ids seem to mean different items. Nothing was imported. Pass "
        f"--item {mapping[column]} to identify items by their {column} (and --annotator-from-file "
        f"if each file is one person's own project), or --item {mapping['item']} to trust the ids."
    )
