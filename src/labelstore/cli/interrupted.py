"""What a command says when it is interrupted."""

import signal

from labelstore.cli.output import printable
from labelstore.interrupts import Ending

_GRACE_SECONDS = 1.3  # which leaves time to end within two
_LISTED = 20


def ending() -> Ending:
    return Ending(_account, _GRACE_SECONDS)


def stop_also_on_sigterm(message: str | None = None) -> None:
    """For commands that a service manager runs. Without a message, stopping is a success."""
    if current := Ending.current:
        current.account = (lambda *_: message) if message else None
        current.on(signal.SIGTERM)


def _account(saved: list[str], begun: list[str]) -> str:
    if not saved and not begun:
        return "Interrupted. Nothing was changed."
    lines = ["Interrupted."]
    if saved:
        earlier = [f"{len(saved) - _LISTED:,} earlier changes"] * (len(saved) > _LISTED)
        lines += ["\n  ".join(["Saved:", *earlier, *saved[-_LISTED:]])]
    if begun:
        lines += ["\n  ".join(["Being saved, and now either whole or absent:", *begun])]
    return printable("\n".join([*lines, "Nothing else was changed."]))
