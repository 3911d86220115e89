"""The scheduler's records."""

from sqlalchemy import BigInteger, DateTime, String

from labelstore.db.schema import table

jobs = table("_jobs", job=String, schedule=String, settled_at=DateTime)
job_runs = table(
    "_job_runs",
    "job_run_id",
    job=String,
    cause=String,
    outcome=String,
    started_at=DateTime,
    finished_at=DateTime,
    message=String,
    error=String,
)
inbox_files = table(
    "_inbox_files", task=String, path=String, size=BigInteger, modified_ns=BigInteger
)
