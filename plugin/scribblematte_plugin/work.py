"""The user's work on one layer, and its form inside a document. docs/formats.md describes it."""

from __future__ import annotations

import base64
import json
import math
import statistics
import struct
import zlib
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from scribblematte_plugin import limits
from scribblematte_plugin.protocol import DEPTHS, Pixels
from scribblematte_plugin.settings import SAVED, Settings

FORMAT = 1
LABELS = ("foreground", "background", "unknown", "erase")
SAMPLES = 24  # along each side, for a layer's fingerprint
LEAST_LIKENESS = 0.75  # the correlation of two fingerprints of the same picture


class Unreadable(Exception):
    """Stored work that cannot be used. The message is for the user."""


class TooNew(Unreadable):
    pass


class Stroke(NamedTuple):
    label: str
    points: tuple[tuple[float, float], ...]
    radius: float


@dataclass(frozen=True)
class Work:
    strokes: tuple[Stroke, ...] = ()
    settings: Settings = field(default_factory=Settings)
    mask: Pixels | None = None  # the starting mask, as bytes
    applied: int | None = None  # the checksum of the layer mask that Apply last wrote

    def stored(self, picture: Pixels) -> bytes:
        mask = self.mask and {
            "size": [self.mask.width, self.mask.height],
            "data": base64.b64encode(zlib.compress(self.mask.data, 3)).decode(),
        }
        content = {
            "format": FORMAT,
            "size": [picture.width, picture.height],
            "fingerprint": fingerprint(picture),
            "strokes": [stroke._asdict() for stroke in self.strokes],
            "settings": self.settings.only(SAVED),
            "mask": mask,
            "applied": self.applied,
        }
        return json.dumps(content, separators=(",", ":")).encode("ascii")


def restored(stored: bytes, picture: Pixels, settings: Settings) -> Work:
    """The stored work, scaled if the layer has been."""
    try:
        content = json.loads(stored)
        if content["format"] > FORMAT:
            raise TooNew("A newer release saved strokes on this layer. Upgrade to go on with them.")
        width, height = content["size"]
        scale = picture.width / width
        if abs(height * scale - picture.height) > 1 + scale or not _alike(
            content["fingerprint"], fingerprint(picture)
        ):
            raise Unreadable("The layer has changed too much for its saved strokes to fit.")
        mask = _mask(content["mask"])
        settings = settings.updated(content["settings"])
        return Work(
            tuple(_stroke(stroke, scale) for stroke in content["strokes"]),
            settings if mask else replace(settings, start="nothing"),
            mask,
            content["applied"],
        )
    except (
        ValueError,
        TypeError,
        KeyError,
        AttributeError,
        ArithmeticError,
        RecursionError,
        zlib.error,
    ) as error:
        raise Unreadable("The strokes saved on this layer are damaged.") from error


def _stroke(stored: dict[str, Any], scale: float) -> Stroke:
    shift = (scale - 1) / 2  # a point is a pixel's centre
    points = tuple((x * scale + shift, y * scale + shift) for x, y in stored["points"])
    stroke = Stroke(stored["label"], points, stored["radius"] * scale)
    numbers = [stroke.radius, *(value for point in points for value in point)]
    sane = all(abs(number) <= limits.COORDINATE for number in numbers)
    if stroke.label not in LABELS or not points or not sane or stroke.radius <= 0:
        raise ValueError("not a stroke")
    return stroke


def _mask(stored: dict[str, Any] | None) -> Pixels | None:
    if stored is None:
        return None
    width, height = stored["size"]
    if limits.check_pixels(width, height):
        raise ValueError("not a mask's size")
    data = zlib.decompressobj().decompress(base64.b64decode(stored["data"]), width * height)
    if len(data) != width * height:
        raise ValueError("the mask is cut short")
    return Pixels(width, height, 1, "u1", data)


def fingerprint(picture: Pixels) -> list[int]:
    """The green channel, as bytes, at a grid of points."""
    code, white = {"u1": ("B", 255), "u2": ("<H", 65535), "f2": ("<e", 1), "f4": ("<f", 1)}[
        picture.depth
    ]
    steps = [(step + 0.5) / SAMPLES for step in range(SAMPLES)]
    places = [
        int(y * picture.height) * picture.width + int(x * picture.width)
        for y in steps
        for x in steps
    ]
    offsets = ((place * picture.channels + 1) * DEPTHS[picture.depth] for place in places)
    values = (struct.unpack_from(code, picture.data, offset)[0] / white for offset in offsets)
    return [round(255 * min(max(value, 0), 1)) if math.isfinite(value) else 0 for value in values]


def _alike(first: list[int], second: list[int]) -> bool:
    """A change of tone or a retouch keeps two pictures alike; a flip or a move does not."""
    flat = len(set(first)) == 1, len(set(second)) == 1
    return all(flat) if any(flat) else statistics.correlation(first, second) >= LEAST_LIKENESS
