"""DETR (Carion et al., 2020): boxes around the things that people have names for."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from scribblematte.devices import mixed_precision
from scribblematte.networks.base import standardise
from scribblematte.pixels import resized

SIDE = 704
LEAST_CHANCE = 0.5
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
    chance: float
    corners: np.ndarray  # left, top, right and bottom, as shares of the picture's sides

    @property
    def area(self) -> float:
        return area(self.corners)


def area(corners: np.ndarray) -> float:
    return float(np.prod((corners[2:] - corners[:2]).clip(0)))


class Detector:
    def __init__(self, folder: Path, device: torch.device) -> None:
        from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

        config = DetrConfig(
            backbone_config=ResNetConfig(out_features=["stage4"]),
            id2label=DetrConfig.get_config_dict(folder, local_files_only=True)[0]["id2label"],
        )
        model, report = DetrForObjectDetection.from_pretrained(
            folder,
            config=config,
            key_mapping=RENAMED,
            local_files_only=True,
            output_loading_info=True,
        )
        if report["missing_keys"]:
            raise KeyError(report["missing_keys"])
        self.device, self.names = device, config.id2label
        self.model = model.eval().to(device, memory_format=torch.channels_last)

    @torch.no_grad()
    def __call__(self, image: np.ndarray) -> list[Detection]:
        """`image` is RGB bytes."""
        height, width = (max(1, SIDE * side // max(image.shape[:2])) for side in image.shape[:2])
        pixels = torch.tensor(resized(image, (width, height)), device=self.device)
        with mixed_precision(self.device):
            found = self.model(pixel_values=standardise(pixels[None].permute(0, 3, 1, 2) / 255))
        chances, classes = found.logits[0].float().cpu().softmax(1)[:, :-1].max(1)
        centres, sizes = found.pred_boxes[0].float().cpu().split(2, 1)
        corners = torch.cat([centres - sizes / 2, centres + sizes / 2], 1).clamp(0, 1).numpy()
        return [
            Detection(self.names[int(classes[n])], float(chances[n]), corners[n])
            for n in np.flatnonzero(chances > LEAST_CHANCE)
        ]
