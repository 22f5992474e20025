"""Predicts the trimap, a coarse alpha and its own error, from SAM's features and the strokes."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from scribblematte.networks.base import Merge, Residual, conv3, stack_channels

EVIDENCE = 24  # channels: see `propagation.evidence`
STROKES = slice(4, 7)
SAMPLES = 96  # cells of each stroke colour that every other cell is compared with


class Logits(NamedTuple):
    classes: Tensor  # B x 3 x 256 x 256: foreground, background, unknown
    alpha: Tensor
    doubt: Tensor  # the expected squared error of that alpha, where a stroke could mend it


def directions(deep: Tensor) -> Tensor:
    """B x N x 256: how each cell's deep features differ from the picture's mean, at unit length."""
    cells = deep.flatten(2).transpose(1, 2).float()
    return F.normalize(cells - cells.mean(1, keepdim=True), dim=2)


def likeness(cells: Tensor, evidence: Tensor) -> Tensor:
    """B x 3 x 64 x 64: each cell's best cosine with a cell under each colour of stroke."""
    strokes = F.avg_pool2d(evidence[:, STROKES].contiguous(), 4)
    marked = strokes.flatten(2) > 0
    result = cells.new_zeros(marked.shape)
    for image, colour in marked.any(2).nonzero().tolist():
        under = cells[image, marked[image, colour]]
        result[image, colour] = (cells[image] @ under[:: -(-len(under) // SAMPLES)].T).amax(1)
    return result.unflatten(2, strokes.shape[-2:])


class Attention(nn.Module):
    """Lets every place read every other, so that one stroke can speak for a distant part."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(1, width)
        self.project, self.out = nn.Conv2d(width, 3 * width, 1), nn.Conv2d(width, width, 1)
        nn.init.zeros_(self.out.weight)

    def forward(self, x: Tensor) -> Tensor:
        heads = self.project(self.norm(x)).flatten(2).unflatten(1, (3, 4, -1)).transpose(3, 4)
        query, key, value = heads.unbind(1)
        mixed = (query @ key.transpose(2, 3) / query.shape[3] ** 0.5).softmax(3) @ value
        return x + self.out(mixed.transpose(2, 3).reshape(x.shape))


class TrimapHead(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.read256 = nn.Conv2d(EVIDENCE + 32, 16, 1)
        self.read128, self.read64 = nn.Conv2d(64, 32, 1), nn.Conv2d(256, 48, 1)
        self.read_pooled = nn.Conv2d(EVIDENCE + 3, 48, 1)
        self.down128, self.down64 = conv3(16, 32, 2), conv3(32, 48, 2)
        self.block64 = Residual(48)
        self.down32 = nn.Sequential(conv3(48, 64, 2), nn.ReLU(True), Residual(64))
        self.down16 = nn.Sequential(conv3(64, 64, 2), nn.ReLU(True), Attention(64), Residual(64))
        self.up32, self.up64 = Merge(64, 64), Merge(64, 48)
        self.up128, self.up256 = Merge(48, 32), Merge(32, 16)
        self.head = nn.Conv2d(16, 5, 1)

    def forward(
        self, evidence: Tensor, alike: Tensor, fine: Tensor, middle: Tensor, deep: Tensor
    ) -> Logits:
        x256 = self.read256(stack_channels(evidence.to(fine.dtype), 10 * fine)).relu_()
        x128 = (self.down128(x256) + self.read128(6 * middle)).relu_()
        pooled = stack_channels(F.avg_pool2d(evidence, 4), 3 * alike)
        x64 = self.block64(
            (self.down64(x128) + self.read64(3 * deep) + self.read_pooled(pooled)).relu_()
        )
        x32 = self.down32(x64)
        x = self.up256(self.up128(self.up64(self.up32(self.down16(x32), x32), x64), x128), x256)
        front, back, unknown, alpha, doubt = (2 * self.head(x).float()).split(1, 1)
        prior = 3 * evidence[:, 1:2]
        return Logits(
            torch.cat([front + prior, back - prior, unknown], 1), alpha + prior, doubt - 4
        )
