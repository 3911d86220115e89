"""Each change is an event with the next revision. Revisions show which steps are stale."""

from enum import StrEnum

from labelstore.db.schema.records import events
from labelstore.db.session import Change, Session, now
from labelstore.db.tasks import Task, require_named


class Event(StrEnum):
    """Each value also reads as the cause of a change of label."""

    VOTES = "new votes"
    UNDO = "import undone"
    GOLD = "gold"
    DECISION = "decision"
    BAN = "ban"
    UNBAN = "unban"
    CLASS_ADD = "class added"
    CLASS_RENAME = "class rename"
    CLASS_MERGE = "class merge"
    CLASS_UNDO = "class edit undone"
    ITEMS = "new items"
    GROUPS = "groups"
    CONTENT = "content"
    PREDICTIONS = "predictions"
    CONSENSUS = "consensus"
    FORGET = "annotator forgotten"


class Upkeep(StrEnum):
    """Events that change no result, and so make no step stale."""

    RENAME = "task renamed"
    DELETE = "task deleted"
    FORGET = "reviewer forgotten"


def record(session: Session, task: Task, kind: Event | Upkeep, detail: str | None = None) -> int:
    """Returns the new revision. Stops a change to a task that was renamed or deleted meanwhile."""
    [(last, name_now)] = session.rows(
        """SELECT coalesce(max(revision), 0), (SELECT name FROM _tasks WHERE task_id = :task)
        FROM _events""",
        task=task.id,
    )
    require_named(task, name_now)
    revision, happened_at = int(last) + 1, now()
    session.insert(
        events,
        revision=revision,
        task_id=task.id,
        kind=kind.value,
        detail=detail,
        happened_at=happened_at,
    )
    named = None if kind is Upkeep.DELETE else task.name
    session.events.append(Change(revision, happened_at, _described(named, kind, detail)))
    return revision


def extent(session: Session) -> tuple[int, bool]:
    """The last revision, and whether none is missing. Only deleting a task removes any."""
    [(last, deleted, n_since)] = session.rows(
        f"""SELECT coalesce(max(revision), 0), coalesce(max(deleted), 0),
            count(*) FILTER (WHERE revision > deleted)
        FROM _events, (
            SELECT coalesce(max(revision), 0) AS deleted FROM _events WHERE kind = '{Upkeep.DELETE}'
        ) AS d"""
    )
    return last, n_since == last - deleted


def every(session: Session) -> list[Change]:
    rows = session.rows(
        """SELECT revision, happened_at, name, e.kind, detail
        FROM _events e LEFT JOIN _tasks USING (task_id) ORDER BY revision"""
    )
    return [
        Change(revision, happened_at, _described(*rest)) for revision, happened_at, *rest in rows
    ]


def latest(session: Session, task: Task, *kinds: Event) -> int:
    """The task's last revision of these kinds, or of any; 0 if there is none."""
    revision: int = session.one(
        "SELECT coalesce(max(revision), 0) FROM _events WHERE task_id = :task AND kind IN :kinds",
        task=task.id,
        kinds=[kind.value for kind in kinds or Event],
    )
    return revision


def _described(task: str | None, kind: str, detail: str | None) -> str:
    return (f"{task}: " if task else "") + kind + (f" ({detail})" if detail else "")
