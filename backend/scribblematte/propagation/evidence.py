"""The maps that the trimap head reads beside SAM's features. Training builds them here too."""

import cv2
import numpy as np

from scribblematte.labels import BACKGROUND, FOREGROUND, MARKS
from scribblematte.pixels import Size, picked, resized
from scribblematte.propagation.markov import Chain
from scribblematte.propagation.reading import stroke_maps
from scribblematte.propagation.sam import GRID

SIZE = (GRID, GRID)
LEVELS = 16  # of each colour channel


def shrunk_labels(labels: np.ndarray, size: Size) -> np.ndarray:
    """Shrinks a label map so that no thin stroke is lost."""
    result, most = np.zeros((2, size[1], size[0]), np.uint8)
    for mark in MARKS:
        share = resized(cv2.compare(labels, np.full_like(labels, mark), cv2.CMP_EQ), size)
        result[share > most] = mark
        most = np.maximum(most, share)
    return result


class Evidence:
    def __init__(self, image: np.ndarray, chain: Chain) -> None:
        self.chain = chain
        self.cells = picked(chain.superpixels.index, SIZE)
        double = resized(image, (2 * GRID, 2 * GRID))
        self.photo = resized(double, SIZE)
        self.range = cv2.subtract(cv2.dilate(double, None), cv2.erode(double, None))[::2, ::2].max(
            2
        )
        red, green, blue = cv2.split((double // (256 // LEVELS)).astype(np.uint16))
        self.colours = (red * LEVELS + green) * LEVELS + blue

    def maps(self, labels: np.ndarray, prior: np.ndarray, from_mask: bool) -> np.ndarray:
        """GRID x GRID x 24. `prior` is two maps of logits, from SAM or from the user's mask."""
        marks = self.chain.with_background(self.chain.superpixels.marks(labels))
        markov = self.chain.absorb(marks)
        inside = cv2.erode((prior[0] > 1).view(np.uint8), None) > 0
        outside = cv2.erode((prior[0] < -1).view(np.uint8), None, iterations=3) > 0
        planes = [
            prior[0].clip(-12, 12) / 6,
            np.tanh(prior[0] / 2),
            np.tanh(prior[1] / 3),
            np.full(SIZE, from_mask),
            *stroke_maps(labels),
            *(2 * chance[self.cells] - 1 for chance in markov.T),
            *self._colour_odds(inside, outside),
            *self._colour_odds(labels == FOREGROUND, labels == BACKGROUND),
            self.range / np.float32(48),
            *cv2.split(self.photo / np.float32(64) - 2),
        ]
        return cv2.merge([plane.astype(np.float32, copy=False) for plane in planes])

    def _colour_odds(self, front: np.ndarray, back: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How much likelier a cell's colours are in front than behind: the most, and the least."""
        densities = []
        for region in (front, back):
            counts = np.bincount(self.colours[::2, ::2][region], minlength=LEVELS**3)
            cube = counts.reshape((LEVELS,) * 3).astype(np.float32) / max(counts.sum(), 1)
            blurred = cv2.blur(cv2.blur(cube, (3, 3)).reshape(-1, LEVELS), (3, 1))
            densities.append((cube.ravel() + blurred.ravel()) + np.float32(2e-4))
        odds = (np.log(densities[0] / densities[1]) / 3).take(self.colours)
        cell = np.ones((2, 2), np.uint8)
        return cv2.dilate(odds, cell)[1::2, 1::2], cv2.erode(odds, cell)[1::2, 1::2]


def mask_prior(mask: np.ndarray) -> np.ndarray:
    """A user's mask (float32, of any size) in the form of SAM's logits."""
    logits = 12 * cv2.GaussianBlur(resized(mask, SIZE), (0, 0), 1) - 6
    return np.stack([logits, logits])
