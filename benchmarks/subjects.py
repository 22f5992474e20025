"""Test pictures of any size, each with a true alpha, a trimap and strokes."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from benchmarks import user
from scribblematte import Matting, files
from scribblematte.pixels import cropped, fitted, resized, to_dtype, to_float
from scribblematte_plugin.work import Stroke
from trissl.data import augment, canvas, folders, trimaps

BANDS = {"thin": 8, "wide": 25}  # the erosion kernel, for a short side of 512


@dataclass
class Subject:
    image: np.ndarray
    alpha: np.ndarray

    def trimap(self, band: str) -> np.ndarray:
        levels = trimaps.eroded(
            self.alpha, BANDS[band] * min(self.alpha.shape) / trimaps.PAPER_SIDE
        )
        return np.ceil(levels * 255).astype(np.uint8)

    def strokes(self) -> list[Stroke]:
        """The answers to six cells."""
        matting = Matting(self.image, preset="paper")
        width, height = (side // 4 for side in matting.size)
        for column, row in ((1, 1), (2, 2), (2, 0), (0, 2), (3, 1), (1, 3)):
            user.answer(matting, self.alpha, (column * width, row * height, width, height))
        return [Stroke(s.label, s.points, s.radius) for s in matting.strokes]

    def save(self, folder: Path, band: str) -> None:
        cv2.imwrite(folder / "photo.jpg", self.image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 97])
        files.write(folder / "trimap.png", self.trimap(band))


def _size(shape: tuple[int, ...], megapixels: float) -> tuple[int, int]:
    scale = (megapixels * 1e6 / (shape[0] * shape[1])) ** 0.5
    return round(shape[1] * scale), round(shape[0] * scale)


def enlarged(entry: folders.Entry, megapixels: float) -> Subject:
    """A real photo, resized."""
    image, alpha = folders.read(entry.picture, colour=True), folders.read(entry.alpha)
    size = _size(alpha.shape, megapixels)
    return Subject(resized(image, size), resized(alpha, size) / np.float32(255))


def composite(entry: folders.Entry, megapixels: float, linear: bool) -> Subject:
    """A ball of hair that is sharp at any size, over a photo, with exact alpha.

    It is mixed in `linear` light, as in a lens, or in encoded values, as closed form assumes.
    """
    rng = np.random.default_rng(0)
    width, height = size = _size((3, 4), megapixels)
    sheet, centre, radius = (
        np.zeros((height, width), np.uint8),
        complex(width, height) / 2,
        height * 0.3,
    )
    cv2.circle(sheet, (width // 2, height // 2), int(radius), 255, -1, cv2.LINE_AA)
    outward = np.exp(1j * rng.uniform(0, 2 * np.pi, (int(2 * radius), 1)))
    headings = outward * np.exp(1j * np.cumsum(rng.normal(0, 0.2, (len(outward), 8)), 1))
    paths = (
        centre
        + 0.97 * radius * outward
        + np.cumsum(headings, 1) * radius * rng.uniform(0, 0.025, outward.shape)
    )
    points = canvas.points(paths).astype(np.int32)
    cv2.polylines(sheet, list(points), False, 255, 1, cv2.LINE_AA)
    alpha = cv2.GaussianBlur(sheet, (3, 3), 0.6) / np.float32(255)
    photo = fitted(folders.read(entry.picture, colour=True), 600)
    back = resized(cropped(photo, (0, 0, photo.shape[1] // 2, photo.shape[0] // 2)), size)
    front = resized(to_dtype(rng.normal((0.75, 0.4, 0.15), 0.05, (9, 12, 3)), np.uint8), size)
    mixed = augment.composite(to_float(front), to_float(back), alpha, linear)
    return Subject(to_dtype(mixed, np.uint8), alpha)
