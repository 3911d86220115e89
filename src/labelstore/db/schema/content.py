"""The images, texts and features that are attached to items."""

from sqlalchemy import BigInteger, Integer, String

from labelstore.db.schema import table

blobs = table("_blobs", "blob_id", hash=String, pack=String, start=BigInteger, size=BigInteger)
attachments = table("_attachments", "task_id", "item_id", slot=String, blob_id=Integer, text=String)
lost_content = table("_lost_content", "task_id", "item_id", slot=String, hash=String)
slot_columns = table("_slot_columns", "task_id", slot=String, names=String)
