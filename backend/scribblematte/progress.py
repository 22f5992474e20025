"""How long work reports on itself, and is stopped."""

from collections.abc import Callable

# Called with what is being done, and the share of it that is done. It may raise `Cancelled`.
Progress = Callable[[str, float], None]


def silent(stage: str, share: float) -> None:
    """Reports to nobody."""
