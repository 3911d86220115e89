"""Runs the migrations on a store's own connection, or on `-x db=PATH` (or a postgresql:// URL)."""

import duckdb_sqlalchemy.alembic_impl  # noqa: F401  (teaches Alembic the dialect)
from alembic import context

from labelstore.db import connect, schema


def migrate(connection):
    context.configure(
        connection=connection,
        target_metadata=schema.whole(),
        transactional_ddl=True,
        include_name=lambda _name, kind, _parents: kind != "index",  # each back end has its own
    )
    with context.begin_transaction():
        context.run_migrations()


if "connection" in context.config.attributes:
    migrate(context.config.attributes["connection"])
else:
    with connect.engine_at(context.get_x_argument(as_dictionary=True)["db"]).begin() as connection:
        migrate(connection)
