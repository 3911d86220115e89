"""A JSON Lines file for each split."""

from functools import partial

from labelstore.exporters import text_files
from labelstore.exporters.formats import Format

FORMAT = Format(partial(text_files.write, "jsonl"))
