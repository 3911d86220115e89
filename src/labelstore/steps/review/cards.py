"""Reading items' cards and their history."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from labelstore.db import cards, classes, explain, names, tasks
from labelstore.db.content import IMAGE, REFERENCE, TEXT
from labelstore.db.overview import Row
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.engine.workspace import Workspace, only
from labelstore.protocols.card import Card, LabelVotes, Picture, Prediction, Voter


def of_item(workspace: Workspace, name: str | None, item: str) -> Card:
    """Any item's card, whoever has claimed it."""
    with workspace.db.read() as session:
        task = task_in(workspace, session, name)
        plain = read(session, task, [names.item_id(session, task, item)])
        listed = class_names(session, task)
    return with_evidence(task, plain, listed)[0]


def history(workspace: Workspace, name: str | None, item: str, most: int) -> dict[str, list[Row]]:
    """The parts of `explain` that a card lacks, with at most `most` annotations."""
    limits = {"annotations": most, "predictions": None, "decisions": None, "label_changes": None}
    task = workspace.task(name)
    with workspace.db.read() as session:
        return {view: explain.rows_of(session, task, item, view, limits[view]) for view in limits}


def task_in(workspace: Workspace, session: Session, name: str | None) -> Task:
    """Find a task in the caller's session, as opening another costs as much as a decision."""
    return only(tasks.listed(session, workspace.settings), name)


def class_names(session: Session, task: Task) -> list[str]:
    return [entry.name for entry in classes.read(session, task).active(by_rank=True)]


def read(
    session: Session, task: Task, item_ids: Sequence[int], open_flags: str = "_open_flags"
) -> list[Card]:
    """The cards in the order given, without their `evidence`."""
    these = session, task, item_ids
    labels, votes, content = cards.labels(*these), cards.votes(*these), cards.content(*these)
    flags, assessments = cards.flags(*these, open_flags), cards.assessments(*these)
    decisions, (predictions, probabilities) = cards.decisions(*these), cards.predictions(*these)
    return [
        Card(
            id=item_id,
            version=len(decisions[item_id]),
            given=_by_label(votes[item_id], task.settings.count_machine_votes),
            prediction=next((Prediction(**row) for row in predictions[item_id]), None),
            probabilities={row["label"]: row["probability"] for row in probabilities[item_id]},
            **labelled,
            **_flag_fields(labelled, flags[item_id], assessments[item_id]),
            **_content(content[item_id]),
        )
        for item_id in item_ids
        for labelled in labels[item_id]
    ]


def with_evidence(task: Task, plain: Sequence[Card], listed: list[str]) -> list[Card]:
    """Add each card's `evidence`. This may be slow, so call it outside a session."""
    layout = task.kind.card
    return [replace(card, evidence=layout.evidence(card, listed)) for card in plain]


def _flag_fields(labelled: Row, flags: list[Row], assessments: list[Row]) -> Row:
    """An assessment is of the votes' label, so it says nothing of gold or a decision."""
    is_decided = labelled["label_source"] in ("gold", "review")
    assessed = assessments[0] if assessments and not is_decided else {}
    flag = flags[0] if flags else {}
    suggestion = flag.get("suggestion")
    return {
        "reason": flag.get("reason"),
        "score": flag.get("score", assessed.get("suspicion")),
        "suggestion": None if suggestion == labelled["label"] else suggestion,
        "unchecked_reason": assessed.get("unchecked_reason"),
    }


def _by_label(votes: list[Row], machines_count: bool) -> list[LabelVotes]:
    by_label = defaultdict(list)
    for vote in votes:
        by_label[vote["label"]].append(vote)
    counted = [
        LabelVotes(
            label,
            given[0]["n_given"] - (0 if machines_count else given[0]["n_machine"]),
            given[0]["n_given"],
            [Voter(vote["annotator"], vote["agreement"], vote["machine"]) for vote in given],
        )
        for label, given in by_label.items()
    ]
    return sorted(counted, key=lambda each: (-each.votes, -each.n_given, each.label))


def _content(rows: list[Row]) -> Row:
    slots = {row["slot"]: row for row in rows}
    text, reference = (slots[slot]["text"] if slot in slots else None for slot in (TEXT, REFERENCE))
    if text and len(text) > cards.TEXT_SHOWN:
        text = f"{text[: cards.TEXT_SHOWN]} … (cut short)"
    image = slots.get(IMAGE)
    picture = Picture(*(image[name] for name in Picture._fields)) if image else None
    return {"text": text, "image_reference": reference, "picture": picture}
