"""Runs a matting network at any image size.

The network sees the whole picture once, at a size that it can take in. A larger image is then
sharpened at full size, but only on the tiles where that first matte is soft.
"""

import cv2
import numpy as np
import torch
from torch import Tensor

from scribblematte import devices, tiles
from scribblematte.labels import SURE_FOREGROUND, UNSURE
from scribblematte.networks.base import MattingNetwork
from scribblematte.pixels import (
    Box,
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
from scribblematte.trimap import keep_known, shrunk

WHOLE_PIXELS = 800_000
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
        alpha = (trimap == SURE_FOREGROUND).astype(np.float32)
        band = cv2.boundingRect((trimap == UNSURE).view(np.uint8))
        if band[2] == 0:
            return alpha
        box = grown(band, round(CONTEXT * max(1, (trimap.size / WHOLE_PIXELS) ** 0.5)), size)
        image, trimap, part = (cropped(pixels, box) for pixels in (image, trimap, alpha))
        small = fit_area(box[2:], WHOLE_PIXELS)
        if prior is not None:
            prior = enlarged_part(prior, size, box, small)
        first, context = self._whole(resized(image, small), shrunk(trimap, small), prior)
        if small == box[2:]:
            part[:] = first
        else:
            self._tiled(image, trimap, first, context, part, progress)
        return alpha

    def _whole(
        self, image: np.ndarray, trimap: np.ndarray, prior: np.ndarray | None
    ) -> tuple[np.ndarray, list[Tensor]]:
        height, width = trimap.shape
        padded = (
            0,
            0,
            *(-(-side // self.network.STRIDE) * self.network.STRIDE for side in (width, height)),
        )
        inputs = self._images([_window(image, padded)]), self._trimaps([_window(trimap, padded)])
        hint = None if prior is None else self._images([_window(prior, padded)])
        with devices.mixed_precision(self.device):
            alpha, context = self.network.whole(*inputs, hint)
        return keep_known(alpha[0, 0, :height, :width].float().cpu().numpy(), trimap), context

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
        solid = (cv2.erode(first, None) > 1 - SOFT).view(np.uint8)
        soft = (cv2.dilate(first, None) > SOFT).view(np.uint8) - solid
        np.copyto(
            alpha, 1, where=unknown & (cv2.resize(solid, size, None, 0, 0, cv2.INTER_NEAREST) > 0)
        )
        boxes = tiles.covering(
            unknown & (cv2.resize(soft, size, None, 0, 0, cv2.INTER_NEAREST) > 0), side
        )
        done, batch = 0, self._batch_pixels() // (side + 2 * halo) ** 2
        while done < len(boxes):
            progress("Matting", (done + 1) / (len(boxes) + 1))
            some = boxes[done : done + max(1, batch)]
            outers = [(x - halo, y - halo, side + 2 * halo, side + 2 * halo) for x, y, _, _ in some]
            try:
                with devices.mixed_precision(self.device):
                    results = self.network.tile(
                        self._images([_window(image, outer) for outer in outers]),
                        self._trimaps([_window(trimap, outer) for outer in outers]),
                        self._images(
                            [
                                enlarged_part(first, size, outer, (outer[2] // 4,) * 2)
                                for outer in outers
                            ]
                        ),
                        context,
                    )
            except torch.OutOfMemoryError:
                if batch <= 1:
                    raise
                batch //= 2
                continue
            for box, outer, result in zip(
                some, outers, results[:, 0].float().cpu().numpy(), strict=True
            ):
                np.copyto(
                    cropped(alpha, box),
                    cropped(result, within(box, outer)),
                    where=cropped(unknown, box),
                )
            done += len(some)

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
