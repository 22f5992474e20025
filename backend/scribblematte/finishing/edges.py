"""The retoucher's adjustments to a matte's edge."""

from dataclasses import dataclass, replace
from numbers import Real

import cv2
import numpy as np

from scribblematte import tiles
from scribblematte.errors import InputError
from scribblematte.pixels import cropped, grown, resized, size_of, within
from scribblematte_plugin.settings import SLIDERS

TILE = 512


@dataclass(frozen=True)
class Finish:
    """Applied in the order of the fields. Lengths are in image pixels."""

    smooth: float = 0  # evens out bumps of about this size, without softening the edge
    shift: float = 0  # moves the edge outwards, or inwards if negative
    feather: float = 0  # the radius of a blur
    contrast: float = 0  # 0..100: pushes soft values towards 0 and 1
    invert: bool = False
    decontaminate: bool = True  # for a cut-out: removes the old background's colour

    def __post_init__(self) -> None:
        for name, (_, low, high) in SLIDERS.items():
            value = getattr(self, name)
            if not isinstance(value, Real) or not low <= float(value) <= high:
                raise InputError(f"{name} must be between {low} and {high}, not {value!r}")

    def scaled(self, scale: float) -> "Finish":
        """The same look on a copy of the image that is `scale` times the size."""
        return replace(
            self, **{name: getattr(self, name) * scale for name in ("smooth", "shift", "feather")}
        )


def apply(alpha: np.ndarray, finish: Finish) -> np.ndarray:
    """A new array. Only the tiles near an edge are worked on."""
    result = alpha.copy()
    reach = int(finish.smooth + abs(finish.shift) + 1.5 * finish.feather) + 3
    if finish.smooth or finish.shift or finish.feather or finish.contrast:
        whole = (0, 0, *size_of(alpha))
        for box in tiles.covering(np.broadcast_to(True, alpha.shape), TILE + 4 * reach):
            outer = grown(box, reach, whole[2:])
            low, high, *_ = cv2.minMaxLoc(cropped(alpha, outer))
            if high > 0 and low < 1:
                cropped(result, box)[:] = cropped(
                    _adjusted(cropped(alpha, outer), finish), within(box, outer)
                )
    return np.subtract(1, result, out=result) if finish.invert else result


def _adjusted(alpha: np.ndarray, finish: Finish) -> np.ndarray:
    if finish.smooth >= 0.5:
        levels = cv2.convertScaleAbs(alpha, alpha=255)
        alpha = cv2.medianBlur(levels, 2 * round(finish.smooth + 0.01) + 1) / np.float32(255)
    if finish.shift:
        alpha = _shifted(alpha, finish.shift)
    if finish.feather:
        alpha = _blurred(alpha, finish.feather / 2)
    if finish.contrast:
        alpha = (alpha - 0.5) / max(1 - finish.contrast / 100, 1e-3) + 0.5
    return alpha.clip(0, 1)


def _shifted(alpha: np.ndarray, distance: float) -> np.ndarray:
    """Crosses and squares in turn make an octagon, which is near a disc and far cheaper."""
    move = cv2.dilate if distance > 0 else cv2.erode
    steps, fraction = int(abs(distance)), abs(distance) % 1
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    squares = round(0.41 * steps)
    alpha = move(move(alpha, None, iterations=squares), cross, iterations=steps - squares)
    return alpha + np.float32(fraction) * (move(alpha, cross) - alpha) if fraction else alpha


def _blurred(alpha: np.ndarray, sigma: float) -> np.ndarray:
    step = max(1, int(sigma / 6))
    width, height = size_of(alpha)
    small = resized(alpha, (-(-width // step), -(-height // step)))
    side = 2 * int(3 * sigma / step + 1) + 1
    blurred = resized(cv2.GaussianBlur(small, (side, side), sigma / step), (width, height))
    return np.where(blurred > 1 - 1e-5, 1, blurred)
