"""What an export kept and what it left out, by split, class and reason."""

from collections import Counter
from typing import Any

import numpy as np

from labelstore.arrays import to_numpy
from labelstore.engine.running import Facts
from labelstore.exporters.dataset import Dataset
from labelstore.records import NONE, SPLITS
from labelstore.steps.export.selection import WHERE, LeftOut

_BY_FILTER = {"too few votes", "low agreement", "agreement unknown", WHERE}


def splits(dataset: Dataset, left_out: LeftOut) -> dict[str, Facts]:
    labels, reasons = dataset.labels, left_out.reason.texts.to_pylist()
    facts = {}
    for code, (split, rows) in enumerate(dataset.splits.items()):
        removed = left_out.reason.take(left_out.split == code).counts().tolist()
        _, numbers = labels.classes_of(to_numpy(dataset.items["label"])[rows])
        sizes = np.bincount(numbers, minlength=len(labels.names)).tolist()
        facts[split] = {
            "items": len(rows),
            "rows": dataset.n_examples(split),
            "removed": {why: n for why, n in sorted(zip(reasons, removed, strict=True)) if n},
            "items_by_class": {name: sizes[number] for name, number in labels.numbers.items()},
        }
    return facts


def removed(dataset: Dataset, left_out: LeftOut) -> list[Facts]:
    """An item counts under each of its classes, or under the class None if it has none."""
    names, reasons = [*dataset.labels.names, None], left_out.reason.texts.to_pylist()
    rows, numbers = dataset.labels.classes_of(left_out.label)
    classless = np.flatnonzero(np.bincount(rows, minlength=len(left_out.label)) == 0)
    rows = np.concatenate([rows, classless])
    numbers = np.concatenate([numbers, np.full(len(classless), NONE)]) % len(names)
    shape = (len(SPLITS), len(names), len(reasons) + 1)
    cells = np.ravel_multi_index(
        (left_out.split[rows], numbers, left_out.reason.codes[rows]), shape
    )
    counts = np.bincount(cells, minlength=np.prod(shape)).reshape(shape)
    found = sorted((s, c, reasons[r], int(counts[s, c, r])) for s, c, r in np.argwhere(counts))
    return [
        {"split": SPLITS[s], "class": names[c], "reason": r, "items": n} for s, c, r, n in found
    ]


def warnings(by_split: dict[str, Facts], by_class: list[Facts]) -> list[str]:
    notes = []
    if not any(facts["items"] for facts in by_split.values()):
        notes.append("No item is left, so every split is empty.")
    if filtered := [s for s in SPLITS[1:] if _BY_FILTER & by_split[s]["removed"].keys()]:
        notes.append(
            f"A filtered {' and '.join(filtered)} flatters a model, since the hard items are gone. "
            "--min-agreement train=X and --min-votes train=N filter train alone."
        )
    lost: Counter[Any] = Counter()
    for row in by_class:
        if row["split"] == "train" and row["reason"] in _BY_FILTER and row["class"] is not None:
            lost[row["class"]] += row["items"]
    kept = by_split["train"]["items_by_class"]
    if emptied := [name for name in lost if not kept[name]]:
        notes.append(f"The filter left train with no item of: {_some(list(map(repr, emptied)))}.")
    if hit := sorted(lost.keys() - emptied, key=lambda c: (kept[c] / (kept[c] + lost[c]), c)):
        shares = [f"{c!r} {lost[c]:,} of {kept[c] + lost[c]:,}" for c in hit]
        notes.append(f"The filter took from train, by class: {_some(shares)}.")
    return notes


def _some(parts: list[str]) -> str:
    return ", ".join(parts[:5]) + (f", and {len(parts) - 5:,} more" if len(parts) > 5 else "")
