"""The flag queue's way out to experts who work in other programs, and their verdicts' way back."""
