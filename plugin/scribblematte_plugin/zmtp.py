"""A ZeroMQ DEALER on the standard library (ZMTP 3.0, NULL mechanism).

Several editor builds cannot load binary modules such as pyzmq.
"""

from __future__ import annotations

import select
import socket
import struct
import sys
from collections.abc import Sequence

from scribblematte_plugin.protocol import HOST, Bytes, ProtocolError

MORE, LONG, COMMAND = 1, 2, 4
GREETING = (b"\xff" + bytes(8) + b"\x7f\x03\x00NULL").ljust(64, b"\0")
READY = b"\x05READY\x0bSocket-Type" + struct.pack(">I", 6) + b"DEALER"
MOST_FRAMES = 4
# Krita's Python does not ignore SIGPIPE, so a write to a dead daemon would end the whole editor.
NO_SIGNAL = getattr(socket, "MSG_NOSIGNAL", 0)
MACOS_NOSIGPIPE = 0x1022


class Dealer:
    """Any wait of over `timeout` seconds in the middle of a message is an OSError."""

    def __init__(self, connected: socket.socket) -> None:
        self.socket = connected
        self.largest_frame = 4096  # until the other side has proved itself
        self._write(GREETING)
        greeting = self._read(len(GREETING))
        if greeting[0] != 0xFF or greeting[10] < 3 or greeting[12:17] != b"NULL\0":
            raise ProtocolError("the server does not speak ZMTP 3")
        self._send_frame(READY, COMMAND)
        flags, body = self._read_frame()
        if not flags & COMMAND or not body.startswith(b"\x05READY"):
            raise ProtocolError("the server refused the ZMTP handshake")

    @classmethod
    def connect(cls, port: int, timeout: float) -> Dealer:
        connected = socket.create_connection((HOST, port), timeout)
        try:
            connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if sys.platform == "darwin":
                connected.setsockopt(socket.SOL_SOCKET, MACOS_NOSIGPIPE, 1)
            return cls(connected)
        except BaseException:
            connected.close()
            raise

    def send(self, frames: Sequence[Bytes]) -> None:
        for number, frame in enumerate(frames, 1):
            self._send_frame(frame, MORE if number < len(frames) else 0)

    def receive(self, wait: float) -> list[bytearray] | None:
        """The next message, or None if none begins within `wait` seconds."""
        if not select.select([self.socket], [], [], wait)[0]:
            return None
        frames: list[bytearray] = []
        while len(frames) < MOST_FRAMES:
            flags, body = self._read_frame()
            if flags & COMMAND:
                raise ProtocolError("the server sent an unexpected ZMTP command")
            frames.append(body)
            if not flags & MORE:
                return frames
        raise ProtocolError("the server sent too many frames")

    def close(self) -> None:
        self.socket.close()

    def _send_frame(self, body: Bytes, flags: int) -> None:
        if len(body) < 256:
            self._write(bytes([flags, len(body)]) + body)
        else:
            self._write(struct.pack(">BQ", flags | LONG, len(body)))
            self._write(body)

    def _write(self, data: Bytes) -> None:
        self.socket.sendall(data, NO_SIGNAL)

    def _read_frame(self) -> tuple[int, bytearray]:
        flags = self._read(1)[0]
        length = int.from_bytes(self._read(8 if flags & LONG else 1), "big")
        if length > self.largest_frame:
            raise ProtocolError("the server sent a frame that is too large")
        return flags, self._read(length)

    def _read(self, length: int) -> bytearray:
        data = bytearray(length)
        rest = memoryview(data)
        while rest:
            count = self.socket.recv_into(rest)
            if not count:
                raise ConnectionResetError("the server closed the connection")
            rest = rest[count:]
        return data
