"""The messages between a plug-in and the daemon. docs/protocol.md describes them.

A message is a msgpack map, then any pixels as raw frames. None carries a path or a pickle.
"""

from __future__ import annotations

import hmac
from dataclasses import asdict, dataclass, field
from typing import Any

import msgpack

from scribblematte_plugin import limits

HOST = "127.0.0.1"
CONNECTION_FORMAT = 1
DEPTHS = {"u1": 1, "u2": 2, "f2": 2, "f4": 4}  # bytes in a sample, which is little-endian
SLOTS = ("image", "mask", "scribbles", "backdrop", "native")

Header = dict[str, Any]
Bytes = bytes | bytearray | memoryview


class ProtocolError(Exception):
    """The other side sent something that is not a message of ours."""


@dataclass(frozen=True)
class Pixels:
    width: int
    height: int
    channels: int
    depth: str
    data: Bytes = field(repr=False, compare=False)
    bgr: bool = False


@dataclass(frozen=True)
class Hello:
    nonce: bytes


@dataclass(frozen=True)
class Ping:
    """Answered at once, with the daemon's status. It keeps the sender's image open."""


@dataclass(frozen=True)
class Cancel:
    request: int


@dataclass(frozen=True)
class Close:
    pass


@dataclass(frozen=True)
class Stop:
    pass


@dataclass(frozen=True)
class Reserve:
    """Announces pixels, which `Upload` messages then carry in order."""

    slot: str
    width: int
    height: int
    channels: int
    depth: str
    bgr: bool


@dataclass(frozen=True)
class Upload:
    slot: str


@dataclass(frozen=True)
class Sync:
    """Keeps the first `keep` strokes, and adds more: each a label, (x, y) points and a radius."""

    keep: int
    add: list[tuple[str, list[tuple[float, float]], float]]
    preset: str
    engine: str
    use_mask: bool


@dataclass(frozen=True)
class Suggest:
    asked: list[tuple[int, int, int, int]]


@dataclass(frozen=True)
class Render:
    """Asks for `box` of the image as BGRA bytes of `size`."""

    view: str
    box: tuple[int, int, int, int]
    size: tuple[int, int]
    finish: dict[str, Any]
    linear: bool  # whether the editor blends in linear light
    final: bool


@dataclass(frozen=True)
class Result:
    """Asks for the matte at `depth` and, with `colours`, for that slot's pixels cleaned."""

    finish: dict[str, Any]
    depth: str
    colours: str | None
    linear: bool


REQUESTS = {
    kind.__name__.lower(): kind
    for kind in (Hello, Ping, Cancel, Close, Stop, Reserve, Upload, Sync, Suggest, Render, Result)
}


def pack(header: Header) -> bytes:
    return msgpack.packb(header)


def pack_request(request: Any, number: int, key: tuple[bytes, bytes] | None) -> bytes:
    name = type(request).__name__.lower()
    return pack({"op": name, "id": number, "key": key, "args": asdict(request)})


def unpack(frame: Bytes) -> Header:
    if len(frame) > limits.HEADER_BYTES:
        raise ProtocolError("the message is too large")
    try:
        header = msgpack.unpackb(frame)
    except (ValueError, TypeError, RecursionError, msgpack.UnpackException) as error:
        raise ProtocolError("the message is not msgpack") from error
    if not isinstance(header, dict) or type(header.get("id")) is not int:
        raise ProtocolError("the message has no id")
    return header


def proof(secret: bytes, role: str, nonce: bytes) -> bytes:
    """Shows knowledge of the secret. The role stops one side's proof from serving the other."""
    return hmac.digest(secret, role.encode() + nonce, "sha256")


def proves(claim: object, secret: bytes, role: str, nonce: object) -> bool:
    if not isinstance(claim, bytes) or not isinstance(nonce, bytes):
        return False
    return hmac.compare_digest(claim, proof(secret, role, nonce))
