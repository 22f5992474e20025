"""A simulated user, who knows the true alpha and answers each box with a stroke of each colour."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from skimage.graph import route_through_array

from scribblematte import Matting
from scribblematte.pixels import Box, cropped, fitted, resized
from scribblematte.propagation.sam import GRID
from trissl.data import folders

SCREEN = 800  # the longest side at which the user sees the photo
RADIUS = 3


def photos(folder: Path, every: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for entry in folders.entries(folder, folders.PHOTOS)[::every]:
        yield folders.read(entry.picture, colour=True), folders.read(entry.alpha) / np.float32(255)


def rmse(alpha: np.ndarray, truth: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(alpha - truth, dtype=float))))


def error(matting: Matting, truth: np.ndarray) -> float:
    """With nothing marked as the subject, the matte counts as empty."""
    return rmse(matting.alpha() if matting.has_subject() else np.zeros_like(truth), truth)


def any_cell(rng: np.random.Generator, matting: Matting) -> Box:
    """One of the 4 x 4 cells that has not been asked about, at random."""
    width, height = (side // 4 for side in matting.size)
    cells = [(x * width, y * height, width, height) for x in range(4) for y in range(4)]
    fresh = [cell for cell in cells if cell not in matting.asked]
    matting.asked.append(fresh[rng.integers(len(fresh))])
    return matting.asked[-1]


def worst_box(matting: Matting, truth: np.ndarray) -> Box | None:
    """A cheat that shows what suggestions could gain: the true error stands in for the doubt."""
    if not matting.has_subject():
        return matting.suggest()
    miss = np.abs(resized(matting.alpha() - truth, (GRID, GRID)))
    mendable = cv2.morphologyEx(miss, cv2.MORPH_OPEN, np.ones((2, 2), np.uint8)) ** 1.4
    suggester = matting.suggester
    even = np.full((suggester.chain.superpixels.count, 3), 1 / 3)
    box = suggester.most_doubted(mendable, even, matting.asked, matting.asked, least=0)
    matting.asked += [box] if box else []
    return box


def answer(matting: Matting, truth: np.ndarray, box: Box | None) -> None:
    if box is None:
        return
    seen = fitted(truth, SCREEN)
    scale = seen.shape[1] / truth.shape[1]
    x, y, width, height = (round(value * scale) for value in box)
    seen = cropped(seen, (x, y, width, height))
    soft = cv2.medianBlur((np.abs(seen - 0.5) < 0.45).view(np.uint8), 5) > 0
    for label, region in {
        "foreground": seen >= 0.95,
        "background": seen <= 0.05,
        "unknown": soft,
    }.items():
        if (path := _along(region)) is not None:
            matting.add_stroke(label, (path + np.array([x, y]) + 0.5) / scale - 0.5, RADIUS / scale)


def _along(region: np.ndarray) -> np.ndarray | None:
    """A line between the two ends of the deepest part of the region, keeping to its middle."""
    room = cv2.distanceTransform(np.pad(region, 1).view(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1]
    if room.max() <= RADIUS + 1:
        return None
    parts = cv2.connectedComponents((room > RADIUS + 1).view(np.uint8))[1]
    places = np.argwhere((parts == parts.flat[room.argmax()]) & (room > room.max() / 3))
    start = places[np.square(places - places.mean(0)).sum(1).argmax()]
    end = places[np.square(places - start).sum(1).argmax()]
    costs = np.where(room > RADIUS + 1, 1 / np.square(room + 1), np.inf)
    return np.array(route_through_array(costs, tuple(start), tuple(end))[0])[:, ::-1]
