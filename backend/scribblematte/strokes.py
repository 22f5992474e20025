"""Strokes, and the label maps that they paint."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from scribblematte.errors import InputError
from scribblematte.labels import CODES
from scribblematte.pixels import Box, Size, fit
from scribblematte_plugin import limits

SUBPIXEL_BITS = 3
WIDEST = 30_000  # OpenCV's limit on a line's thickness


@dataclass(frozen=True)
class Stroke:
    """A round brush's path, in image pixels. (0, 0) is the centre of the top left pixel."""

    label: str
    points: tuple[tuple[float, float], ...]
    radius: float

    def paint(self, canvas: np.ndarray, size: Size, value: int) -> None:
        """Draws on a map of any size that stands for an image of `size`."""
        scale = np.divide(canvas.shape[1::-1], size)
        path = (np.array([self.points[0], *self.points]) + 0.5) * scale - 0.5
        thickness = min(max(1, round(2 * self.radius * scale.mean() - 0.5)), WIDEST)
        fixed = np.rint(path * (1 << SUBPIXEL_BITS)).astype(np.int32)
        cv2.polylines(canvas, [fixed], False, value, thickness, cv2.LINE_8, SUBPIXEL_BITS)


def checked(label: str, points: Sequence[Sequence[float]], radius: float) -> Stroke:
    if not isinstance(label, str) or label not in CODES:
        raise InputError(f"a stroke's label must be one of {', '.join(CODES)}, not {label!r}")
    try:
        path, radius = np.array(points, float), float(radius)
    except (TypeError, ValueError) as error:
        raise InputError(
            "a stroke needs a list of (x, y) points, and a number as radius"
        ) from error
    if path.ndim != 2 or path.shape[1] != 2 or not len(path):
        raise InputError("a stroke needs a list of one or more (x, y) points")
    if len(path) > limits.POINTS:
        raise InputError(f"a stroke may have {limits.POINTS} points at most")
    if not (np.abs(path) <= limits.COORDINATE).all():
        raise InputError("a stroke's point is NaN, or impossibly far off the image")
    if not 0 < radius <= limits.COORDINATE:
        raise InputError(f"a stroke's radius must be a positive number of pixels, not {radius}")
    return Stroke(label, tuple(map(tuple, path.tolist())), radius)


def reaches(stroke: Stroke, box: Box) -> bool:
    """Whether any of the stroke is in the box."""
    canvas = np.zeros(fit(box[2:], 512)[::-1], np.uint8)
    points = tuple((x - box[0], y - box[1]) for x, y in stroke.points)
    replace(stroke, points=points).paint(canvas, box[2:], 1)
    return bool(canvas.any())


def painted(canvas: np.ndarray, strokes: Sequence[Stroke], size: Size) -> np.ndarray:
    """Paints the strokes on a label map, the later over the earlier."""
    for stroke in strokes:
        stroke.paint(canvas, size, CODES[stroke.label])
    return canvas


def order_drawn(strokes: Sequence[Stroke], size: Size, side: int) -> np.ndarray:
    """A `side` x `side` map of the number of the last stroke at or beside each cell."""
    order = np.zeros((side, side), np.uint16)
    for number, stroke in enumerate(strokes, 1):
        stroke.paint(order, size, number)
    return np.where(order, order, cv2.dilate(order, None, iterations=3))
