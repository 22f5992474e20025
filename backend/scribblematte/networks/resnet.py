"""The first three stages of ResNet-18 (He et al., 2016), under its usual tensor names."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from scribblematte.networks.base import Conv


class BasicBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1 = Conv(inputs, outputs, 3, stride, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = Conv(outputs, outputs, 3, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample: nn.Module = nn.Identity()
        if stride > 1:
            self.downsample = nn.Sequential(
                Conv(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)
            )

    def forward(self, x: Tensor) -> Tensor:
        y = self.conv1(x, norm=self.bn1).relu_()
        return self.conv2(y, self.downsample(x), norm=self.bn2).relu_()


def _pooled(x: Tensor) -> Tensor:
    """The largest of each 3 x 3, at stride 2. On bytes, torch's own fails past 255 pixels."""
    if x.is_floating_point():
        return F.max_pool2d(x, 3, 2, 1)
    for _ in ("rows", "columns"):
        pooled = torch.maximum(x[:, :, ::2], x[:, :, 1::2])
        pooled[:, :, 1:].clamp_(min=x[:, :, 1:-1:2])
        x = pooled.transpose(2, 3)
    return x


class ResNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = Conv(3, 64, 7, 2, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(BasicBlock(64, 64), BasicBlock(64, 64))
        self.layer2 = nn.Sequential(BasicBlock(64, 128), BasicBlock(128, 128))
        self.layer3 = nn.Sequential(BasicBlock(128, 256), BasicBlock(256, 256))

    def forward(self, image: Tensor, extra: Tensor) -> list[Tensor]:
        """Features at strides 2, 4, 8 and 16. `extra` is added to the stem's 64 channels."""
        stem = self.conv1([image], extra, norm=self.bn1).relu_()
        first = self.layer1(_pooled(stem))
        second = self.layer2(first)
        return [stem, first, second, self.layer3(second)]
