"""Zoom and pan: where the image lies on the dialog's canvas."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from scribblematte_plugin import limits

Box = tuple[int, int, int, int]
Rect = tuple[float, float, float, float]

CLOSEST = 32.0
MARGIN = 12  # around a fitted image


@dataclass(frozen=True)
class Viewport:
    """Canvas units are the toolkit's; `density` of the screen's pixels make one."""

    image: tuple[int, int]
    canvas: tuple[float, float] = (1, 1)
    density: float = 1
    zoom: float = 1
    left: float = 0
    top: float = 0
    fitting: bool = True

    def fitted(self) -> Viewport:
        zoom = self._fitting_zoom()
        left, top = ((self.canvas[axis] - self.image[axis] * zoom) / 2 for axis in (0, 1))
        return replace(self, zoom=zoom, left=left, top=top, fitting=True)

    def resized(self, width: float, height: float, density: float) -> Viewport:
        viewport = replace(self, canvas=(width, height), density=density)
        return viewport.fitted() if self.fitting else viewport

    def zoomed(self, factor: float, x: float, y: float) -> Viewport:
        """What is under (x, y) stays there."""
        zoom = min(
            max(self.zoom * factor, min(self._fitting_zoom() / 2, 1 / self.density)), CLOSEST
        )
        growth = zoom / self.zoom - 1
        return replace(self, zoom=zoom).panned((self.left - x) * growth, (self.top - y) * growth)

    def panned(self, across: float, down: float) -> Viewport:
        """Some of the image always stays in sight."""
        left, top = (
            min(max(start, MARGIN - side * self.zoom), room - MARGIN)
            for start, side, room in zip(
                (self.left + across, self.top + down), self.image, self.canvas, strict=True
            )
        )
        return replace(self, left=left, top=top, fitting=False)

    def showing(self, box: Box) -> Viewport:
        x, y, width, height = self.rect(box)
        inside = min(x, y) >= 0 and x + width <= self.canvas[0] and y + height <= self.canvas[1]
        return self if inside else self.fitted()

    def to_image(self, x: float, y: float) -> tuple[float, float]:
        """In strokes' coordinates, where a pixel's centre is whole."""
        return (x - self.left) / self.zoom - 0.5, (y - self.top) / self.zoom - 0.5

    def to_canvas(self, x: float, y: float) -> tuple[float, float]:
        return (x + 0.5) * self.zoom + self.left, (y + 0.5) * self.zoom + self.top

    def rect(self, box: Box) -> Rect:
        return (*self.to_canvas(box[0] - 0.5, box[1] - 0.5), box[2] * self.zoom, box[3] * self.zoom)

    def visible(self) -> tuple[Box, tuple[int, int]]:
        """The part of the image that is in sight, and the pixels needed to show it sharply."""
        (x, width), (y, height) = self._span(self.left, 0), self._span(self.top, 1)
        scale = min(1, self.zoom * self.density, limits.VIEW_SIDE / max(width, height))
        return (x, y, width, height), (max(1, round(width * scale)), max(1, round(height * scale)))

    def _span(self, start: float, axis: int) -> tuple[int, int]:
        first = min(max(0, math.floor(-start / self.zoom)), self.image[axis] - 1)
        end = min(self.image[axis], math.ceil((self.canvas[axis] - start) / self.zoom))
        return first, max(1, end - first)

    def _fitting_zoom(self) -> float:
        return min(CLOSEST, *(max(self.canvas[i] - 2 * MARGIN, 1) / self.image[i] for i in (0, 1)))
