"""Model-labelled whole objects in unlabelled photos: DETR's boxes, cut out by SAM."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import torch
from huggingface_hub import hf_hub_download

from scribblematte import pretrained
from scribblematte.pixels import resized, size_of
from scribblematte.propagation.detector import Detection, area
from scribblematte.propagation.sam import GRID, Encoding, Sam

SURE = 0.8
SMALLEST, LARGEST = 0.008, 0.75  # shares of the picture
FIT = 0.7  # the least IoU of a mask's own box with the detector's
SURFACES = {"dining table"}  # their boxes take in all that stands on them
WORN = {"tie", "backpack", "handbag", "baseball glove"}  # these belong to their wearer


@cache
def labeller(repository: str, device: torch.device) -> Sam:
    """A larger SAM leaves fewer parts out, and is needed only once for each photo."""
    files = [hf_hub_download(repository, name) for name in pretrained.FILES]
    return Sam(Path(files[0]).parent, device)


def cut_out(
    image: np.ndarray, detections: list[Detection], sam: Sam, encoding: Callable[[], Encoding]
) -> np.ndarray:
    """N x H x W bytes, which do not overlap: the smaller of two things is taken to be in front."""
    taken = np.zeros(image.shape[:2], np.float32)
    parts = []
    for name, chance, corners in sorted(detections, key=lambda found: found.area):
        if chance < SURE or name in SURFACES | WORN or area(corners) < SMALLEST:
            continue
        logits = sam.in_box(encoding(), corners * GRID)
        x, y, width, height = cv2.boundingRect(cv2.medianBlur((logits > 0).view(np.uint8), 3))
        own = np.array([x, y, x + width, y + height]) / GRID
        shared = area(np.r_[np.maximum(own, corners)[:2], np.minimum(own, corners)[2:]])
        alpha = (resized(logits, size_of(image)) / 2 + 0.5).clip(0, 1)
        visible = alpha * (1 - taken)
        fits = shared > FIT * (area(own) + area(corners) - shared)
        if fits and max(SMALLEST, 0.6 * alpha.mean()) < visible.mean() < LARGEST:
            taken += visible
            parts.append(cv2.convertScaleAbs(visible, alpha=255))
    return np.array(parts, np.uint8).reshape(-1, *taken.shape)
