"""Checks the arrays that callers pass, and brings each to one form."""

import cv2
import numpy as np

from scribblematte.errors import InputError
from scribblematte.labels import SURE_BACKGROUND, SURE_FOREGROUND, UNSURE
from scribblematte.pixels import Size, size_of, to_dtype
from scribblematte_plugin.limits import check_pixels

TRIMAP_SLACK = 24  # of 255: how far from black or white a sure value may have drifted


def picture(values: object, name: str, size: Size | None = None) -> np.ndarray:
    """H x W x C, with C of 1 to 4. It may share memory with `values`."""
    pixels = np.asarray(values)
    pixels = pixels[..., None] if pixels.ndim == 2 else pixels
    if pixels.size == 0:
        raise InputError(f"the {name} is empty")
    if pixels.ndim != 3 or pixels.shape[2] > 4:
        raise InputError(f"the {name} must be H x W, or H x W x 3 or 4, not {np.shape(pixels)}")
    if refusal := check_pixels(*size_of(pixels)):
        raise InputError(refusal)
    if size and size_of(pixels) != size:
        width, height = size_of(pixels)
        raise InputError(
            f"the {name} is {width} x {height}, but the image is {size[0]} x {size[1]}"
        )
    if pixels.dtype.kind == "f":
        if not np.isfinite([pixels.min(), pixels.max()]).all():
            raise InputError(f"the {name} holds NaN or infinite values")
    elif pixels.dtype not in (np.uint8, np.uint16):
        raise InputError(f"the {name} must be uint8, uint16 or float, not {pixels.dtype}")
    return pixels


def photo(values: object) -> np.ndarray:
    pixels = picture(values, "image")
    if pixels.dtype.kind == "f" and np.median(pixels[::7, ::7]) > 8:
        raise InputError("a float image must have white at 1, but most of this one is far brighter")
    return pixels


def colour(pixels: np.ndarray) -> np.ndarray:
    """H x W x 3, without alpha."""
    channels = pixels.shape[2]
    if channels == 4 and pixels.dtype in (np.uint8, np.uint16, np.float32):
        return cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)  # several times faster than slicing
    return np.ascontiguousarray(pixels[..., :3] if channels >= 3 else pixels[..., [0, 0, 0]])


def own_alpha(pixels: np.ndarray) -> np.ndarray | None:
    return pixels[..., -1] if pixels.shape[2] in (2, 4) else None


def mask(values: object, size: Size) -> np.ndarray:
    """H x W bytes. Takes bool, 0/1, 0..255 and RGB masks, and a cut-out's alpha."""
    grey = _grey(values, "mask", size)
    return grey * np.uint8(255) if grey.max() == 1 else grey


def trimap(values: object, size: Size) -> np.ndarray:
    """H x W bytes of 0, 128 and 255. Any grey means unknown."""
    grey = _grey(values, "trimap", size)
    if grey.max() in (1, 2):
        raise InputError("the trimap holds class numbers: it must be black, grey and white")
    table = np.full(256, UNSURE, np.uint8)
    table[: TRIMAP_SLACK + 1], table[255 - TRIMAP_SLACK :] = SURE_BACKGROUND, SURE_FOREGROUND
    return cv2.LUT(grey, table)


def _grey(values: object, name: str, size: Size) -> np.ndarray:
    pixels = np.asarray(values)
    if pixels.dtype == bool:
        pixels = pixels * np.uint8(255)
    elif pixels.size and pixels.dtype.kind in "iuf" and pixels.dtype != np.uint8:
        low, high = pixels.min(), pixels.max()
        if low >= 0 and high <= 255 and (pixels.dtype.kind != "f" or high > 2):
            pixels = pixels.astype(np.uint8)  # byte values in a wider type
    pixels = to_dtype(picture(pixels, name, size), np.uint8)
    alpha = own_alpha(pixels)
    if alpha is not None and alpha.min() < 255 and name == "mask":
        return np.ascontiguousarray(alpha)
    if pixels.shape[2] <= 2:
        grey = np.ascontiguousarray(pixels[..., 0])
    else:
        sample = colour(pixels[::3, ::3]).reshape(-1, 3)
        if (np.ptp(sample, axis=1) > 96).sum() > 0.001 * len(sample):
            raise InputError(f"the {name} is coloured: it must be grey. Is it a scribble image?")
        grey = cv2.cvtColor(colour(pixels), cv2.COLOR_RGB2GRAY)
    return grey if alpha is None else cv2.multiply(grey, np.ascontiguousarray(alpha), scale=1 / 255)
