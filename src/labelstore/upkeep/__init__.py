"""Looking after a store as a whole: status, backups, repair and erasure."""
