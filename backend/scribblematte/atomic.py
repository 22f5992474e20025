"""Writing a file so that it is either whole or untouched."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[Path]:
    """Yields a new file beside `path`, with its suffix, that replaces it on success."""
    partial = path.with_name(f".partial-{secrets.token_hex(6)}{path.suffix}")
    partial.touch(mode, exist_ok=False)
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
