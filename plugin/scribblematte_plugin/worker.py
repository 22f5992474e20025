"""Talks to the daemon on a thread of its own, always about what the dialog wants most right now.

Requests go one at a time, so an older picture can never replace a newer one.
"""

from __future__ import annotations

import queue
import threading
import time
from dataclasses import dataclass, replace
from typing import Any

from scribblematte_plugin import protocol
from scribblematte_plugin.connection import Abandoned, Refused
from scribblematte_plugin.protocol import Header
from scribblematte_plugin.remote import Remote
from scribblematte_plugin.work import Work

PAUSE_SECONDS = 0.35  # without a change, before the final matte is made
KEEP_ALIVE_SECONDS = 5.0


@dataclass(frozen=True)
class Wish:
    work: Work
    render: protocol.Render
    errand: Any = None  # a `Suggest` or a `Result`
    drawing: bool = False
    retries: int = 0

    @property
    def scene(self) -> tuple[Any, ...]:
        """Equal for wishes that one picture answers."""
        settings = self.work.settings
        return self.work.strokes, id(self.work.mask), settings.preset, settings.engine, self.render


@dataclass(frozen=True)
class Answer:
    wish: Wish
    request: Any
    header: Header
    frames: list[bytearray]
    error: str = ""


class Worker:
    def __init__(self, remote: Remote) -> None:
        self.remote = remote
        self.answers: queue.SimpleQueue[Answer] = queue.SimpleQueue()
        self.progress: tuple[str, float] | None = None
        self._wish: Wish | None = None
        self._wished_at = 0.0
        self._shown: tuple[Any, ...] | None = None
        self._shown_final = False
        self._errand_done: Any = None
        self._failed: Wish | None = None
        self._woken = threading.Event()
        self._closing = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def want(self, wish: Wish) -> None:
        before = self._wish
        if (
            wish != before
            or before is None
            or wish.errand is not before.errand
            or wish.scene != before.scene
        ):
            self._wish, self._wished_at = wish, time.monotonic()
            self._woken.set()

    def close(self) -> None:
        self._closing = True
        self._woken.set()
        self._thread.join(0.5)

    def _run(self) -> None:
        spoke = time.monotonic()
        while not self._closing:
            self._woken.clear()
            wish = self._wish
            request = self._next_request(wish) if wish and wish is not self._failed else None
            if wish and request:
                self._do(wish, request)
            elif time.monotonic() - spoke > KEEP_ALIVE_SECONDS:
                self.remote.keep_alive()
            else:
                self._woken.wait(0.05)
                continue
            spoke = time.monotonic()
        self.remote.close()

    def _next_request(self, wish: Wish) -> Any:
        errand = wish.errand if wish.errand is not self._errand_done else None
        if isinstance(errand, protocol.Result):
            return errand
        if wish.scene != self._shown:
            return wish.render
        paused = not wish.drawing and time.monotonic() - self._wished_at > PAUSE_SECONDS
        return errand or (
            replace(wish.render, final=True) if paused and not self._shown_final else None
        )

    def _do(self, wish: Wish, request: Any) -> None:
        def watch(stage: str, share: float) -> bool:
            self.progress = (stage, share) if stage else self.progress
            now = self._wish or wish
            if request is wish.render:  # a quick picture always finishes, or a drag would show none
                return not self._closing
            if request is wish.errand:
                urgent = isinstance(request, protocol.Result)
                return (
                    not self._closing
                    and now.errand is request
                    and (urgent or now.scene == wish.scene)
                )
            return not self._closing and now.scene == wish.scene and now.errand is wish.errand

        try:
            header, frames = self.remote.ask(wish.work, request, watch)
        except Abandoned:
            return
        except Refused as error:
            self._failed = wish
            answer = Answer(wish, request, {}, [], str(error))
        else:
            answer = Answer(wish, request, header, frames)
            if isinstance(request, protocol.Render):
                self._shown, self._shown_final = wish.scene, header["final"]
        finally:
            self.progress = None
        if request is wish.errand:
            self._errand_done = request
        self.answers.put(answer)
