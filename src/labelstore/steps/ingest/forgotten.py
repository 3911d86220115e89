"""Recognising forgotten annotators by their votes, so that a file does not bring a name back."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelstore.arrays import look_up, table, to_arrow, to_ids, to_strings
from labelstore.db import forgotten, names
from labelstore.db.forgotten import Likeness
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.engine.mentions import Name
from labelstore.errors import InputError
from labelstore.records import NONE, Codes
from labelstore.steps.ingest.rows import Encoded

# On fewer votes than this, a new annotator often agrees with someone else throughout.
_MIN_VOTES = 8


def anonymised(
    session: Session,
    task: Task,
    file: Encoded,
    item_ids: Codes,
    value_ids: Codes,
    identical: bool,
    policy: str | None,
) -> Encoded:
    """The file, with each forgotten annotator under the name that the store gave them."""
    if not (random_names := forgotten.names(session, task)):
        return file
    known = names.find_annotators(session, task, file.annotators.texts)
    if (known != NONE).all():
        return file
    offered = _offered(file, item_ids, value_ids, known, forgotten.items(session, task))
    absent = set(random_names) - set(file.annotators.texts.to_pylist())
    pairs = [p for p in forgotten.likenesses(session, task, offered) if p.forgotten in absent]
    found = _paired(file, [pair for pair in pairs if _is_sure(pair, identical)])
    for pair in pairs:
        is_open = pair.name not in found and pair.forgotten not in found.values()
        if is_open and pair.n_in_place >= pair.n_repeated == pair.n_items >= _MIN_VOTES:
            if policy is None:
                raise InputError(
                    f"{file.file.name}: {pair.name!r} is a new name, yet repeats line for line all "
                    f"{pair.n_items:,} votes of {pair.forgotten} on these items. Nothing was "
                    "imported. Pass --rows cumulative if that is the same person, or --rows new if "
                    "not. The task remembers your choice."
                )
            if policy == "cumulative":
                found[pair.name] = pair.forgotten
    for old, new in found.items():
        file = _renamed(file, Name(old, new, file.annotators.texts.to_pylist()))
    return file


def _is_sure(pair: Likeness, identical: bool) -> bool:
    """Whether the two are one person. Equal labels are no proof, nor are ids that restart at 1."""
    is_longer_export = identical or pair.repeats_others
    if pair.n_marked:
        return is_longer_export or not pair.n_contradicted
    return identical or (is_longer_export and pair.n_repeated == pair.n_items)


def _paired(file: Encoded, pairs: list[Likeness]) -> dict[str, str]:
    """One name for each forgotten annotator, the best evidence first."""

    def evidence(pair: Likeness) -> tuple[int, int, int]:
        return pair.n_marked, pair.n_repeated, pair.n_in_place

    chosen: dict[str, Likeness] = {}
    found: dict[str, str] = {}
    for pair in sorted(pairs, key=evidence, reverse=True):
        if pair.name not in found and pair.forgotten not in chosen:
            chosen[pair.forgotten], found[pair.name] = pair, pair.forgotten
    for rival in pairs:
        first = chosen.get(rival.forgotten)
        if first and rival.name not in found and evidence(rival) == evidence(first):
            raise InputError(
                f"{file.file.name}: both {first.name!r} and {rival.name!r} repeat the votes of "
                f"{rival.forgotten}, whose name was forgotten. Nothing was imported. In the file, "
                f"write {rival.forgotten} for the one who is that person."
            )
    return found


def _offered(
    file: Encoded, item_ids: Codes, value_ids: Codes, known: Codes, their_items: Codes
) -> pa.Table:
    rows = np.flatnonzero(np.isin(item_ids, their_items)[file.items.codes])
    annotators, details = file.annotators.take(rows), file.details.take(to_arrow(rows))
    columns = {"time": pa.timestamp("us"), "platform_id": pa.string()}
    made_at, platform_id = (
        details[name].cast(type_) if name in details.column_names else pa.nulls(len(rows), type_)
        for name, type_ in columns.items()
    )
    return table(
        item_id=item_ids[file.items.codes[rows]],
        name=annotators.decoded(),
        annotator_id=to_arrow(
            look_up(annotators.codes, known), annotators.rows_with(known == NONE)
        ),
        value_id=to_ids(file.answers.values.codes[rows], value_ids),
        made_at=made_at,
        platform_id=platform_id,
        file_row=details["row"],
    )


def _renamed(file: Encoded, name: Name) -> Encoded:
    """Change the file's rows, name and mapping as `annotators forget` would have."""
    texts, details = file.annotators.texts.to_pylist(), file.details
    if "platform_id" in details.column_names:
        theirs = file.annotators.codes == texts.index(name.old)
        ids = details["platform_id"].cast(pa.large_string()).combine_chunks()
        changed = [text and name.in_id(text) for text in ids.filter(to_arrow(theirs)).to_pylist()]
        ids = pc.replace_with_mask(ids, to_arrow(theirs), to_strings(changed))
        details = details.drop_columns("platform_id").append_column("platform_id", ids)
    reading = file.file.reading
    reading.notes.append(f"The votes of {name.old!r} are those of {name.new}, and stay so named.")
    return replace(
        file,
        file=replace(
            file.file,
            name=name.in_path(file.file.name),
            reading=replace(reading, mapping=name.in_mapping(reading.mapping)),
        ),
        annotators=file.annotators.respelled(to_strings(list(map(name.in_whole, texts)))),
        details=details,
    )
