"""Foreground colours, so that no old background stays in the hair."""

import cv2
import numpy as np

from scribblematte import srgb, tiles
from scribblematte.pixels import (
    cropped,
    enlarged_part,
    fit,
    fit_area,
    grown,
    resized,
    size_of,
    to_dtype,
    to_float,
    within,
)
from scribblematte.progress import Progress, silent

COARSE_PIXELS = 400_000
TILE, HALO = 112, 4


def estimate_layers(
    image: np.ndarray, alpha: np.ndarray, start: tuple[np.ndarray, np.ndarray] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Smooth F and B with I = aF + (1 - a)B, for a float32 H x W x C image.

    Works coarse to fine, after Germer et al. (2020). Each step averages a layer over the
    neighbours where it shows most, then shares out what the equation leaves unexplained in
    proportion to each layer's part in the pixel. `start` stands in for the coarser levels.
    """
    height, width = alpha.shape
    if start is None and max(height, width) <= 2:
        start = image, image
    elif start is None:
        half = ((width + 1) // 2, (height + 1) // 2)
        start = estimate_layers(
            cv2.resize(image, half, interpolation=cv2.INTER_AREA),
            cv2.resize(alpha, half, interpolation=cv2.INTER_AREA),
        )
    front, back = (cv2.resize(layer, (width, height)) for layer in start)

    def each_channel(plane: np.ndarray) -> np.ndarray:
        return cv2.merge([plane] * image.shape[2])  # NumPy broadcasts slowly over a short axis

    rest = 1 - alpha
    norm = alpha * alpha + rest * rest + 0.02
    cover, front_share, back_share = map(each_channel, (alpha, alpha / norm, rest / norm))
    front_weight, back_weight = (
        list(map(each_channel, _weights(share))) for share in (alpha, rest)
    )
    for _ in range(2 if alpha.size > 10_000 else 4):
        front = _blur(front * front_weight[0]) * front_weight[1]
        back = _blur(back * back_weight[0]) * back_weight[1]
        unexplained = image - back - cover * (front - back)
        front += front_share * unexplained
        back += back_share * unexplained
    return front, back


def _blur(values: np.ndarray) -> np.ndarray:
    return cv2.blur(values, (3, 3))


def _weights(share: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    weight = share * share + 1e-3
    return weight, 1 / _blur(weight)


def decontaminate(
    colours: np.ndarray, alpha: np.ndarray, linear: bool, progress: Progress = silent
) -> np.ndarray:
    """The image with its foreground's own colours wherever alpha is between 0 and 1.

    `colours` is H x W x C with C of 2 or more, of any depth. Set `linear` if it is sRGB-encoded
    but will be blended in linear light. Opaque and clear pixels keep their values exactly.
    """
    size, result = size_of(alpha), colours.copy()
    soft = (alpha > 0) & (alpha < 1)
    boxes = tiles.covering(soft, TILE)
    if not boxes:
        return result

    def light(pixels: np.ndarray) -> np.ndarray:
        return srgb.decode(pixels) if linear else to_float(pixels)

    small = fit_area(fit(size, (max(size) + 1) // 2), COARSE_PIXELS)
    coarse = estimate_layers(light(resized(colours, small)), resized(alpha, small))
    for number, box in enumerate(boxes):
        progress("Cleaning the colours", number / len(boxes))
        outer = grown(box, HALO, size)
        front, back = (enlarged_part(layer, size, outer) for layer in coarse)
        front, _ = estimate_layers(
            light(cropped(colours, outer)), cropped(alpha, outer), (front, back)
        )
        where = cropped(soft, box)
        own = cropped(front, within(box, outer))[where]
        if colours.dtype.kind == "f":  # light beyond 0..1 stays, if the photo has it there
            seen = light(cropped(colours, outer))
            own = own.clip(min(seen.min(), 0), max(seen.max(), 1))
        if own.size:
            cropped(result, box)[where] = to_dtype(
                srgb.encode(own) if linear else own, colours.dtype
            )
    return result
