"""How alike two superpixels look, and how much edge each holds (Smart Scribbles, Eq. 3, 4, 6)."""

from dataclasses import dataclass

import cv2
import numpy as np

from scribblematte.propagation.superpixels import Superpixels

WEIGHTS = (0.4, 0.35, 0.25)  # the paper's lambdas: colour mean, colour histogram, texture
SIGMA = 12.0  # in CIELAB units
THETA = 1e-6
DELTA = 3.0
COLOUR_BINS = 8


@dataclass(frozen=True)
class Features:
    colour_mean: np.ndarray  # N x 3, CIELAB
    colour_histogram: np.ndarray  # N x 24
    texture_histogram: np.ndarray  # N x 13: flat, or 6 directions at 2 strengths
    edge_score: np.ndarray  # N

    def similarity(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The summand of Eq. 3 and 4, in 0..1, for index arrays that broadcast together.

        The paper adds chi-square distances to a similarity. Here each becomes a similarity first.
        """
        gap = sum(np.square(plane[first] - plane[second]) for plane in self.colour_mean.T)
        return (
            WEIGHTS[0] * np.exp(-gap / (2 * SIGMA**2))
            + WEIGHTS[1] * np.exp(-_chi_square(self.colour_histogram, first, second))
            + WEIGHTS[2] * np.exp(-_chi_square(self.texture_histogram, first, second))
        )


def _chi_square(histograms: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    total = np.zeros(np.broadcast_shapes(first.shape, second.shape), np.float32)
    for shares in histograms.T:
        a, b = shares[first], shares[second]
        total += np.square(a - b) / (a + THETA + b)
    return 2 * total


def describe(superpixels: Superpixels) -> Features:
    image = superpixels.image
    lab = cv2.cvtColor(image, cv2.COLOR_RGB2Lab) * np.array([100 / 255, 1, 1], np.float32)
    colours = [superpixels.histograms(plane // 32, COLOUR_BINS) for plane in cv2.split(image)]
    strength, angle = cv2.cartToPolar(*_slopes(np.ascontiguousarray(lab[..., 0])))
    direction = (angle * (6 / np.pi)).astype(np.int32) % 6
    texture = np.where(strength < 0.8, 0, 1 + direction + 6 * (strength > 3))
    return Features(
        superpixels.means(lab),
        np.hstack(colours) / 3,
        superpixels.histograms(texture, 13),
        superpixels.means(np.exp(DELTA * edge_map(lab)))[:, 0],  # epsilon is the area
    )


def edge_map(lab: np.ndarray) -> np.ndarray:
    """Colour edges in 0..1, at a scale that ignores fine texture. It stands in for the paper's."""
    across, down = _slopes(cv2.GaussianBlur(lab, (0, 0), 2))
    strength = np.sqrt(cv2.transform(across * across + down * down, np.ones((1, 3))))
    return np.minimum(strength / (np.quantile(strength[::4, ::4], 0.99) + 1e-3), 1)


def _slopes(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return cv2.Sobel(values, -1, 1, 0, scale=1 / 8), cv2.Sobel(values, -1, 0, 1, scale=1 / 8)
