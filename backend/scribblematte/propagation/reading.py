"""All the strokes at once, to the chance that each cell belongs to the subject that they mean."""

import copy

import cv2
import numpy as np
import torch
from torch import Tensor

from scribblematte.devices import mixed_precision
from scribblematte.labels import BACKGROUND, MARKS
from scribblematte.networks.stroke_reader import POINTS, SPARE_TOKENS, StrokeReader
from scribblematte.pixels import resized
from scribblematte.propagation.sam import GRID, Encoding, Sam

NO_POINT = (0, 0, -1)


def stroke_maps(labels: np.ndarray) -> list[np.ndarray]:
    """Where each colour of stroke lies, and then how near each is, at two reaches."""
    strokes = [(labels == mark).view(np.uint8) for mark in MARKS]
    distances = [cv2.distanceTransform(1 - s, cv2.DIST_L2, 3).clip(0, 999) for s in strokes]
    return [
        *(np.float32(2) * stroke for stroke in strokes),
        *(np.exp(-distance / reach) for distance in distances for reach in (8, 48)),
    ]


def spread_points(labels: np.ndarray) -> list[tuple[int, int, int]]:
    """Cells of each colour, each as far as can be from those before it. SAM's padding fills up."""
    points = []
    for mark, count in zip(MARKS, POINTS, strict=True):
        y, x = (labels == mark).nonzero()
        if not len(x):
            points += [NO_POINT] * count
            continue
        cells, gaps = x + 1j * y, np.full(len(x), np.inf)
        chosen = np.abs(cells - cells.mean()).argmin()
        for _ in range(count):
            points.append((int(x[chosen]), int(y[chosen]), int(mark != BACKGROUND)))
            gaps = np.minimum(gaps, np.abs(cells - cells[chosen]))
            chosen = gaps.argmax()
    return points + [NO_POINT] * SPARE_TOKENS


def prompts(labels: np.ndarray) -> tuple[Tensor, Tensor]:
    """1 x N x 3 points, and 1 x MAPS x 64 x 64 maps."""
    maps = np.stack([resized(plane, (GRID // 4,) * 2) for plane in stroke_maps(labels)])
    return torch.tensor(spread_points(labels))[None], torch.from_numpy(maps)[None]


def embedded(sam: Sam, reader: StrokeReader, points: Tensor, maps: Tensor) -> tuple[Tensor, Tensor]:
    sparse, dense = sam.embed(points)
    maps = maps.to(sam.device, memory_format=torch.channels_last)
    with mixed_precision(sam.device):
        return reader(sparse, dense.to(sam.dtype), maps)


class Reading:
    """A copy of SAM's decoder, with the reader's changes folded in."""

    @torch.no_grad()
    def __init__(self, sam: Sam, reader: StrokeReader) -> None:
        self.sam, self.reader, self.decoder = sam, reader, copy.deepcopy(sam.decoder)
        self.decoder.load_state_dict(reader.changed(self.decoder), strict=False)

    @torch.no_grad()
    def __call__(self, encoding: Encoding, labels: np.ndarray) -> np.ndarray:
        """GRID x GRID logits, for a label map of that size."""
        prompt = embedded(self.sam, self.reader, *prompts(labels))
        return self.decoder(encoding, *prompt, 1)[0][0, 0].cpu().numpy()
