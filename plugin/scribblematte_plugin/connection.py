"""A proven connection to the daemon. Its calls block, so a dialog makes them off its own thread."""

from __future__ import annotations

import json
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from scribblematte_plugin import limits, protocol
from scribblematte_plugin.protocol import Bytes, Header, Pixels, ProtocolError
from scribblematte_plugin.zmtp import Dealer

HANDSHAKE_SECONDS = 5.0
PATIENCE_SECONDS = 30.0  # a daemon that answers no ping for this long is taken for dead
PING_SECONDS = 2.0

# Called often while a request is under way, with its stage and share. Returning False cancels it.
Watcher = Callable[[str, float], bool]


class Lost(Exception):
    """There is no daemon at the other end, or it no longer has our image."""


class Refused(Exception):
    """The work cannot be done. The message is for the user, and says what to do."""


class Abandoned(Exception):
    """The watcher cancelled the request."""


def keep_going(stage: str, share: float) -> bool:
    return True


@contextmanager
def _as_lost() -> Iterator[None]:
    try:
        yield
    except (OSError, ProtocolError) as error:
        raise Lost(str(error)) from error


class Connection:
    def __init__(self, file: Path) -> None:
        """Reads a connection file, and checks that the server at its port knows its secret."""
        try:
            details = json.loads(file.read_bytes())
            port, secret = int(details["port"]), bytes.fromhex(details["secret"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise Lost(f"no connection file at {file}") from error
        self._sent = 0
        self._key: tuple[bytes, bytes] | None = None
        self._patience = HANDSHAKE_SECONDS
        with _as_lost():
            self._dealer = Dealer.connect(port, HANDSHAKE_SECONDS)
        try:
            self.version = self._shake_hands(secret)
        except (Lost, Refused, Abandoned) as error:
            self._dealer.close()
            raise Lost(str(error)) from error

    def _shake_hands(self, secret: bytes) -> str:
        nonce, deadline = secrets.token_bytes(32), time.monotonic() + HANDSHAKE_SECONDS
        reply, _ = self.request(protocol.Hello(nonce), watch=lambda *_: time.monotonic() < deadline)
        theirs = reply.get("nonce")
        if not protocol.proves(reply.get("proof"), secret, "daemon", nonce) or not isinstance(
            theirs, bytes
        ):
            raise Lost("the server does not know the secret")
        self._key = theirs, protocol.proof(secret, "client", theirs)
        self._patience = PATIENCE_SECONDS
        self._dealer.socket.settimeout(PATIENCE_SECONDS)
        self._dealer.largest_frame = limits.PIXELS * 20
        return str(reply.get("version"))

    def request(
        self, request: Any, frames: Sequence[Bytes] = (), watch: Watcher = keep_going
    ) -> tuple[Header, list[bytearray]]:
        with _as_lost():
            number = self._send(request, frames)
            heard = pinged = time.monotonic()
            progress = ("", 0.0)
            while True:
                message = self._dealer.receive(0.03)
                now = time.monotonic()
                if message:
                    heard, header = now, protocol.unpack(message[0])
                    if header["id"] == number and "stage" not in header:
                        return _checked(header), message[1:]
                    if header["id"] == number:
                        progress = header["stage"], header.get("share", 0)
                if not watch(*progress):
                    self._send(protocol.Cancel(number))
                    raise Abandoned
                if now - heard > self._patience:
                    raise Lost("the backend does not answer")
                if now - pinged > PING_SECONDS:
                    pinged = now
                    self._send(protocol.Ping())

    def upload(self, slot: str, pixels: Pixels, watch: Watcher = keep_going) -> None:
        shape = pixels.width, pixels.height, pixels.channels
        self.request(protocol.Reserve(slot, *shape, pixels.depth, pixels.bgr), watch=watch)
        data = memoryview(pixels.data)
        for start in range(0, len(data), limits.CHUNK_BYTES):
            self.request(protocol.Upload(slot), [data[start : start + limits.CHUNK_BYTES]], watch)

    def close(self) -> None:
        """Frees our image in the daemon, without waiting for it."""
        try:
            self._dealer.socket.settimeout(0.2)
            self._send(protocol.Close())
            self._dealer.receive(0.2)  # closing with a reply unread could reset the request away
        except (OSError, ProtocolError):
            pass  # the daemon drops a silent client's image by itself
        self._dealer.close()

    def _send(self, request: Any, frames: Sequence[Bytes] = ()) -> int:
        self._sent += 1
        self._dealer.send([protocol.pack_request(request, self._sent, self._key), *frames])
        return self._sent


def _checked(header: Header) -> Header:
    if "error" in header:
        raise (Lost if header["error"] == "gone" else Refused)(header.get("message"))
    return header
