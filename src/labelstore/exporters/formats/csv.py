"""A CSV file for each split, safe to open in a spreadsheet. Lists are JSON."""

from functools import partial

from labelstore.exporters import text_files
from labelstore.exporters.formats import Format

FORMAT = Format(partial(text_files.write, "csv"))
