"""The pictures that an editor's dialog shows. All arrays here have the same height and width."""

import cv2
import numpy as np

from scribblematte import srgb
from scribblematte.pixels import to_dtype, to_float

VEIL = np.array([70, 60, 110], np.uint8)  # tints what the overlay view leaves out
CHECK = 12  # screen pixels


def checkerboard(shape: tuple[int, ...]) -> np.ndarray:
    rows, columns = (np.arange(length) // CHECK % 2 == 0 for length in shape[:2])
    return grey(np.where(rows[:, None] ^ columns, np.uint8(153), np.uint8(204)))


def grey(plane: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(to_dtype(plane, np.uint8), cv2.COLOR_GRAY2RGB)


def over(
    front: np.ndarray, alpha: np.ndarray, back: np.ndarray, linear: bool = False
) -> np.ndarray:
    """Composites RGB bytes, in linear light if the editor does."""
    result = cv2.blendLinear(front, back, alpha, 1 - alpha)
    if linear and (soft := (alpha > 0.002) & (alpha < 0.998)).any():
        lit, behind = srgb.decode(front[soft]), srgb.decode(back[soft])
        result[soft] = to_dtype(srgb.encode(behind + alpha[soft, None] * (lit - behind)), np.uint8)
    return result


def flattened(pixels: np.ndarray) -> np.ndarray:
    """RGBA bytes as an editor shows them."""
    return over(
        np.ascontiguousarray(pixels[..., :3]), to_float(pixels[..., 3]), checkerboard(pixels.shape)
    )


def veiled(photo: np.ndarray) -> np.ndarray:
    return cv2.transform(photo, np.hstack([0.35 * np.eye(3), 0.65 * VEIL[:, None]]))
