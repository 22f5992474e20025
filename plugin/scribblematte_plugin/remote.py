"""One image in the daemon. The plug-in holds the truth, and replays it to a daemon that is new."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from scribblematte_plugin import protocol
from scribblematte_plugin.connection import Connection, Lost, Refused, Watcher, keep_going
from scribblematte_plugin.launcher import LOG_FILE, Launcher
from scribblematte_plugin.protocol import Header, Pixels
from scribblematte_plugin.settings import FINISHING, Settings
from scribblematte_plugin.work import Stroke, Work

ATTEMPTS = 3


class Remote:
    def __init__(self, launcher: Launcher, image: Pixels) -> None:
        self.launcher = launcher
        self.slots = {"image": image}  # what the daemon should hold
        self.notice = ""  # what the daemon would have the user know
        self._connection: Connection | None = None
        self._uploaded: dict[str, Pixels] = {}
        self._strokes: tuple[Stroke, ...] = ()

    def ask(
        self, work: Work, request: Any, watch: Watcher = keep_going
    ) -> tuple[Header, list[bytearray]]:
        for _ in range(ATTEMPTS):
            try:
                return self._synced(work, watch).request(request, watch=watch)
            except Lost:
                self.close()
        raise Refused(
            "The backend keeps stopping, perhaps for lack of memory. "
            f"See {self.launcher.home / LOG_FILE}."
        )

    def keep_alive(self) -> None:
        if self._connection:
            with suppress(Lost):  # the next request will mend it
                self._connection.request(protocol.Ping())

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection, self._uploaded, self._strokes = None, {}, ()

    def _synced(self, work: Work, watch: Watcher) -> Connection:
        self._connection = connection = self._connection or self.launcher.connect(watch)
        for slot, pixels in (self.slots | ({"mask": work.mask} if work.mask else {})).items():
            if self._uploaded.get(slot) is not pixels:
                self._uploaded.pop(slot, None)
                connection.upload(slot, pixels, watch)
                self._uploaded[slot] = pixels
        pairs = enumerate(zip(self._strokes, work.strokes, strict=False))
        shorter = min(len(self._strokes), len(work.strokes))
        keep = next((number for number, (old, new) in pairs if old != new), shorter)
        self._strokes = work.strokes[:keep]  # true however the request ends
        added = [(label, list(points), radius) for label, points, radius in work.strokes[keep:]]
        settings = work.settings
        sync = protocol.Sync(keep, added, settings.preset, settings.engine, work.mask is not None)
        self.notice = connection.request(sync, watch=watch)[0]["notice"]
        self._strokes = work.strokes
        return connection


def finish_of(settings: Settings) -> dict[str, Any]:
    """A mask or a selection cannot carry colours, so only a new layer is decontaminated."""
    cleaned = settings.decontaminate and settings.output == "layer"
    return settings.only(FINISHING) | {"decontaminate": cleaned}
