"""Sends the queue to experts who work in other programs, and records their verdicts."""
