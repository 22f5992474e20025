"""What the canvas shows, as shapes that any toolkit can draw."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

from scribblematte_plugin.protocol import Pixels
from scribblematte_plugin.viewport import Box, Rect, Viewport
from scribblematte_plugin.work import Stroke

Colour = tuple[float, float, float]
Points = list[tuple[float, float]]

WHITE, BLACK, YELLOW = (1.0, 1.0, 1.0), (0.0, 0.0, 0.0), (1.0, 0.85, 0.1)
SURROUND = (30 / 255,) * 3  # neutral in any theme, as around an editor's own canvas
INK_OPACITY = 0.8
SWATCH = (34, 14)
# Each pen has a core line of its own, so that nobody needs to tell red from green.
PENS: dict[str, tuple[Colour, Colour, tuple[float, ...]]] = {
    "foreground": ((0.93, 0.15, 0.15), WHITE, ()),
    "background": ((0.15, 0.4, 1.0), WHITE, (7, 7)),
    "unknown": ((0.15, 0.85, 0.3), BLACK, (0.1, 5)),
}


@dataclass(frozen=True)
class Line:
    """With round caps and joins. With no colour, it rubs out what is under it."""

    points: Points
    width: float
    colour: Colour | None
    dashes: tuple[float, ...] = ()


@dataclass(frozen=True)
class Drawing:
    frame: Pixels | None  # BGRA
    rect: Rect  # where it goes
    smooth: bool  # false when zoomed in far enough to show single pixels
    ink: list[Line]  # drawn together, then laid on at INK_OPACITY
    guides: list[Line]


def ink(strokes: Iterable[Stroke], viewport: Viewport) -> list[Line]:
    lines = []
    for label, points, radius in strokes:
        path = [viewport.to_canvas(*point) for point in points]
        path.append((path[-1][0] + 0.01, path[-1][1]))  # so that a click makes a dot
        width = max(2 * radius * viewport.zoom, 1.5)
        if label in PENS:
            colour, core, dashes = PENS[label]
            lines += [Line(path, width, colour), Line(path, min(2, width / 3), core, dashes)]
        else:
            lines.append(Line(path, width, None))
    return lines


def swatch(tool: str) -> list[Line]:
    """A sample of the tool's stroke, for its button."""
    points = ((6.5, 6.5), (SWATCH[0] - 7.5, 6.5))
    if tool not in PENS:
        return [Line(list(points), 12, BLACK), Line(list(points), 10, WHITE)]
    return ink([Stroke(tool, points, 6)], Viewport(SWATCH))


def box_outline(box: Box, viewport: Viewport) -> list[Line]:
    x, y, width, height = viewport.rect(box)
    path = [(x, y), (x + width, y), (x + width, y + height), (x, y + height), (x, y)]
    return [Line(path, 4, BLACK), Line(path, 2, YELLOW)]


def brush_outline(x: float, y: float, diameter: float, tool: str) -> list[Line]:
    turns = (step * math.tau / 40 for step in range(41))
    path = [
        (x + diameter / 2 * math.cos(turn), y + diameter / 2 * math.sin(turn)) for turn in turns
    ]
    return [Line(path, 3, WHITE), Line(path, 1.5, PENS[tool][0] if tool in PENS else BLACK)]
