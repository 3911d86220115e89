"""Running a store's jobs unattended. Like the command line, it only calls the api."""

from labelstore.scheduler.job import Report, run_once
from labelstore.scheduler.service import serve

__all__ = ["Report", "run_once", "serve"]
