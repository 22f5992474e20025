"""From a propagation's result to a trimap that obeys the strokes."""

from dataclasses import dataclass

import cv2
import numpy as np

from scribblematte.labels import (
    BACKGROUND,
    FOREGROUND,
    SURE_BACKGROUND,
    SURE_FOREGROUND,
    UNKNOWN,
    UNMARKED,
    UNSURE,
)
from scribblematte.pixels import Size, disc, picked, resized, size_of

OF_LABEL = np.zeros(256, np.uint8)
OF_LABEL[[FOREGROUND, BACKGROUND, UNKNOWN]] = SURE_FOREGROUND, SURE_BACKGROUND, UNSURE


@dataclass(frozen=True)
class Belief:
    """What propagation concludes. Each map covers the whole image, at a size of its own."""

    chances: np.ndarray  # h x w x 3: foreground, background, unknown
    threshold: float  # a label is sure above this chance
    margin: float  # how far sure regions then draw back, as a share of the longest side
    alpha: np.ndarray | None = None  # a coarse matte
    doubt: np.ndarray | None = None  # how much a stroke at each place would help

    def matted(self) -> np.ndarray:
        """1 deep in a region that is to be matted, where a stroke says little of the opacity."""
        return cv2.blur(self.chances[..., UNKNOWN - 1], (21, 21)) ** 2


def outline(belief: Belief, labels: np.ndarray) -> np.ndarray:
    """A trimap the size of `labels`, with a band wherever foreground would touch background."""
    front, back, _ = cv2.split(resized(belief.chances, size_of(labels)))
    sure = [front > belief.threshold, back > belief.threshold]
    reach = max(1, round(belief.margin * max(labels.shape)))
    trimap = np.full(labels.shape, UNSURE, np.uint8)
    for region, label in zip(sure, (FOREGROUND, BACKGROUND), strict=True):
        region = np.where(labels == UNMARKED, region, labels == label)
        trimap[cv2.erode(region.view(np.uint8), disc(reach)) > 0] = OF_LABEL[label]
    return trimap


def stamped(trimap: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The trimap at the size of `labels`, with every marked pixel as marked."""
    return cv2.copyTo(cv2.LUT(labels, OF_LABEL), labels, picked(trimap, size_of(labels)))


def shrunk(trimap: np.ndarray, size: Size) -> np.ndarray:
    """A smaller trimap, in which a pixel is sure only if what it covers is."""
    if size == size_of(trimap):
        return trimap
    table = np.full(256, UNSURE, np.uint8)
    table[:3], table[253:] = SURE_BACKGROUND, SURE_FOREGROUND
    return cv2.LUT(resized(trimap, size), table)


def keep_known(alpha: np.ndarray, trimap: np.ndarray) -> np.ndarray:
    """Sets the trimap's sure pixels in `alpha`, in place."""
    np.copyto(alpha, trimap == SURE_FOREGROUND, where=trimap != UNSURE)
    return alpha
