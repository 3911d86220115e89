"""Making items' cards."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from labelstore.db import cards
from labelstore.db.content import IMAGE, REFERENCE, TEXT
from labelstore.db.overview import Row
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.protocols.card import Answer, Card, Picture, Prediction, Voter


def read(
    session: Session, task: Task, item_ids: Sequence[int], open_flags: str = "_open_flags"
) -> list[Card]:
    """In the order given, without their `evidence`."""
    these = session, task, item_ids
    labels, votes, content = cards.labels(*these), cards.votes(*these), cards.content(*these)
    flags, assessments = cards.flags(*these, open_flags), cards.assessments(*these)
    decisions, (predictions, probabilities) = cards.decisions(*these), cards.predictions(*these)
    return [
        Card(
            id=item_id,
            version=len(decisions[item_id]),
            answers=_answers(votes[item_id], task.settings.count_machine_votes),
            prediction=next((Prediction(**row) for row in predictions[item_id]), None),
            probabilities={row["label"]: row["probability"] for row in probabilities[item_id]},
            **labelled,
            **_doubts(labelled, flags[item_id], assessments[item_id]),
            **_content(content[item_id]),
        )
        for item_id in item_ids
        for labelled in labels[item_id]
    ]


def laid_out(task: Task, plain: Sequence[Card], classes: list[str]) -> list[Card]:
    """With their `evidence`. This computes, so it is for use outside a session."""
    return [replace(card, evidence=task.kind.card.evidence(card, classes)) for card in plain]


def _doubts(labelled: Row, flags: list[Row], assessments: list[Row]) -> Row:
    """An assessment is of the votes' label, so it says nothing of gold or a decision."""
    is_settled = labelled["label_source"] in ("gold", "review")
    assessed = assessments[0] if assessments and not is_settled else {}
    flag = flags[0] if flags else {}
    suggestion = flag.get("suggestion")
    return {
        "reason": flag.get("reason"),
        "score": flag.get("score", assessed.get("suspicion")),
        "suggestion": None if suggestion == labelled["label"] else suggestion,
        "unchecked_reason": assessed.get("unchecked_reason"),
    }


def _answers(votes: list[Row], machines_count: bool) -> list[Answer]:
    by_label = defaultdict(list)
    for vote in votes:
        by_label[vote["label"]].append(vote)
    answers = [
        Answer(
            label,
            given[0]["n_given"] - (0 if machines_count else given[0]["n_machine"]),
            given[0]["n_given"],
            [Voter(vote["annotator"], vote["agreement"], vote["machine"]) for vote in given],
        )
        for label, given in by_label.items()
    ]
    return sorted(answers, key=lambda answer: (-answer.votes, -answer.n_given, answer.label))


def _content(rows: list[Row]) -> Row:
    slots = {row["slot"]: row for row in rows}
    text, reference = (slots[slot]["text"] if slot in slots else None for slot in (TEXT, REFERENCE))
    if text and len(text) > cards.TEXT_SHOWN:
        text = f"{text[: cards.TEXT_SHOWN]} … (cut short)"
    image = slots.get(IMAGE)
    picture = Picture(*(image[name] for name in Picture._fields)) if image else None
    return {"text": text, "image_reference": reference, "picture": picture}
