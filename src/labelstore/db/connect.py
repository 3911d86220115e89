"""Choosing the back end."""

from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import sqlalchemy as sa

from labelstore.db import duck
from labelstore.db.database import Database
from labelstore.db.duck.read_only import ReadOnlyDatabase, is_read_only
from labelstore.errors import InputError

_SERVER_SCHEMES = ("postgresql://", "postgres://")


def database(url: str | None, published: Path, hidden: Path) -> Database:
    """The server at `url`, or without one the store's own DuckDB files."""
    if url is None:
        own = duck.DuckDatabase(published, hidden)
        return ReadOnlyDatabase(own) if is_read_only(own) else own
    server: Database = _postgres(url).PostgresDatabase(url)
    return server


def engine_at(place: str) -> sa.Engine:
    """For Alembic's own command line: a DuckDB file, or a server."""
    if place.startswith(_SERVER_SCHEMES):
        engine: sa.Engine = _postgres(place).engine_at(place)
        return engine
    return duck.engine_at(Path(place))


def has_password(url: str) -> bool:
    address = _parsed(url)
    return address.password is not None or "password" in address.query


def without_password(url: str) -> str:
    address = _parsed(url).difference_update_query(["password"])
    return address._replace(password=None).render_as_string()


def _parsed(url: str) -> sa.URL:
    try:
        if url.startswith(_SERVER_SCHEMES):
            return sa.make_url(url)
    except (ValueError, sa.exc.ArgumentError):
        pass
    # The address is not repeated, since it may hold a password.
    raise InputError("The database's address must look like postgresql://user@host:5432/name.")


def _postgres(url: str) -> ModuleType:
    _parsed(url)
    if find_spec("psycopg") is None:
        raise InputError("PostgreSQL needs an extra: pip install 'labelstore[postgres]'.")
    from labelstore.db import postgres

    return postgres
