"""The tables as SQLAlchemy knows them. Migrations create them, and `alembic check` compares."""

from typing import Any

from sqlalchemy import Column, Integer, MetaData, Table
from sqlalchemy.types import TypeEngine

_metadata = MetaData()


def table(name: str, /, *ids: str, **columns: type[TypeEngine[Any]]) -> Table:
    """`ids` are integers that are never NULL."""
    return Table(
        name,
        _metadata,
        *(Column(column, Integer, nullable=False) for column in ids),
        *(Column(column, type_) for column, type_ in columns.items()),
    )


def whole() -> MetaData:
    from labelstore.db.schema import content, jobs, models, quality, records, review  # noqa: F401

    return _metadata
