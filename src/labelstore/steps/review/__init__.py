"""What the review page and the report read and write. Nothing here publishes the database."""
