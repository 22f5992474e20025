"""Cropping, compositing, and what a camera does to a picture."""

import cv2
import numpy as np
from numpy.random import Generator

from trissl.data.canvas import lens_kernel, log_uniform, smooth_noise

GAMMA = 2.2


class Window:
    """A random square, turned and scaled, around a point on the subject's edge."""

    def __init__(self, rng: Generator, alpha: np.ndarray, side: int, scale: float) -> None:
        self.side = side
        self.turn = rng.uniform(-30, 30) if rng.random() < 0.2 else 0
        self.flips = [int(rng.choice([1, -1], p=[0.85, 0.15])), int(rng.choice([1, -1]))]
        self.span = min(round(side / scale), *alpha.shape)
        sparse = np.ascontiguousarray(alpha[::6, ::6])
        soft = (sparse > 12) & (sparse < 243)
        edges = np.argwhere(soft | (cv2.morphologyEx(sparse, cv2.MORPH_GRADIENT, None) > 100))
        centre = 6 * edges[rng.integers(len(edges))] if len(edges) else np.array(alpha.shape) // 2
        corner = centre - self.span * rng.uniform(0.3, 0.7, 2)
        self.top, self.left = corner.clip(0, np.array(alpha.shape) - self.span).astype(int)

    def cut(self, pixels: np.ndarray, exact: bool = False) -> np.ndarray:
        """`exact` keeps the values of a trimap as they are."""
        square = pixels[self.top : self.top + self.span, self.left : self.left + self.span]
        while not exact and len(square) >= 2 * self.side:  # halving is OpenCV's fast case
            even = len(square) // 2 * 2
            square = cv2.resize(square[:even, :even], None, None, 0.5, 0.5, cv2.INTER_AREA)
        size = (self.side, self.side)
        method = cv2.INTER_AREA if len(square) > 1.3 * self.side else cv2.INTER_LINEAR
        square = cv2.resize(
            square, size, interpolation=cv2.INTER_NEAREST_EXACT if exact else method
        )
        if self.turn:
            rotation = cv2.getRotationMatrix2D((self.side / 2, self.side / 2), self.turn, 1)
            method = cv2.INTER_NEAREST if exact else cv2.INTER_LINEAR
            square = cv2.warpAffine(square, rotation, size, None, method, cv2.BORDER_REFLECT)
        for axis, direction in enumerate(self.flips):
            square = cv2.flip(square, axis) if direction < 0 else square
        return square


def split_alpha(rgba: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scale = np.float32(1 / 255)
    return cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB) * scale, rgba[..., 3] * scale


def tint(rng: Generator) -> np.ndarray:
    """A 3 x 4 colour matrix: another exposure, white balance and saturation, and at times hue."""
    saturation = 0 if rng.random() < 0.04 else rng.uniform(0.6, 1.4)
    matrix = saturation * np.eye(3) + (1 - saturation) / 3
    if rng.random() < 0.25:
        matrix = matrix[rng.permutation(3)]
    gains = rng.uniform(0.65, 1.15) * rng.uniform(0.92, 1.08, (3, 1))
    return np.hstack([matrix * gains, np.full((3, 1), rng.uniform(-0.03, 0.06))])


def recolour(image: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return cv2.transform(image, matrix).clip(0, 1)


def glinting(rng: Generator, front: np.ndarray) -> np.ndarray:
    """Real strands catch the light unevenly, so their brightness says little about alpha."""
    grain = smooth_noise(rng, int(len(front) / rng.uniform(1.5, 6)), front.shape[:2])
    return np.minimum(front * np.exp(grain * rng.uniform(0.03, 0.22))[..., None], 1)


def behind(rng: Generator, back: np.ndarray, front: np.ndarray) -> np.ndarray:
    """The background, often out of focus, and at times close to the subject in colour."""
    if rng.random() < 0.45:
        back = cv2.filter2D(back, -1, lens_kernel(rng, log_uniform(rng, 0.8, 4)))
    elif rng.random() < 0.25:
        back = cv2.resize(cv2.pyrDown(cv2.pyrDown(cv2.blur(back, (9, 9)))), back.shape[1::-1])
    matrix = tint(rng)
    if rng.random() < 0.2:
        matrix[:, 3] += (np.subtract(cv2.mean(front), cv2.mean(back)) * rng.uniform(0.4, 0.9))[:3]
    return recolour(back, matrix)


def composite(front: np.ndarray, back: np.ndarray, alpha: np.ndarray, linear: bool) -> np.ndarray:
    """Light mixes linearly in a lens, while labelled photos assume a mix of encoded values."""
    if not linear:
        return cv2.blendLinear(front, back, alpha, 1 - alpha)
    front, back = (np.maximum(layer, 1e-4) ** np.float32(GAMMA) for layer in (front, back))
    return cv2.blendLinear(front, back, alpha, 1 - alpha) ** np.float32(1 / GAMMA)


def photograph(rng: Generator, image: np.ndarray, strength: float = 1) -> np.ndarray:
    """Adds sharpening, sensor noise and JPEG loss, each by chance."""
    if rng.random() < 0.15 * strength:
        amount = rng.uniform(0.2, 0.8)
        image = cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, (5, 5), 1), -amount, 0)
    if rng.random() < 0.6 * strength:
        noise = rng.random(image.shape, np.float32) - 0.5
        image = image + noise * np.float32(log_uniform(rng, 0.006, 0.06))
    pixels = cv2.convertScaleAbs(np.maximum(image, 0), alpha=255)
    if rng.random() < 0.4 * strength:
        encoded = cv2.imencode(
            ".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(65, 98))]
        )
        pixels = cv2.imdecode(encoded[1], cv2.IMREAD_COLOR)
    return pixels * np.float32(1 / 255)
