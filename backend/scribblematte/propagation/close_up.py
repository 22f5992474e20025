"""A second look at a subject that is small in a large photo.

SAM's grid covers the whole picture, so few of its cells fall on such a subject. The first look
settles what the subject is. SAM then sees only the box around it, and its edge is drawn again.
"""

import cv2
import numpy as np
import torch

from scribblematte import trimap
from scribblematte.labels import BACKGROUND, FOREGROUND, UNKNOWN
from scribblematte.pixels import (
    Box,
    Size,
    cropped,
    depth_in,
    enlarged_part,
    fitted,
    picked,
    size_of,
    to_dtype,
)
from scribblematte.progress import Progress
from scribblematte.propagation import superpixels
from scribblematte.propagation.evidence import SIZE, shrunk_labels
from scribblematte.propagation.holding import THRESHOLD
from scribblematte.propagation.markov import Chain
from scribblematte.propagation.sam import GRID, SIDE
from scribblematte.propagation.semantic import Semantic
from scribblematte.trimap import Belief

MOST_AREA = 0.6  # of the image: a larger box shows too little that is new
LEAST_SIDE = 640  # pixels: enlarging fewer shows nothing new
SURROUND = 0.06  # of the subject's longer side
INSET = 3  # cells of the first look, from a region's edge to the line that traces it
LINE = 2.5  # that line's width, in cells of the second
SOLID = 0.8  # the alpha above which a limb is traced


def frame(belief: Belief, labels: np.ndarray, size: Size) -> Box | None:
    """The box to look into, if any. It lies on a coarse lattice, so that few strokes move it."""
    subject = belief.chances[..., BACKGROUND - 1] <= THRESHOLD
    subject |= np.isin(shrunk_labels(labels, SIZE), (FOREGROUND, UNKNOWN))
    corner, sides = np.reshape(cv2.boundingRect(subject.view(np.uint8)), (2, 2)) * size / GRID
    spans = np.maximum(sides + 2 * SURROUND * sides.max(), LEAST_SIDE).clip(max=size)
    start = (corner + (sides - spans) / 2).clip(0, size - spans)
    step = 2 ** int(np.log2(spans.max() / 6).clip(0))
    x, y = (start // step * step).astype(int).tolist()
    right, bottom = np.minimum(np.ceil((start + spans) / step) * step, size).astype(int).tolist()
    small = (right - x) * (bottom - y) <= MOST_AREA * size[0] * size[1]
    return (x, y, right - x, bottom - y) if small else None


def traced(chances: np.ndarray, alpha: np.ndarray, zoom: float) -> np.ndarray:
    """Strokes that say what the first look found: a line around the inside of each region.

    A limb too narrow for that gets one along its middle, or the reader might leave it out.
    """
    labels, inset = np.zeros(alpha.shape, np.uint8), INSET * zoom
    for mark, sure in ((FOREGROUND, THRESHOLD), (BACKGROUND, THRESHOLD), (UNKNOWN, 0.5)):
        depth = depth_in(chances[..., mark - 1] > sure, beyond=mark == BACKGROUND)
        labels[(depth > inset) & (depth < inset + LINE)] = mark
    depth = depth_in(alpha > SOLID)
    middle = depth >= cv2.dilate(depth, None) - 0.5
    labels[middle & (depth > zoom) & (depth < inset + LINE)] = FOREGROUND
    return labels


class CloseUp:
    def __init__(self, image: np.ndarray, box: Box, device: torch.device) -> None:
        self.box, self.size = box, size_of(image)
        self.working = to_dtype(fitted(cropped(image, box), SIDE), np.uint8)
        self.semantic = Semantic(self.working, device, detect=False)
        self.chain = Chain(superpixels.find(self.working))

    def redrawn(
        self, first: Belief, labels: np.ndarray, progress: Progress
    ) -> tuple[np.ndarray, np.ndarray]:
        """The whole image's trimap and coarse alpha. `labels` and the trimap are at full size."""
        assert first.alpha is not None
        self.semantic.wait(progress)
        zooms = np.divide(self.size, self.box[2:])
        zoom = zooms.prod() ** 0.5
        seen = enlarged_part(np.dstack([first.chances, first.alpha]), self.size, self.box, SIZE)
        marks = shrunk_labels(cropped(labels, self.box), size_of(self.working))
        lines = traced(seen[..., :3], seen[..., 3], zoom)
        second = self.semantic.redraw(self.chain, marks, lines, seen, round(zoom))
        assert second.alpha is not None
        whole = np.zeros_like(labels)
        cropped(whole, self.box)[:] = picked(trimap.outline(second, marks), self.box[2:])
        around = -self.box[0], -self.box[1], *self.size
        shape = round(GRID * zooms[0]), round(GRID * zooms[1])
        alpha = enlarged_part(second.alpha, self.box[2:], around, shape)
        return trimap.stamped(whole, labels), alpha
