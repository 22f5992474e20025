"""Small conversions of size and depth that every stage needs."""

import cv2
import numpy as np

Box = tuple[int, int, int, int]  # x, y, width, height
Size = tuple[int, int]  # width, height


def size_of(pixels: np.ndarray) -> Size:
    return pixels.shape[1], pixels.shape[0]


def fit(size: Size, side: int) -> Size:
    """The size, shrunk if need be so that neither side is over `side`."""
    scale = min(1, side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def fit_area(size: Size, pixels: int) -> Size:
    """The size, shrunk if need be to about this many pixels."""
    return fit(size, round(max(size) * (pixels / (size[0] * size[1])) ** 0.5))


def resized(pixels: np.ndarray, size: Size) -> np.ndarray:
    """Averages when it shrinks, and interpolates when it enlarges."""
    while pixels.shape[1] >= 4 * size[0] and pixels.shape[0] >= 4 * size[1]:
        half = pixels.shape[1] // 2, pixels.shape[0] // 2  # OpenCV halves many times faster
        pixels = cv2.resize(pixels, half)
    if size_of(pixels) == size:
        return pixels
    shrinks = size[0] < pixels.shape[1] and size[1] < pixels.shape[0]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def fitted(pixels: np.ndarray, side: int) -> np.ndarray:
    return resized(pixels, fit(size_of(pixels), side))


def picked(labels: np.ndarray, size: Size) -> np.ndarray:
    """Resizes without mixing values."""
    return cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT)


def cropped(pixels: np.ndarray, box: Box) -> np.ndarray:
    x, y, width, height = box
    return pixels[y : y + height, x : x + width]


def grown(box: Box, margin: int, size: Size) -> Box:
    """The box with a margin on each side, clipped to the image."""
    x, y = max(0, box[0] - margin), max(0, box[1] - margin)
    right, bottom = min(size[0], box[0] + box[2] + margin), min(size[1], box[1] + box[3] + margin)
    return x, y, right - x, bottom - y


def within(box: Box, outer: Box) -> Box:
    """The box, in the coordinates of one that holds it."""
    return box[0] - outer[0], box[1] - outer[1], box[2], box[3]


def enlarged_part(small: np.ndarray, size: Size, box: Box, shape: Size | None = None) -> np.ndarray:
    """`cropped(resized(small, size), box)`, then resized to `shape`, without the large image."""
    shape = shape or box[2:]
    step_x, step_y = box[2] / shape[0], box[3] / shape[1]
    across, down = small.shape[1] / size[0], small.shape[0] / size[1]
    matrix = np.array(
        [
            [across * step_x, 0, (box[0] + step_x / 2) * across - 0.5],
            [0, down * step_y, (box[1] + step_y / 2) * down - 0.5],
        ]
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(small, matrix, shape, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def disc(radius: int) -> np.ndarray:
    """A round kernel, for erosion and dilation."""
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)


def depth_in(region: np.ndarray, beyond: bool = False) -> np.ndarray:
    """How far in each pixel lies. `beyond` is whether the region goes on past the map's edge."""
    padded = np.pad(region, 1, constant_values=beyond).view(np.uint8)
    return cv2.distanceTransform(padded, cv2.DIST_L2, 3)[1:-1, 1:-1]


def white(dtype: np.dtype) -> float:
    return np.iinfo(dtype).max if dtype.kind == "u" else 1


def to_float(pixels: np.ndarray) -> np.ndarray:
    """float32, in which white is 1."""
    if pixels.dtype.kind == "u":
        return pixels / np.float32(white(pixels.dtype))
    return pixels.astype(np.float32, copy=False)


def workable(pixels: np.ndarray) -> np.ndarray:
    """Integers as they are, and any float as float32: the depths that OpenCV handles throughout."""
    return pixels if pixels.dtype.kind == "u" else to_float(pixels)


def to_dtype(values: np.ndarray, dtype: np.typing.DTypeLike) -> np.ndarray:
    """Converts between depths. Integers are rounded and clipped; floats may pass 1."""
    dtype = np.dtype(dtype)
    if values.dtype == dtype:
        return values
    if dtype.kind != "u":
        return to_float(values).astype(dtype, copy=False)
    scale = white(dtype) / white(values.dtype)
    depth = cv2.CV_8U if dtype == np.uint8 else cv2.CV_16U
    return cv2.addWeighted(values, scale, values, 0, 0, dtype=depth).reshape(values.shape)
