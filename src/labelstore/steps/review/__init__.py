"""Reviewing: handing items out, showing the evidence on each, and taking decisions back in."""
