"""The work: each step reads, computes with no lock held, and commits once."""
