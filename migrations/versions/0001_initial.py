"""The first store format: the SQL files of 0001/, in order."""

from pathlib import Path

from alembic import op

revision = "0001"
down_revision = None


def upgrade():
    connection = op.get_bind().execution_options(no_parameters=True)
    for script in sorted(Path(__file__).with_name(revision).glob("*.sql")):
        connection.exec_driver_sql(script.read_text(encoding="utf-8"))
