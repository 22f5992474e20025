"""Runs a matting network at any image size.

The network sees the whole picture once, at a size that it can take in. A larger image is then
sharpened at full size, but only on the tiles where that first matte is soft.
"""

from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor

from scribblematte import cores, devices, tiles
from scribblematte.engines.polish import polish
from scribblematte.labels import SURE_FOREGROUND, UNSURE
from scribblematte.networks.base import MattingNetwork
from scribblematte.pixels import (
    Box,
    Size,
    cropped,
    enlarged_part,
    fit_area,
    grown,
    resized,
    size_of,
    to_float,
    within,
)
from scribblematte.progress import Progress, silent
from scribblematte.trimap import shrunk

WHOLE_PIXELS = 800_000  # up to this, one pass is all
FIRST_PIXELS = 500_000  # past it, the size of the first pass
POLISH_HALO = 6
CONTEXT = 48  # pixels of sure trimap that the first pass sees around the band
SOFT = 0.015  # how far from 0 or 1 the first matte must be for its tile to be sharpened
CPU_BATCH_PIXELS = 120_000  # small enough to stay in the cache
GPU_BYTES_PER_PIXEL = 1500


class NetworkEngine:
    def __init__(self, network: MattingNetwork) -> None:
        self.network = network
        self.device = next(network.parameters()).device

    @torch.no_grad()
    def __call__(
        self,
        image: np.ndarray,
        trimap: np.ndarray,
        prior: np.ndarray | None = None,
        progress: Progress = silent,
    ) -> np.ndarray:
        progress("Matting", 0)
        size = size_of(trimap)
        alpha = np.equal(trimap, SURE_FOREGROUND, out=np.empty(trimap.shape, np.float32))
        band = cv2.boundingRect((trimap == UNSURE).view(np.uint8))
        if band[2] == 0:
            return alpha
        box = grown(band, round(CONTEXT * max(1, (trimap.size / WHOLE_PIXELS) ** 0.5)), size)
        image, trimap, part = (cropped(pixels, box) for pixels in (image, trimap, alpha))
        whole = trimap.size <= WHOLE_PIXELS
        small = box[2:] if whole else fit_area(box[2:], FIRST_PIXELS)
        prior = None if prior is None else enlarged_part(prior, size, box, small)
        first, context = self._whole(resized(image, small), shrunk(trimap, small), prior, whole)
        if whole:
            part[:] = first
        else:
            self._tiled(image, trimap, first, context, part, progress)
        return alpha

    def _whole(
        self, image: np.ndarray, trimap: np.ndarray, prior: np.ndarray | None, final: bool
    ) -> tuple[np.ndarray, list[Tensor]]:
        (height, width), stride = trimap.shape, self.network.STRIDE
        padded = 0, 0, width + -width % stride, height + -height % stride
        inputs = self._images([_window(image, padded)]), self._trimaps([_window(trimap, padded)])
        hint = None if prior is None else self._images([_window(prior, padded)])
        with devices.mixed_precision(self.device):
            alpha, context = self.network.whole(*inputs, hint)
        alpha = polish(*inputs, alpha) if final else alpha
        return alpha[0, 0, :height, :width].cpu().numpy(), context

    def _tiled(
        self,
        image: np.ndarray,
        trimap: np.ndarray,
        first: np.ndarray,
        context: list[Tensor],
        alpha: np.ndarray,
        progress: Progress,
    ) -> None:
        """Fills the unknown pixels of `alpha`."""
        size, (side, halo) = size_of(trimap), self.network.TILE
        unknown = trimap == UNSURE
        solid = cv2.erode(first, None) > 1 - SOFT
        soft = (cv2.dilate(first, None) > SOFT) & ~solid
        np.copyto(alpha, 1, where=unknown & _enlarged(solid, size))
        waiting = tiles.covering(unknown & _enlarged(soft, size), side)
        count, batch = len(waiting), max(1, self._batch_pixels() // (side + 2 * halo) ** 2)
        sharpened = partial(self._sharpened, image, trimap, first, context)
        while waiting:
            groups = [waiting[start : start + batch] for start in range(0, len(waiting), batch)]
            try:
                for boxes, results in zip(
                    groups, cores.mapped(self.device, sharpened, groups), strict=True
                ):
                    for box, result in zip(boxes, results, strict=True):
                        new = result[: box[3], : box[2]]
                        np.copyto(cropped(alpha, box), new, where=cropped(unknown, box))
                    waiting = waiting[batch:]
                    progress("Matting", 1 - len(waiting) / count)
            except torch.OutOfMemoryError:
                if batch == 1:
                    raise
                batch //= 2

    @torch.no_grad()
    def _sharpened(
        self,
        image: np.ndarray,
        trimap: np.ndarray,
        first: np.ndarray,
        context: list[Tensor],
        boxes: list[Box],
    ) -> np.ndarray:
        """N square tiles of alpha, each starting at its box's corner."""
        side, halo = self.network.TILE
        span = side + 2 * halo
        outers = [(x - halo, y - halo, span, span) for x, y, _, _ in boxes]
        images = self._images([_window(image, outer) for outer in outers])
        trimaps = self._trimaps([_window(trimap, outer) for outer in outers])
        guides = self._images(
            [enlarged_part(first, size_of(trimap), outer, (span // 4,) * 2) for outer in outers]
        )
        with devices.mixed_precision(self.device):
            alphas = self.network.tile(images, trimaps, guides, context, len(trimap) / len(first))
        core = np.s_[
            ...,
            halo - POLISH_HALO : side + halo + POLISH_HALO,
            halo - POLISH_HALO : side + halo + POLISH_HALO,
        ]
        polished = polish(*(maps[core].contiguous() for maps in (images, trimaps, alphas)))
        return polished[:, 0, POLISH_HALO:, POLISH_HALO:].cpu().numpy()

    def _batch_pixels(self) -> int:
        if self.device.type == "cuda":
            return min(torch.cuda.mem_get_info(self.device)[0] // GPU_BYTES_PER_PIXEL, 4_000_000)
        return CPU_BATCH_PIXELS if self.device.type == "cpu" else 1_000_000

    def _images(self, windows: list[np.ndarray]) -> Tensor:
        stacked = np.stack([np.atleast_3d(window) for window in windows])
        if stacked.dtype == np.uint8:  # a quarter of the bytes to move
            return torch.from_numpy(stacked).to(self.device).permute(0, 3, 1, 2) / 255
        return torch.from_numpy(to_float(stacked)).to(self.device).permute(0, 3, 1, 2).clamp(0, 1)

    def _trimaps(self, windows: list[np.ndarray]) -> Tensor:
        return (2 * self._images(windows)).round() / 2


def _window(pixels: np.ndarray, box: Box) -> np.ndarray:
    """A crop that may pass the image's edge, beyond which it is mirrored."""
    inside = grown(box, 0, size_of(pixels))
    left, top, width, height = within(inside, box)
    margins = top, box[3] - top - height, left, box[2] - left - width
    return cv2.copyMakeBorder(cropped(pixels, inside), *margins, cv2.BORDER_REFLECT)


def _enlarged(mask: np.ndarray, size: Size) -> np.ndarray:
    return cv2.resize(mask.view(np.uint8), size, interpolation=cv2.INTER_NEAREST).view(bool)
