"""Repeats a step of a fit until it converges."""

from collections.abc import Callable

from labelstore import progress

TOLERANCE = 1e-3
MAX_ROUNDS = 200


def iterate(step: Callable[[], float], rounds: int | None = None) -> None:
    """Take steps until one reports a change under the tolerance, or for `rounds` at most.

    If `rounds` is None the fit is expected to converge, and a note is logged if it does not.
    """
    converged = any(step() < TOLERANCE for _ in range(MAX_ROUNDS if rounds is None else rounds))
    if not converged and rounds is None:
        progress.log.info("The consensus had not quite settled after %d rounds.", MAX_ROUNDS)
