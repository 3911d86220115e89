"""Reviewers' short-lived claims on items."""

from sqlalchemy import Boolean, DateTime, String

from labelstore.db.schema import table

claims = table(
    "_claims", "task_id", "item_id", reviewer=String, skipped=Boolean, expires_at=DateTime
)
