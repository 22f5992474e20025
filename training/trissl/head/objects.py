"""Model-labelled whole objects in unlabelled photos: DETR's boxes, cut out by SAM.

SAM alone holds a sleeve to be as good a subject as the person. A detector knows what people name.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch

from scribblematte import devices
from scribblematte.errors import InputError
from scribblematte.networks.base import standardise
from scribblematte.pixels import fitted, resized, size_of
from scribblematte.propagation.sam import GRID, Encoding, Sam

DETECTOR = "facebook/detr-resnet-50"  # Carion et al., 2020
SIDE = 704
SURE = 0.8
SMALLEST, LARGEST = 0.008, 0.75  # shares of the picture
FIT = 0.7  # the least IoU of a mask's own box with the detector's
SURFACES = {"dining table"}  # their boxes take in all that stands on them
WORN = {"tie", "backpack", "handbag", "baseball glove"}  # these belong to their wearer
# The weights name their ResNet as timm does. Using that of transformers spares two dependencies.
RENAMED = {
    r"model\.conv1": "model.embedder.embedder.convolution",
    r"model\.bn1": "model.embedder.embedder.normalization",
    **{rf"layer{n + 1}\.": f"encoder.stages.{n}.layers." for n in range(4)},
    **{rf"\.conv{n + 1}": f".layer.{n}.convolution" for n in range(3)},
    **{rf"\.bn{n + 1}": f".layer.{n}.normalization" for n in range(3)},
    r"downsample\.0": "shortcut.convolution",
    r"downsample\.1": "shortcut.normalization",
}


class Detection(NamedTuple):
    name: str
    corners: np.ndarray  # left, top, right and bottom, as shares of the picture's sides


@cache
def _detector() -> Any:
    from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

    backbone = ResNetConfig(out_features=["stage4"])
    config = DetrConfig(
        backbone_config=backbone, id2label=DetrConfig.get_config_dict(DETECTOR)[0]["id2label"]
    )
    model, report = DetrForObjectDetection.from_pretrained(
        DETECTOR, config=config, key_mapping=RENAMED, output_loading_info=True
    )
    if report["missing_keys"]:
        raise InputError(f"this release of transformers cannot load {DETECTOR}")
    return model.eval()


@torch.no_grad()
def detect(image: np.ndarray) -> list[Detection]:
    pixels = torch.tensor(fitted(image, SIDE)).permute(2, 0, 1)[None] / 255
    with devices.mixed_precision(devices.CPU):
        found = _detector()(pixel_values=standardise(pixels))
    chances, classes = found.logits[0].float().softmax(1)[:, :-1].max(1)
    centres, sizes = found.pred_boxes[0].float().split(2, 1)
    corners = torch.cat([centres - sizes / 2, centres + sizes / 2], 1).clamp(0, 1).numpy()
    names = _detector().config.id2label
    return [Detection(names[int(classes[n])], corners[n]) for n in np.flatnonzero(chances > SURE)]


def cut_out(
    image: np.ndarray, detections: list[Detection], sam: Callable[[], Sam], encoding: Encoding
) -> np.ndarray:
    """N x H x W bytes, which do not overlap: the smaller of two things is taken to be in front."""
    taken = np.zeros(image.shape[:2], np.float32)
    parts = []
    for name, corners in sorted(detections, key=lambda found: _area(found.corners)):
        if name in SURFACES | WORN or _area(corners) < SMALLEST:
            continue
        logits = sam().in_box(encoding, corners * GRID)
        x, y, width, height = cv2.boundingRect(cv2.medianBlur((logits > 0).view(np.uint8), 3))
        own = np.array([x, y, x + width, y + height]) / GRID
        shared = _area(np.r_[np.maximum(own, corners)[:2], np.minimum(own, corners)[2:]])
        alpha = (resized(logits, size_of(image)) / 2 + 0.5).clip(0, 1)
        visible = alpha * (1 - taken)
        fits = shared > FIT * (_area(own) + _area(corners) - shared)
        if fits and max(SMALLEST, 0.6 * alpha.mean()) < visible.mean() < LARGEST:
            taken += visible
            parts.append(cv2.convertScaleAbs(visible, alpha=255))
    return np.array(parts, np.uint8).reshape(-1, *taken.shape)


def _area(corners: np.ndarray) -> float:
    return float(np.prod((corners[2:] - corners[:2]).clip(0)))
