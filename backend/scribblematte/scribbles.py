"""Reads a picture of red, blue and green strokes as a label map.

The strokes may lie on black, white, transparency or a copy of the photo. Whichever of those the
picture mostly matches is its paper, and a stroke is where a pen's colour has replaced the paper.
"""

import cv2
import numpy as np

from scribblematte import inputs
from scribblematte.errors import InputError
from scribblematte.labels import BACKGROUND, FOREGROUND, UNKNOWN
from scribblematte.pixels import size_of, to_dtype

PENS = {FOREGROUND: 0, UNKNOWN: 1, BACKGROUND: 2}  # each label's strongest channel
CHANGED = 40  # of 255: more than JPEG does to the paper
PURITY = 48  # how far a pen's strongest channel must lead the next


def read(values: object, photo: np.ndarray) -> np.ndarray:
    """`photo` is RGB bytes."""
    pixels = to_dtype(inputs.picture(values, "scribble image", size_of(photo)), np.uint8)
    drawn, alpha = inputs.colour(pixels), inputs.own_alpha(pixels)
    papers = [np.broadcast_to(np.uint8(grey), photo.shape) for grey in (0, 255)] + [photo]
    seen = np.ones(photo.shape[:2], bool) if alpha is None else alpha >= 128
    matches = [
        (~_differs(drawn[::4, ::4], paper[::4, ::4]) & seen[::4, ::4]).sum() for paper in papers
    ]
    paper = papers[int(np.argmax(matches))]
    if max(matches) < 0.2 * seen[::4, ::4].sum():  # all that shows is paint
        paper = papers[0]
    changed = _differs(drawn, paper) & seen
    labels = np.zeros(photo.shape[:2], np.uint8)
    solid = cv2.erode(changed.view(np.uint8), None)[changed] > 0
    labels[changed] = _labels(drawn[changed].astype(np.float32), paper[changed], solid)
    strays = cv2.erode((changed & (labels == 0)).view(np.uint8), None) > cv2.dilate(
        labels, None, iterations=3
    )
    if strays.sum() > 8 + 0.02 * np.count_nonzero(labels):
        y, x = np.argwhere(strays)[strays.sum() // 2]
        raise InputError(
            f"the scribble image has the colour {tuple(drawn[y, x].tolist())} at ({x}, {y}). Draw "
            "in red, blue and green only: on black, white, transparency or a copy of this photo"
        )
    return labels


def _differs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    gap = cv2.absdiff(np.ascontiguousarray(first), np.ascontiguousarray(second))
    return cv2.inRange(gap, (0, 0, 0), (CHANGED,) * 3) == 0


def _labels(colours: np.ndarray, paper: np.ndarray, solid: np.ndarray) -> np.ndarray:
    """The pen that covers at least half of each changed pixel."""
    labels = np.zeros(len(colours), np.uint8)
    least = np.full(len(colours), 70, np.float32)  # the most that a pen may leave unexplained
    for label, channel in PENS.items():
        lead = colours[:, channel] - np.delete(colours, channel, 1).max(1)
        pure = lead > PURITY
        if not (pure & solid).any() and (lead > 2 * PURITY).sum() < 3:
            continue
        for _ in range(3):  # people use more than one red
            if pure.sum() < 3:
                break
            pen = np.median(colours[pure & (lead >= np.quantile(lead[pure], 0.7))], 0)
            if np.ptp(pen) > 3 * (pen[channel] - np.delete(pen, channel).max()) + PURITY:
                break
            towards, moved = pen - paper, colours - paper
            cover = ((moved * towards).sum(1) / (np.square(towards).sum(1) + 1)).clip(0, 1.3)
            rest = np.linalg.norm(moved - cover[:, None] * towards, axis=1)
            covered = (cover >= 0.5) & (rest < least)
            labels[covered], least[covered] = label, rest[covered]
            pure &= solid & (rest >= 70)
    return labels
