"""Ctrl-C: it waits for a commit or a lock, and ends a command with an account of what was saved."""

from labelstore.interrupts.deferring import allowed, deferred
from labelstore.interrupts.ending import Ending, remind, saving, silence_errors

__all__ = ["Ending", "allowed", "deferred", "remind", "saving", "silence_errors"]
