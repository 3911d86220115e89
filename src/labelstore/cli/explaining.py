"""`explain`: why an item has its label, in plain words."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from labelstore.cli.app import TaskOption, app, open_store
from labelstore.cli.output import count, say, show_table

if TYPE_CHECKING:
    from labelstore.db.explain import Explanation
    from labelstore.db.overview import Row

_VOTES_SHOWN = 30
_BECAUSE = {
    "new votes": "new votes came in",
    "import undone": "an import was undone",
    "ban": "one of its annotators was banned",
    "unban": "a ban on one of its annotators was lifted",
    "gold": "gold gave the answer",
    "decision": "a reviewer decided",
    "class merge": "classes were merged",
    "class rename": "a class was renamed",
    "class edit undone": "a class edit was undone",
    "settings": "the task's settings changed",
    "new release": "a new release of labelstore aggregated the votes",
    "annotator weights": "other items changed how far its annotators are trusted",
}


@app.command("explain")
def explain(
    context: typer.Context,
    item: str,
    task: TaskOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print all of it as JSON.")] = False,
) -> None:
    """Say why an item has its label, and how that came about."""
    explanation = open_store(context).explain(item, task=task)
    if as_json:
        say(json.dumps(asdict(explanation), default=str, indent=2))
        return
    say(_headline(explanation.quality))
    if explanation.annotations:
        say()
        _show_votes(explanation)
    for paragraph in (_models(explanation), _history(explanation)):
        if lines := list(paragraph):
            say("\n" + "\n".join(lines))


def _headline(quality: Row) -> str:
    item, label = f"Item {quality['item']!r}", quality["label"]
    if quality["removed"]:
        return f"{item} was removed by a reviewer, and is in no split."
    if label is None:
        return f"{item} has no label: no vote on it counted when the task was last aggregated."
    reason = {
        "review": "as a reviewer decided",
        "gold": "as its gold says",
        "machine": "by machines' votes alone",
        "votes": f"by {count(quality['n_votes'], 'vote')}",
    }[quality["label_source"]]
    sentences = [f"{item} is {label!r}, {reason}."]
    if quality["label_source"] in ("votes", "machine"):
        tie = " (a tie, broken by a fixed hash)" if quality["is_tie"] else ""
        sentences.append(
            f"Nothing shows how likely that is to be right{tie}: no item has a second vote or gold."
            if quality["confidence"] is None
            else f"That is right with probability {quality['confidence']:.2f}{tie}."
        )
    if quality["agreement"] is not None:
        figures = f"{quality['agreement']:.2f}, entropy {quality['entropy']:.2f}"
        sentences.append(f"Agreement is {figures}.")
    if quality["split"]:
        sentences.append(f"It is in {quality['split']}.")
    return " ".join(sentences)


def _show_votes(explanation: Explanation) -> None:
    show_table(
        ["annotator", "answer", "weight", "batch", "note"],
        [
            (
                row["annotator"] or "(anonymous)",
                row["label"],
                row["weight"] if row["counted"] else None,
                row["batch"],
                _remark(row),
            )
            for row in explanation.annotations[:_VOTES_SHOWN]
        ],
    )
    if (more := len(explanation.annotations) - _VOTES_SHOWN) > 0:
        shares = ", ".join(f"{row['label']!r} {row['share']:.0%}" for row in explanation.nda[:10])
        say(f"... and {more:,} more. In all: {shares}.")


def _remark(row: Row) -> str:
    if not row["counted"]:
        return f"not counted: {row['excluded_reason']}"
    return "a machine's" if row["source"] == "machine" else "uncertain" if row["uncertain"] else ""


def _models(explanation: Explanation) -> Iterator[str]:
    for row in explanation.predictions:
        seen = "" if row["out_of_fold"] else ", but it was trained on this item"
        yield f"The model {row['model']} says {row['label']!r} ({row['confidence']:.2f}){seen}."
    quality = explanation.quality
    if quality["suspicion"] is not None and quality["label_source"] in ("votes", "machine"):
        unchecked = quality["unchecked_reason"]
        basis = f"From votes alone ({unchecked})" if unchecked else "With votes and models together"
        yield f"{basis}, the label is wrong with probability {quality['suspicion']:.2f}."
    if flag := explanation.flag:
        differs = flag["suggestion"] not in (None, flag["label"])
        suggestion = f", with the suggestion {flag['suggestion']!r}" if differs else ""
        yield f"It was flagged as {flag['reason']}{suggestion}; the flag is {flag['state']}."


def _history(explanation: Explanation) -> Iterator[str]:
    entries = [
        (row["revision"], row["decided_at"], _decision(row)) for row in explanation.decisions
    ]
    entries += [
        (row["revision"], row["changed_at"], _change(row)) for row in explanation.label_changes
    ]
    for _, moment, sentence in sorted(entries, key=lambda entry: entry[0]):
        yield f"{moment:%Y-%m-%d %H:%M} UTC  {sentence}"


def _decision(row: Row) -> str:
    did = {
        "accept": f"accepted {row['label']!r}",
        "label": f"chose {row['label']!r}",
        "remove": "removed the item",
        "undo": "took back the last decision",
    }[row["action"]]
    return f"{row['reviewer'] or 'A reviewer'} {did}" + (f": {row['note']}" if row["note"] else ".")


def _change(row: Row) -> str:
    old, new = row["old_label"], row["new_label"]
    if new is None:
        what = f"It lost the label {old!r}"
    else:
        what = f"It became {new!r}" if old is None else f"It went from {old!r} to {new!r}"
    causes = " and ".join(_BECAUSE.get(cause, cause) for cause in row["cause"].split(" and "))
    run = f" (run {row['run']})" if row["run"] else ""
    return f"{what}, as {causes}{run}."
