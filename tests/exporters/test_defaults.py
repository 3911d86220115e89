"""A kind that overrides nothing in `Exports` still has every general format and a sheet."""

from xml.etree import ElementTree

import pyarrow.parquet as pq
import pytest
from python_calamine import CalamineWorkbook

from labelstore import InputError, plugins
from labelstore.exporters import formats
from labelstore.exporters.queue import Queue, QueueRow, label_studio, sheet
from labelstore.protocols.exports import Exports
from tests.support.exported import read
from tests.support.stores import labels


@pytest.fixture
def plain_kind(monkeypatch):
    kind = plugins.KINDS.load("text")
    monkeypatch.setattr(type(kind), "exports", property(Exports))
    return kind


def test_the_defaults_give_every_general_format_and_no_other(odd_store, plain_kind, tmp_path):
    store = odd_store("text")
    assert formats.names(plain_kind) == sorted(formats.FORMATS)
    for name in formats.FORMATS:
        assert store.export(tmp_path / name, format=name).manifest["splits"]["train"]["items"]
    exported = {row["item"]: row["label"] for row in read(tmp_path / "parquet", "train")}
    assert exported and exported.items() <= labels(store).items()
    votes = pq.read_table(tmp_path / "crowd-kit" / "votes.parquet")
    assert votes.column_names == ["task", "worker", "label", "split"]
    with pytest.raises(InputError, match="Choose one of: crowd-kit, csv"):
        store.export(tmp_path / "pylaia", format="pylaia")


def test_the_defaults_ask_experts_to_type_a_label(plain_kind, tmp_path):
    flags = [QueueRow("a", "1.5", "2.5", "suspect", 0.5, "1.5 (2)", None, None, None)]
    queue = Queue("t", plain_kind, [], "r1", frozenset(), flags)
    sheet.write(queue, tmp_path / "q.xlsx")
    book = CalamineWorkbook.from_path(tmp_path / "q.xlsx")
    cells = book.get_sheet_by_name("Queue", load_merged_cells=False).to_python()
    assert cells[1][:3] == ["a", "1.5", "2.5"]
    _, set_up = label_studio.write(queue, tmp_path / "q.json")
    assert ElementTree.parse(set_up).find("*[@name='new_label']").tag == "TextArea"
