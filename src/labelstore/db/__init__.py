"""All SQL and transactions. What differs between back ends is in `duck` and `postgres`."""
