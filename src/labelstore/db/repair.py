"""Restoring a damaged DuckDB database from its whole parts, its published copy and a backup."""

import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from labelstore import files
from labelstore.db import events
from labelstore.db.database import Database
from labelstore.db.duck import DuckDatabase, damage, engine_at, journal
from labelstore.db.duck.engine import log_of
from labelstore.db.duck.read_only import ReadOnlyDatabase
from labelstore.db.duck.session import DuckSession
from labelstore.db.events import Event, Upkeep
from labelstore.db.session import Change, now
from labelstore.errors import DamageError, InputError

_ERASURE = re.compile(rf"{Upkeep.DELETE}|.*: ({Event.FORGET}|{Upkeep.FORGET}) \(")


@dataclass(frozen=True)
class _WholeCopy:
    """A whole database that could become the live one."""

    file: Path
    origin: str
    events: list[Change]


def damaged_copies(database: Database) -> dict[Path, str]:
    """What is wrong with the published copy, the journal, and copies from before a migration."""
    if isinstance(database, ReadOnlyDatabase):
        database = database.original
    if not isinstance(database, DuckDatabase):
        return {}
    logged = _newest(journal.read(database.journal, only_last=True))
    is_published = database.is_published.exists()
    copies = [*database.hidden.glob("backup-format-*.duckdb")]
    copies += [database.published] * (is_published or database.published.exists())
    found = {copy: what for copy in copies if (what := damage.find(copy))}
    if is_published and (damage.last_revision(database.published) or logged) < logged:
        found[database.published] = "an older one has taken its place"
    if journal.is_damaged(database.journal):
        found[database.journal] = "some lines cannot be read"
    return found


def renew_copies(database: Database) -> tuple[list[str], list[str]]:
    """Sentences on what was mended and what is lost. The next publication does the rest."""
    mended, lost = [], []
    for file in damaged_copies(database):
        assert isinstance(database, DuckDatabase)
        files.remove(file)
        if file == database.journal:
            database.rewrite_journal()
        if file in (database.published, database.journal):
            mended.append(f"{file}, from the database.")
        else:
            lost.append(f"{file}, the database as it was before a migration.")
    return mended, lost


def restore(database: Database, backup: Database | None) -> tuple[list[str], list[str]] | None:
    """Sentences on what was mended and what is lost; None if the tables are a server's."""
    if not isinstance(database, DuckDatabase):
        return None
    copies = {database.published: f"the published copy {database.published}"}
    if isinstance(backup, DuckDatabase):
        copies |= dict.fromkeys([backup.live, backup.published], "the backup")
    copies = {file: origin for file, origin in copies.items() if file.exists()}
    work = database.set_aside / "work"
    with database.alone():
        known = journal.read(database.journal)
        is_list_whole = bool(known) and not journal.is_damaged(database.journal)
        files.remove_folder(work)
        work.mkdir(parents=True)
        try:
            best = _best(_candidates(database.live, copies, work), known)
            if best is None:
                raise _nothing_whole(database, backup)
            kept = _set_aside(database)
            database.is_published.unlink(missing_ok=True)
            with database.replacing(database.live, change="the repair of the database") as draft:
                best.file.rename(draft)
            journal.rewrite(database.journal, best.events)
        finally:
            files.remove_folder(work)
    mended = f"The database, from {best.origin}. The file as it was found is in {kept}."
    return [mended], _lost(best.events, known, is_list_whole)


def _candidates(live: Path, copies: dict[Path, str], work: Path) -> Iterator[_WholeCopy]:
    """The copies that can be made whole. The one most likely to be complete comes first."""
    sources = [(file, origin, True) for file, origin in copies.items()]
    if live.exists():
        own = "what is whole of it and of its copies"
        sources[:0] = [(live, own, True), *[(live, own, False)] * log_of(live).exists()]
    for number, (source, origin, with_log) in enumerate(sources):
        file = work / f"{number}.duckdb"
        shutil.copyfile(source, file)
        if with_log and log_of(source).exists():
            shutil.copyfile(log_of(source), log_of(file))
        damage.mend(file, [copy for copy in copies if copy != source])
        if damage.find(file):
            file.unlink()
            continue
        with engine_at(file).connect() as connection:
            session = DuckSession(connection)
            listed, (_, is_gapless) = events.every(session), events.extent(session)
            connection.exec_driver_sql("CHECKPOINT")
        if is_gapless:
            yield _WholeCopy(file, origin, listed)


def _best(candidates: Iterator[_WholeCopy], known: list[Change]) -> _WholeCopy | None:
    times = {change.revision: change.happened_at for change in known}
    best = None
    for candidate in candidates:
        if any(times.get(revision, at) != at for revision, at, _ in candidate.events):
            raise InputError(
                f"The history of {candidate.origin} is not this store's, so nothing was repaired. "
                "Name a backup of this store, which has not been changed since it was made."
            )
        if best is None or _newest(candidate.events) > _newest(best.events):
            best = candidate
        else:
            candidate.file.unlink()
    return best


def _set_aside(database: DuckDatabase) -> Path:
    folder = database.set_aside / f"{now():%Y-%m-%d-%H%M%S}"
    folder.mkdir(exist_ok=True)
    for file in filter(Path.exists, (database.live, log_of(database.live), database.journal)):
        shutil.copyfile(file, folder / file.name)
        files.flush(folder / file.name)
    return folder


def _lost(restored: list[Change], known: list[Change], is_list_whole: bool) -> list[str]:
    newest = _newest(restored)
    later = [change for change in known if change.revision > newest]
    lost = [
        f"{change.happened_at:%Y-%m-%d %H:%M:%S} UTC, {change.description}"
        for change in later
        if f": {Event.CONSENSUS} (run " not in change.description  # the next run derives it again
    ]
    if erasures := [change for change in later if _ERASURE.match(change.description)]:
        lost.append("So what was deleted or forgotten since is back. Erase it again.")
    is_gapless = _newest(known) == newest + len(later) or bool(erasures)
    if not (is_list_whole and is_gapless):
        since = f" after {restored[-1].happened_at:%Y-%m-%d %H:%M:%S} UTC" if restored else ""
        lost.append(f"Any other change{since}: the list of changes is itself lost or incomplete.")
    return lost


def _newest(changes: list[Change]) -> int:
    return changes[-1].revision if changes else 0


def _nothing_whole(database: DuckDatabase, backup: Database | None) -> DamageError:
    nor = ", nor is the backup" if backup else ""
    return DamageError(
        f"Neither {database.live} nor {database.published} is whole{nor}, so they were left as "
        "they are. Name a whole backup: `labelstore verify --repair --backup FOLDER`."
    )
