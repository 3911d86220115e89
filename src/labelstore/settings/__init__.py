"""labelstore.toml: what it may hold. `file` reads it, and `editing` changes its text."""

from typing import Any

from pydantic import Field, ValidationError

from labelstore.errors import InputError
from labelstore.settings.content import ContentSettings
from labelstore.settings.jobs import ScheduleSettings
from labelstore.settings.labels import LabelSettings
from labelstore.settings.models import ModelSettings


class TaskSettings(ContentSettings, ModelSettings, LabelSettings):
    def changed(self, **changes: Any) -> "TaskSettings":
        """A copy with these values, which are checked. A value of None changes nothing."""
        given = {name: value for name, value in changes.items() if value is not None}
        try:
            return TaskSettings.model_validate(self.model_dump(exclude_unset=True) | given)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"{first['loc'][0]} = {first['input']!r}: {first['msg']}.") from None


class Settings(ScheduleSettings):
    database: str | None = Field(
        None,
        description="Keep the tables on a PostgreSQL server. Give no password here.",
        examples=["postgresql://labelstore@localhost/labels"],
    )
    tasks: dict[str, TaskSettings] = Field({})

    def task(self, name: str) -> TaskSettings:
        return self.tasks.get(name) or TaskSettings()
