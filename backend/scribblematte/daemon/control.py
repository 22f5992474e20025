"""Asking after the daemon, and stopping it. This imports nothing slow."""

import time
from contextlib import closing

from scribblematte import folders
from scribblematte_plugin import protocol
from scribblematte_plugin.connection import Connection, Lost
from scribblematte_plugin.launcher import CONNECTION_FILE


def status() -> protocol.Header | None:
    return _ask(protocol.Ping())


def stop() -> bool:
    """False if none was running."""
    if _ask(protocol.Stop()) is None:
        return False
    deadline = time.monotonic() + 5
    while status() and time.monotonic() < deadline:
        time.sleep(0.05)
    return True


def _ask(request: object) -> protocol.Header | None:
    try:
        with closing(Connection(folders.data() / CONNECTION_FILE)) as connection:
            return connection.request(request)[0]
    except Lost:
        return None
