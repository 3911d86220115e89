"""What ran, what is stale, and what failed."""

from typing import Any

from labelstore.api.base import Verbs


class WatchingVerbs(Verbs):
    def status(self, task: str | None = None) -> dict[str, Any]:
        """The state of every task's steps and of every job, with a sentence for each problem.

        A step's state is `up to date`, `stale`, `never run`, `running`, `failed` or `interrupted`.
        """
        from labelstore.steps import status

        return status.of_store(self._workspace, task)

    def runs(self, task: str | None = None, *, limit: int = 20) -> list[dict[str, Any]]:
        """The last runs of steps, newest first. One whose process died is `interrupted`."""
        from labelstore.steps import status

        return status.recent_runs(self._workspace, task, limit)

    def job_runs(self, *, limit: int = 20) -> list[dict[str, Any]]:
        """The last runs of the scheduler's jobs, newest first."""
        from labelstore.steps import status

        return status.recent_job_runs(self._workspace, limit)
