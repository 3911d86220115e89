"""Repeating a step until its result settles."""

from collections.abc import Callable

from labelstore import progress

TOLERANCE = 1e-3
MAX_ROUNDS = 200


def settle(step: Callable[[], float], rounds: int | None = None) -> None:
    """Take steps until one reports a change under the tolerance, or for `rounds` at most.

    With no rounds given the fit is meant to converge, and a note says so if it did not.
    """
    settled = any(step() < TOLERANCE for _ in range(MAX_ROUNDS if rounds is None else rounds))
    if not settled and rounds is None:
        progress.log.info("The consensus had not quite settled after %d rounds.", MAX_ROUNDS)
