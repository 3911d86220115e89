"""Processes that open an old store, and say how far its migration has got."""

import multiprocessing
import time
from contextlib import suppress

import labelstore
from labelstore.db import migrate
from labelstore.db.database import Database

PHASES = ("backup", "upgrade", "commit", "closing")

# Forked from a process that has loaded the libraries, since that takes longer than a migration.
PROCESSES = multiprocessing.get_context(
    "forkserver" if "forkserver" in multiprocessing.get_all_start_methods() else "spawn"
)
PROCESSES.set_forkserver_preload(
    ["pytest", "psycopg", "duckdb_sqlalchemy.alembic_impl", "alembic.command", "labelstore.store"]
)


class Opening:
    def __init__(self, folder, barrier=None):
        self._news, sending = PROCESSES.Pipe(duplex=False)
        self.process = PROCESSES.Process(target=_open, args=(folder, sending, barrier), daemon=True)
        self.process.start()
        sending.close()
        self.began = {}
        """When each phase began, and at last "done"."""

    def wait_for(self, phase):
        while phase not in self.began:
            assert self._news.poll(120), f"stuck after {list(self.began)}"
            self.began.update([self._news.recv()])

    def seconds_in(self, phase):
        self.wait_for("done")
        following = (*PHASES, "done")[PHASES.index(phase) + 1]
        return self.began[following] - self.began[phase]

    def kill(self):
        """Returns the phase that it was in."""
        self.process.kill()
        self.process.join()
        with suppress(EOFError):
            self.wait_for("done")
        return list(self.began)[-1]


def _open(folder, news, barrier):
    def tell(phase):
        news.send((phase, time.monotonic()))

    def then_tell(function, phase):
        def telling(*arguments):
            function(*arguments)
            tell(phase)

        return telling

    def upgrade(session, real=migrate.upgrade):
        tell("upgrade")
        real(session)
        Database._commit = then_tell(Database._commit, "closing")
        tell("commit")

    migrate.require_known = then_tell(migrate.require_known, "backup")
    migrate.upgrade = upgrade
    database = labelstore.open(folder)._workspace.db
    if barrier:
        barrier.wait(120)
    with database.read():
        pass
    tell("done")
