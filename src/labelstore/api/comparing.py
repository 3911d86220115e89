"""Comparing ways to train."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from labelstore.api.base import Verbs

if TYPE_CHECKING:
    import pandas as pd


class ComparingVerbs(Verbs):
    def compare(
        self,
        *,
        labels: Sequence[str] = (),
        min_agreement: Sequence[float] = (),
        splits: Sequence[str] = (),
        seeds: int | None = None,
        task: str | None = None,
        device: str = "auto",
        cluster: str | None = None,
    ) -> pd.DataFrame:
        """Train the task's model under each alternative, and return its rows of `comparisons`.

        `labels` are strategies for `train`. Each threshold of `min_agreement` filters `train` only,
        and is set beside a random subset of equal size. `splits` are schemes, such as `hash-seed1`.
        The task's settings, splits and models stay as they are.
        """
        import pandas as pd

        from labelstore.steps import compare

        workspace = self._workspace.on_cluster(cluster)
        found = workspace.task(task)
        labels, splits = ([each] if isinstance(each, str) else each for each in (labels, splits))
        tried = compare.choices(found, labels, min_agreement, splits)
        return pd.DataFrame(compare.run(workspace, found, tried, seeds, device))
