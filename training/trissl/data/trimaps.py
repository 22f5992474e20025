"""Trimaps made from an alpha or a mask. They are float32, with the values 0, 0.5 and 1."""

import cv2
import numpy as np
from numpy.random import Generator

from trissl.data.canvas import log_uniform, smooth_noise

PAPER_SIDE = 512  # the paper's kernel sizes are for images of this size


def _shrunk(
    front: np.ndarray, back: np.ndarray, inward: np.ndarray | float, outward: np.ndarray | float
) -> np.ndarray:
    sure_front = cv2.distanceTransform(front.view(np.uint8), cv2.DIST_L2, 3) > inward
    sure_back = cv2.distanceTransform(back.view(np.uint8), cv2.DIST_L2, 3) > outward
    return 0.5 + 0.5 * (sure_front.astype(np.float32) - sure_back)


def eroded(alpha: np.ndarray, kernel: float) -> np.ndarray:
    """Erodes both sure regions with a disc `kernel` pixels across (Tri-SSL, section 4.3)."""
    radius = max(kernel / 2, 1)
    return _shrunk(alpha > 0.99, alpha < 0.01, radius, radius)


def imperfect(rng: Generator, alpha: np.ndarray) -> np.ndarray:
    """As a person or the trimap head draws one: wide, lopsided, a little wrong, or hollow."""
    tolerance = rng.uniform(0.05, 0.25) if rng.random() < 0.15 else 0.02
    front, back = alpha > 1 - tolerance, alpha < tolerance
    width = log_uniform(rng, 2.5, 26)
    inward, outward = (
        width * np.exp(rng.normal(0, 0.4) + rng.uniform(0, 0.5) * smooth_noise(rng, 4, alpha.shape))
        for _ in range(2)
    )
    trimap = _shrunk(front, back, inward, outward)
    if rng.random() < 0.2:
        trimap[smooth_noise(rng, 4, alpha.shape) > rng.uniform(0.3, 1.2)] = 0.5
    chance = rng.random()
    if chance < 0.07:
        trimap[trimap == 1] = 0.5
    elif chance < 0.09:
        trimap[trimap == 0] = 0.5
    return trimap


def from_bytes(stored: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * ((stored > 250).astype(np.float32) - (stored < 5))
