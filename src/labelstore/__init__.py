"""labelstore: the database for noisy labels."""
