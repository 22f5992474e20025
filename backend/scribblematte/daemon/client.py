"""One client's queue of work, on a thread of its own so that it holds up no other client."""

import ctypes
import logging
import platform
import queue
import threading
import time
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from scribblematte.daemon.config import Config
from scribblematte.errors import Cancelled, InputError

if TYPE_CHECKING:
    from scribblematte.daemon.session import Session

MOST_WAITING = 64
PROGRESS_SECONDS = 0.05

log = logging.getLogger(__name__)


class Client:
    def __init__(self, config: Config) -> None:
        self.heard = time.monotonic()
        self.busy = False
        self._config = config
        self._cancelled: float = 0  # requests up to this number
        self._jobs: queue.SimpleQueue[tuple | None] = queue.SimpleQueue()
        threading.Thread(target=self._run, daemon=True).start()

    def submit(self, number: int, request: Any, frames: list[memoryview], reply: Callable) -> None:
        if self._jobs.qsize() >= MOST_WAITING:
            raise InputError("too many requests are waiting")
        self._jobs.put((number, request, frames, reply))

    def cancel(self, number: float) -> None:
        self._cancelled = max(self._cancelled, number)

    def close(self) -> None:
        self.cancel(float("inf"))
        self._jobs.put(None)

    @cached_property
    def _session(self) -> "Session":
        from scribblematte.daemon.session import Session  # slow, so not on the socket's thread

        return Session(self._config)

    def _run(self) -> None:
        while job := self._jobs.get():
            self.busy = True
            self._do(*job)
            self.busy = False
        # The session's progress callback points back here, so it would wait for the collector.
        vars(self).pop("_session", None)
        if platform.libc_ver()[0] == "glibc":  # which otherwise keeps each thread's freed memory
            ctypes.CDLL(None).malloc_trim(0)

    def _do(self, number: int, request: Any, frames: list[memoryview], reply: Callable) -> None:
        reported = time.monotonic()

        def progress(stage: str, share: float) -> None:
            nonlocal reported
            if number <= self._cancelled:
                raise Cancelled
            if time.monotonic() - reported > PROGRESS_SECONDS:
                reported = time.monotonic()
                reply({"stage": stage, "share": share})

        try:
            progress("", 0)
            reply(*self._session.handle(request, frames, progress))
        except Cancelled:
            reply({"error": "cancelled", "message": "cancelled"})
        except InputError as error:
            reply({"error": "input", "message": str(error)})
        except MemoryError:
            reply({"error": "failed", "message": "there is not enough memory: crop the layer"})
        except Exception as error:  # one request's fault must not end the others' daemon
            log.exception("A %s request failed", type(request).__name__)
            reply({"error": "failed", "message": f"the backend failed: {type(error).__name__}"})
