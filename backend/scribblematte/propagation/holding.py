"""Holds the trimap head's answer to what is known already.

A `result` is GRID x GRID x 5: the three chances, alpha and doubt. It may be changed in place.
"""

import cv2
import numpy as np

from scribblematte.labels import BACKGROUND, FOREGROUND, UNKNOWN, UNMARKED
from scribblematte.pixels import disc
from scribblematte.propagation.prompting import touching

THRESHOLD = 0.85  # the chance above which a label is sure
STRAY = 0.25  # a detached patch is kept only if its chance of background falls under this
THING_ODDS = 16.0  # log odds against background
WIDE = 5  # a radius, in cells: what is narrower may be rigging or a gap, and is matted
HAZE = 0.5
SURELY = {FOREGROUND: (1, 0, 0, 1, 0), BACKGROUND: (0, 1, 0, 0, 0)}  # as the head would say it


def to_things(
    result: np.ndarray, labels: np.ndarray, logits: np.ndarray, glassware: np.ndarray
) -> np.ndarray:
    """The head drops a part that is unlike the strokes. In a picked thing, it must be far surer.

    Of a part that it dropped, it cannot tell the opacity. A wide one is solid, but for `glassware`.
    """
    if logits.max() <= 0:
        return result
    back = result[..., BACKGROUND - 1]
    inside = np.tanh(logits.clip(0) / 2)
    inside[touching((inside > 0) & (back > 0.5), labels == BACKGROUND)] = 0
    before = result.copy()
    back *= np.exp(-THING_ODDS * inside)
    result[..., :3] /= result[..., :3].sum(2, keepdims=True)
    restored = before[..., BACKGROUND - 1] - back
    unsure = result[..., UNKNOWN - 1] - before[..., UNKNOWN - 1]
    wide = cv2.morphologyEx(restored, cv2.MORPH_OPEN, disc(WIDE))
    solid = np.minimum(unsure, wide).clip(0) * ~glassware
    result[..., FOREGROUND - 1] += solid
    result[..., UNKNOWN - 1] -= solid
    # Scaled with the chances, a trace of alpha would be a ghost.
    result[..., 3] += _cover(result) - _cover(before)
    return result.clip(0, 1)


def _cover(result: np.ndarray) -> np.ndarray:
    """The alpha that the chances imply."""
    return result[..., FOREGROUND - 1] + result[..., UNKNOWN - 1] / 2


def without_rivals(result: np.ndarray, labels: np.ndarray, subject: np.ndarray) -> np.ndarray:
    """Drops a separate thing that is unlikely throughout, or that has only blue strokes in it."""
    unsure = result[..., BACKGROUND - 1] <= THRESHOLD
    rivals = unsure & ~touching(unsure, subject | np.isin(labels, (FOREGROUND, UNKNOWN)))
    likely = result[..., BACKGROUND - 1] < STRAY
    result[rivals & ~touching(rivals, likely)] = SURELY[BACKGROUND]
    for outline in cv2.findContours(
        rivals.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )[0]:
        inside = cv2.fillConvexPoly(np.zeros_like(labels), cv2.convexHull(outline), 1) > 0
        if BACKGROUND in labels[inside]:
            result[inside & rivals] = SURELY[BACKGROUND]
    return result


def to_mask(result: np.ndarray, labels: np.ndarray, mask: np.ndarray, reach: int) -> np.ndarray:
    """Over `reach` cells from its edge, a mask changes only where a stroke touches the change."""
    inside, outside = cv2.erode(mask, disc(reach)) > 0.98, cv2.dilate(mask, disc(reach)) < 0.02
    for region, label in ((inside, FOREGROUND), (outside, BACKGROUND)):
        contrary = (labels != UNMARKED) & (labels != label)
        changed = region & (result[..., label - 1] <= THRESHOLD)
        held = changed & ~touching(changed, contrary)
        result[held] = SURELY[label]
    return result


def to_first_look(
    result: np.ndarray, labels: np.ndarray, first: np.ndarray, reach: int
) -> np.ndarray:
    """As `to_mask`. A haze, which is often a rival half taken, may clear but never thicken."""
    alpha = first[..., 3].copy()
    result, most = to_mask(result, labels, alpha, reach), cv2.dilate(alpha, disc(reach))
    thickened = (most < HAZE) & (result[..., 3] > most + 0.02)
    result[thickened, :4] = first[thickened]
    return result
