"""A real PostgreSQL server on loopback, from the system's package."""

import os
import shutil
import socket
import subprocess
import tempfile
from itertools import count
from pathlib import Path

import psycopg
import pytest


def programs():
    """The folder with initdb and pg_ctl, or None."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl")) or [shutil.which("pg_ctl")]
    return found[-1] and Path(found[-1]).parent


class Server:
    def __init__(self, *, durable=False):
        self.folder = Path(tempfile.mkdtemp(prefix="labelstore-postgres-"))
        self._user = "postgres" if os.geteuid() == 0 else None  # the server refuses to be root
        if self._user:
            shutil.chown(self.folder, self._user)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self._numbers = count()
        self._run("initdb", "-U", "labelstore", "-A", "trust", "-E", "UTF8", "--no-sync")
        with (self.folder / "data" / "postgresql.conf").open("a") as settings:
            settings.write(
                f"listen_addresses = '127.0.0.1'\nport = {self.port}\n"
                f"unix_socket_directories = ''\nfsync = {'on' if durable else 'off'}\n"
            )
        self.control("start")

    def control(self, action, mode="fast"):
        self._run("pg_ctl", action, "-w", "-m", mode, "-l", self.folder / "log")

    def url(self, database="postgres", user="labelstore"):
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The address of an empty place for a store: a schema, being quicker to make."""
        name = f"store_{next(self._numbers)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{self.url()}?options=-csearch_path%3D{name}"

    def close(self):
        self.control("stop", "immediate")
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments):
        command = [programs() / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, check=True, user=self._user, cwd=self.folder, capture_output=True)


one_back_end = pytest.mark.parametrize(
    "new_store", ["postgresql" if programs() else "duckdb"], indirect=True
)
"""For a test whose statements others run on DuckDB."""
