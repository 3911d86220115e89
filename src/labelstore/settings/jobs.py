"""What runs unattended, when, and where."""

from collections.abc import Callable
from datetime import datetime, tzinfo
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from labelstore.settings import cron
from labelstore.settings.section import Section


def _zone(name: str | None) -> tzinfo:
    if name is None:
        from tzlocal import get_localzone

        return get_localzone()
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError('give a time zone such as "Europe/Berlin" or "UTC"') from None


def _readable_by(parse: Callable[[str], object]) -> AfterValidator:
    def check(text: str) -> str:
        parse(text)
        return text

    return AfterValidator(check)


CronLine = Annotated[str, _readable_by(cron.parse)]
Duration = Annotated[str, _readable_by(cron.seconds)]
Command = Annotated[str | list[str], Field(min_length=1)]
JobName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
JobStep = Literal["import", "aggregate", "train", "flag", "export"]


class JobExport(Section):
    """Further keys are options of `export`, such as `task`, `format` and `min_agreement`."""

    model_config = ConfigDict(extra="allow")

    to: str = Field(min_length=1)


class JobSettings(Section):
    cron: CronLine = Field(
        "30 3 * * *", description="A cron line, or @hourly, @daily, @weekly, @every 10m."
    )
    timezone: Annotated[str, _readable_by(_zone)] | None = Field(
        None, description="The cron line's zone; else the machine's.", examples=["Europe/Berlin"]
    )
    tasks: list[str] = Field([], description="Only these tasks; else all.")
    steps: list[JobStep] = Field(
        ["import", "aggregate", "train", "flag", "export"],
        min_length=1,
        description="Which steps run. They always run in this order.",
    )
    inbox: str = Field(
        "inbox", description="`import` takes new files from this folder, relative to the store."
    )
    import_options: dict[str, Any] = Field(
        {}, description="Options of `import` for those files.", examples=[{"skip_bad": True}]
    )
    settle: Duration = Field(
        "30s", description="A file is complete once it has not changed for this long."
    )
    exports: list[JobExport] = Field(
        [],
        description="What `export` refreshes: a folder, relative to the store, and options.",
        examples=[[{"to": "../out", "min_agreement": 0.8}]],
    )
    time_limit: Duration = Field(
        "12h", description="The longest that one import, one task's steps or one export may take."
    )
    retries: int = Field(2, ge=0, le=10, description="Further tries after a failure that may pass.")
    retry_wait: Duration = Field("30s", description="The wait before a retry, doubled each time.")
    device: str = Field("auto", description="Where models run: auto, cpu or cuda[:N].")

    @model_validator(mode="after")
    def _leave_nothing_unused(self) -> Self:
        for step, setting in (("import", "inbox"), ("export", "exports")):
            if setting in self.model_fields_set and step not in self.steps:
                raise ValueError(f'{setting} is set, so steps must include "{step}"')
        if "steps" in self.model_fields_set and "export" in self.steps and not self.exports:
            raise ValueError('the step "export" needs a folder: exports = [{ to = "../out" }]')
        return self

    @property
    def only_task(self) -> str | None:
        return self.tasks[0] if len(self.tasks) == 1 else None

    @property
    def zone(self) -> tzinfo:
        return _zone(self.timezone)

    def next_after(self, moment: datetime) -> datetime:
        return cron.parse(self.cron).after(moment, self.zone)


class ScheduleSettings(Section):
    cluster: str | None = Field(
        None,
        description="Spread training, embedding and alignment over this Dask scheduler's workers.",
        examples=["tcp://127.0.0.1:8786"],
    )
    cluster_wait: Duration = Field(
        "1m", description="How long a cluster may be without workers before a step fails."
    )
    on_failure: Command | None = Field(
        None,
        description="A command to run when a job fails. The job's report is its standard input.",
        examples=["mail -s 'labelstore failed' root"],
    )
    on_success: Command | None = Field(
        None, description="The same, when a job succeeds.", examples=["touch last-success"]
    )
    jobs: dict[JobName, JobSettings] = Field(
        {},
        description="What `labelstore schedule` runs. With no job, it runs everything at 03:30.",
        examples=[{"nightly": {"cron": "30 3 * * *", "timezone": "UTC", "inbox": "inbox"}}],
    )

    @property
    def scheduled(self) -> dict[str, JobSettings]:
        return self.jobs or {"nightly": JobSettings.model_validate({})}
