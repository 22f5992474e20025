"""The drawing tools of the foreground generator."""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.random import Generator

SIDE = 320
OVERSAMPLE = 2  # shapes are drawn this much larger, so that strands can be thinner than a pixel
SUBPIXEL_BITS = 4


def smooth_noise(rng: Generator, cells: int, shape: tuple[int, ...] = (SIDE, SIDE)) -> np.ndarray:
    """A random field of about unit deviation, with `cells` bumps along each side."""
    coarse = rng.standard_normal((cells, cells, *shape[2:]), dtype=np.float32)
    return cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


class Canvas:
    """Layers of paint over nothing, in the colours of one material."""

    def __init__(self, rng: Generator, photo: np.ndarray, centred: bool) -> None:
        self.rng, self.photo, self.centred = rng, photo, centred
        self.colour = self._material(photo)
        self.paint = self.colour * np.float32(1e-3)  # premultiplied
        self.alpha = np.full((SIDE, SIDE, 3), 1e-3, np.float32)

    def _material(self, photo: np.ndarray) -> np.ndarray:
        rng = self.rng
        if rng.random() < 0.35:
            return cv2.GaussianBlur(photo, (0, 0), log_uniform(rng, 0.4, 12))
        natural = np.array([1, 0.8, 0.6]) ** rng.uniform(0, 2) * rng.uniform(0.08, 1)
        base = natural if rng.random() < 0.5 else rng.random(3)
        patches = smooth_noise(rng, 4, photo.shape) * log_uniform(rng, 0.01, 0.15)
        shade = np.exp(smooth_noise(rng, int(rng.integers(3, 12))) * rng.uniform(0.03, 0.3))
        return np.clip((base + patches) * shade[..., None], 0, 1).astype(np.float32)

    def change_material(self) -> None:
        turned = np.rot90(self.photo, int(self.rng.integers(4)))[..., self.rng.permutation(3)]
        self.colour = self._material(np.ascontiguousarray(turned))

    def shade(self, mask: np.ndarray, strength: float) -> None:
        """Darkens the paint with the shadow of something about to be drawn over it."""
        shadow = cv2.blur(np.roll(mask, (3, 2), (0, 1)).astype(np.float32), (7, 7))
        self.paint *= cv2.merge([1 - np.float32(strength) * shadow] * 3)

    def cover(
        self,
        mask: np.ndarray,
        variation: float = 0,
        lighten: float = 0,
        light: np.ndarray | None = None,
    ) -> None:
        gain = np.float32(np.exp(self.rng.normal(0, variation)))
        lit = self.colour if light is None else self.colour * cv2.merge([light.astype("f4")] * 3)
        colour = np.minimum(lit * gain + np.float32(lighten), 1)
        weight = cv2.merge([mask.astype(np.float32)] * 3)
        self.paint += weight * (colour - self.paint)
        self.alpha += weight * (1 - self.alpha)

    def finish(self, kernel: np.ndarray | None = None) -> np.ndarray:
        """RGBA bytes. `kernel` blurs the subject, wholly or as in a shallow depth of field."""
        layers = cv2.merge([self.paint, self.alpha[..., 0]])
        if kernel is not None:
            share = np.clip(smooth_noise(self.rng, 3) + self.rng.uniform(0, 2), 0, 1)[..., None]
            layers += share * (cv2.filter2D(layers, -1, kernel) - layers)
        layers[..., :3] /= layers[..., 3:]
        return (layers.clip(0, 1) * 255 + 0.5).astype(np.uint8)


def draw(paths: Iterable[np.ndarray], thickness: int | None) -> np.ndarray:
    """Coverage of N x points x 2 paths, stroked or (with no thickness) filled."""
    sheet = np.zeros((SIDE * OVERSAMPLE,) * 2, np.uint8)
    fixed = [(path * (OVERSAMPLE << SUBPIXEL_BITS)).astype(np.int32) for path in paths]
    if thickness is None:
        for outline in fixed:
            cv2.fillPoly(sheet, [outline], 255, cv2.LINE_AA, SUBPIXEL_BITS)
    else:
        cv2.polylines(sheet, fixed, False, 255, thickness, cv2.LINE_AA, SUBPIXEL_BITS)
    return cv2.resize(sheet, (SIDE, SIDE), interpolation=cv2.INTER_AREA) / np.float32(255)


def points(paths: np.ndarray) -> np.ndarray:
    """Paths of complex numbers, as the (x, y) pairs that `draw` takes."""
    return np.stack([paths.real, paths.imag], -1)


def body(canvas: Canvas) -> np.ndarray:
    """A blob, as its signed distance in pixels: positive inside."""
    rng = canvas.rng
    field = smooth_noise(rng, int(rng.integers(3, 6))) + smooth_noise(rng, 14) * rng.uniform(0, 0.2)
    share = rng.uniform(0.5, 0.75)
    if canvas.centred:
        field -= np.hypot(*(np.mgrid[:SIDE, :SIDE] - SIDE / 2)) / 25
        share = 0.55 + share / 2.5
    field -= np.quantile(field[::8, ::8], share)
    slope = np.hypot(*np.gradient(field))
    return field / (slope + 0.3 * slope.mean())


def solid(depth: np.ndarray, softness: float = 1.2) -> np.ndarray:
    return np.clip(depth / softness + 0.5, 0, 1)


def grow(
    rng: Generator, roots: np.ndarray, heading: np.ndarray, length: float, curl: float
) -> np.ndarray:
    """Strands of 10 steps. Neighbours bend alike, since the bend follows one smooth field."""
    x, y = roots.clip(0, SIDE - 1).astype(int).T
    bend = (smooth_noise(rng, 6)[y, x] + rng.normal(0, 0.5, len(roots)))[:, None] * curl
    wobble = rng.normal(0, 0.35 * curl, (len(roots), 10))
    angles = heading[:, None] + np.cumsum(bend + wobble, 1)
    steps = np.stack([np.cos(angles), np.sin(angles)], -1)
    steps *= length / 10 * rng.uniform(0.3, 1.3, (len(roots), 1, 1))
    return roots[:, None] + np.cumsum(steps, 1) - steps[:, :1]


def lens_kernel(rng: Generator, radius: float) -> np.ndarray:
    """A defocus disc, or now and then a streak of motion."""
    y, x = np.mgrid[-int(radius) - 1 : int(radius) + 2, -int(radius) - 1 : int(radius) + 2]
    kernel = solid(radius - np.hypot(x, y), 1)
    if rng.random() < 0.15:
        angle = rng.uniform(0, np.pi)
        kernel *= solid(0.6 - np.abs(x * np.cos(angle) + y * np.sin(angle)), 1)
    return (kernel / kernel.sum()).astype(np.float32)
