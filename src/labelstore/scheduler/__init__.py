"""Running a store's jobs unattended. The work itself is done by the public verbs of `Store`."""

from labelstore.scheduler.job import Report, run_once
from labelstore.scheduler.service import serve

__all__ = ["Report", "run_once", "serve"]
