"""The sRGB curve, extended past 0..1 as GIMP extends it."""

import cv2
import numpy as np

from scribblematte.pixels import to_float


def decode(pixels: np.ndarray) -> np.ndarray:
    """Linear light as float32, from encoded values of any depth."""
    if pixels.dtype == np.uint8:
        return cv2.LUT(pixels, _BYTES)
    values = to_float(pixels)
    return np.where(values <= 0.04045, values / 12.92, ((values.clip(0) + 0.055) / 1.055) ** 2.4)


def encode(light: np.ndarray) -> np.ndarray:
    return np.where(
        light <= 0.0031308, light * 12.92, 1.055 * light.clip(1e-4) ** (1 / 2.4) - 0.055
    )


_BYTES = decode(np.linspace(0, 1, 256))
