"""Tri-SSL's two branches, which share one network in each step."""

from collections.abc import Iterable
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from scribblematte.devices import mixed_precision
from scribblematte.finishing.colours import estimate_layers
from scribblematte.networks.base import MattingNetwork
from trissl import evaluation
from trissl.data.crops import Batch, Crops
from trissl.losses import SUPERVISED_WEIGHTS, branch_loss, full_size
from trissl.task import Task


class TriSSL(Task):
    @property
    def margin(self) -> int:
        """With `data.focus`, only the middle of a crop gets the costly full-size output."""
        data = self.config.data
        return max(0, data.crop - data.focus) // 2 if data.focus else 0

    def batches(self, rank: int) -> Crops:
        return Crops(self.config, self.catalogue, rank)

    def validate(self, network: nn.Module) -> Iterable[evaluation.Result]:
        return evaluation.results(cast(MattingNetwork, network), self.catalogue.validation)

    def forward(self, batches: dict[str, Batch]) -> dict[str, Tensor]:
        """Eq. 8. The weak branch goes first, so that its teacher is as the last step left it."""
        losses = {"weak": self.weak(batches["unlabelled"])} if "unlabelled" in batches else {}
        return losses | {"supervised": self.supervised(batches["labelled"])}

    def supervised(self, batch: Batch) -> Tensor:
        outputs = self._outputs(batch["image"], batch["trimap"], self.margin)
        return branch_loss(
            outputs,
            [batch["alpha"]] * 3,
            SUPERVISED_WEIGHTS,
            *(batch[name] for name in ("trimap", "front", "back")),
        )

    def weak(self, batch: Batch) -> Tensor:
        """The pass with the fine trimap teaches the pass with the coarse one (section 3.2)."""
        self.network.eval()
        with torch.no_grad():
            targets = self._outputs(batch["image"], batch["fine"])
        self.train()
        outputs = self._outputs(batch["image"], batch["coarse"], self.margin)
        layers = _estimated_layers(batch["image"], targets[0])
        return branch_loss(outputs, targets, self.config.weak.weights, batch["coarse"], *layers)

    def _outputs(self, image: Tensor, trimap: Tensor, margin: int = 0) -> list[Tensor]:
        with mixed_precision(image.device, self.config.mixed_precision):
            prediction = self.network(image, trimap, margin)
        return full_size(prediction, trimap)


def _estimated_layers(images: Tensor, alphas: Tensor) -> tuple[Tensor, ...]:
    """Unlabelled photos have no true F and B, so Eq. 3 uses those that the target implies."""
    pairs = zip(images.permute(0, 2, 3, 1).cpu().numpy(), alphas[:, 0].cpu().numpy(), strict=True)
    layers = np.array([estimate_layers(image, alpha) for image, alpha in pairs])
    return torch.from_numpy(layers).to(images.device).permute(1, 0, 4, 2, 3).clamp(0, 1).unbind()
