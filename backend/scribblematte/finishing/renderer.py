"""Renders any part of a `Matting` for an editor's dialog, quickly or exactly as Apply gives it."""

import cv2
import numpy as np

from scribblematte import inputs
from scribblematte.errors import InputError
from scribblematte.finishing import views
from scribblematte.finishing.colours import decontaminate
from scribblematte.finishing.edges import Finish
from scribblematte.matting import Matting
from scribblematte.memo import Memo
from scribblematte.pixels import (
    cropped,
    enlarged_part,
    grown,
    picked,
    resized,
    to_dtype,
    to_float,
    workable,
)
from scribblematte_plugin import limits
from scribblematte_plugin.protocol import Render
from scribblematte_plugin.settings import CHOICES

QUICK_SIDE = 1024


class Renderer:
    def __init__(self, matting: Matting) -> None:
        self.matting = matting
        self._memo = Memo()

    def alpha(self, finish: Finish) -> np.ndarray:
        return self._memo.get(
            "alpha", (self.matting.strokes, finish), lambda: self.matting.alpha(finish)
        )

    def render(
        self, request: Render, finish: Finish, backdrop: np.ndarray | None
    ) -> tuple[np.ndarray, bool]:
        """BGRA bytes, and whether they are final. A quick request gets a final one at hand."""
        matting, (width, height) = self.matting, request.size
        fits = grown(request.box, 0, matting.size) == request.box and min(request.box[2:]) > 0
        if not fits or min(width, height) < 1 or max(width, height) > limits.VIEW_SIDE:
            raise InputError("the view lies outside the image, or is too large")
        if request.view not in ("original", *CHOICES["view"]):
            raise InputError("there is no such view")
        photo = self._memo.get(
            "photo", (request.box, request.size), lambda: self._part(matting.image, request)
        )
        if request.view == "original" or not matting.has_subject():
            picture, final = self._flat(request, photo)[0], True
        else:
            final = request.final or self._memo.has("alpha", (matting.strokes, finish))
            picture = self._view(request, finish, final, photo, backdrop)
        return cv2.cvtColor(picture, cv2.COLOR_RGB2BGRA), final

    def _view(
        self,
        request: Render,
        finish: Finish,
        final: bool,
        photo: np.ndarray,
        backdrop: np.ndarray | None,
    ) -> np.ndarray:
        matting, box, size = self.matting, request.box, request.size
        if request.view == "trimap" and final:
            return views.grey(
                picked(
                    cropped(self._memo.get("trimap", matting.strokes, matting.trimap), box), size
                )
            )
        if request.view == "trimap":
            return views.grey(enlarged_part(matting.trimap(QUICK_SIDE), matting.size, box, size))
        if final:
            alpha = resized(cropped(self.alpha(finish), box), size)
        else:
            alpha = enlarged_part(matting.preview(QUICK_SIDE, finish), matting.size, box, size)
        if request.view == "matte":
            return views.grey(alpha)
        if request.view == "overlay":
            flat, veiled = self._flat(request, photo)
            return views.over(flat, alpha, veiled)
        front = inputs.colour(photo)
        if finish.decontaminate and final:
            key = matting.strokes, finish.invert, request.linear
            cleaned = self._memo.get(
                "colours", key, lambda: matting.foreground(finish, request.linear)
            )
            front = inputs.colour(self._part(cleaned, request))
        elif finish.decontaminate:
            front = decontaminate(front, alpha, request.linear)
        if request.view == "layers" and backdrop is not None:
            back = views.flattened(_rgba(enlarged_part(backdrop, matting.size, box, size)))
        elif request.view in ("black", "white"):
            back = np.full_like(front, 255 * (request.view == "white"))
        else:
            back = views.checkerboard(front.shape)
        return views.over(front, alpha * to_float(photo[..., 3]), back, request.linear)

    def _flat(self, request: Render, photo: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The photo as the editor shows it, and the same under the overlay's veil."""

        def make() -> tuple[np.ndarray, np.ndarray]:
            flat = views.flattened(photo)
            return flat, views.veiled(flat)

        return self._memo.get("flat", (request.box, request.size), make)

    @staticmethod
    def _part(pixels: np.ndarray, request: Render) -> np.ndarray:
        return _rgba(resized(workable(cropped(pixels, request.box)), request.size))


def _rgba(pixels: np.ndarray) -> np.ndarray:
    pixels = to_dtype(np.atleast_3d(pixels), np.uint8)
    result = cv2.cvtColor(inputs.colour(pixels), cv2.COLOR_RGB2RGBA)
    if (own := inputs.own_alpha(pixels)) is not None:
        result[..., 3] = own
    return result
