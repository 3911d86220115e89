"""Bringing a store's format up to date. Alembic is loaded only when there is work for it."""

from typing import TYPE_CHECKING

from labelstore.bundled import bundled
from labelstore.db.session import Session
from labelstore.errors import StoreError

if TYPE_CHECKING:
    from alembic.config import Config

HEAD = "0002"


def revision(session: Session) -> str:
    return str(session.one("SELECT version_num FROM alembic_version"))


def require_known(found: str) -> None:
    from alembic.script import ScriptDirectory

    if found not in {s.revision for s in ScriptDirectory.from_config(config()).walk_revisions()}:
        raise StoreError(
            f"This store has format {found}, from a newer labelstore; this one knows up to {HEAD}. "
            "Nothing was changed. Upgrade labelstore to open it."
        )


def upgrade(session: Session) -> None:
    from alembic import command

    settings = config()
    settings.attributes["connection"] = session.connection
    command.upgrade(settings, "head")


def config() -> "Config":
    from alembic.config import Config

    settings = Config()
    settings.set_main_option("script_location", str(bundled("migrations")).replace("%", "%%"))
    return settings
