"""The second store format: the SQL files of 0002/, in order, then those for the back end."""

from pathlib import Path

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade():
    connection = op.get_bind().execution_options(no_parameters=True)
    shared = Path(__file__).with_name(revision)
    for folder in (shared, shared / connection.dialect.name):
        for script in sorted(folder.glob("*.sql")):
            connection.exec_driver_sql(script.read_text(encoding="utf-8"))
