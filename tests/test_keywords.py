from dataclasses import fields

import pytest

import labelstore
from labelstore import keywords
from labelstore.importers import ReadOptions
from labelstore.settings import TaskSettings
from labelstore.steps.attach import AttachOptions
from labelstore.steps.export import Options
from labelstore.steps.ingest import ImportOptions


def names(*records):
    return {field.name for record in records for field in fields(record)}


def test_the_typed_keywords_are_those_that_the_steps_take():
    for typed, taken in [
        (keywords.ImportKeywords, names(ImportOptions, ReadOptions) - {"read", "task", "form"}),
        (keywords.AttachKeywords, names(AttachOptions)),
        (keywords.SelectionKeywords, names(Options)),
        (keywords.SettingKeywords, set(TaskSettings.model_fields)),
    ]:
        assert set(typed.__annotations__) == taken


@pytest.mark.parametrize(
    ("verb", "wrong", "right"),
    [
        ("import_", "anotator", "annotator"),
        ("export", "min_agrement", "min_agreement"),
        ("frame", "min_vote", "min_votes"),
        ("configure", "splitseed", "split_seed"),
    ],
)
def test_a_misspelt_keyword_names_the_right_one(duck_store, verb, wrong, right):
    with pytest.raises(labelstore.InputError, match=f"Did you mean '{right}'") as raised:
        vars(labelstore.Store)[verb](duck_store, "x", **{wrong: 1})
    assert isinstance(raised.value, TypeError)


def test_every_public_name_loads():
    assert [getattr(labelstore, name).__name__ for name in labelstore.__all__] == labelstore.__all__
