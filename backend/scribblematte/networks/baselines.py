"""The Tri-SSL paper's two baselines, MatteFormer and ELGT. They differ only in their blocks."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from scribblematte.networks.base import (
    MattingNetwork,
    Merge,
    Prediction,
    Residual,
    conv3,
    inset,
    keep_known,
    one_hot,
    resize_like,
    stack_channels,
    standardise,
    tightened,
)
from scribblematte.networks.swin import HEAD_WIDTH, WIDTHS, Block, Swin

DECODER_WIDTHS = (32, 32, 64, 128, 256, 512)  # at strides 1 to 32


class PriorBlock(Block):
    """MatteFormer (Park et al., 2022): windows also attend to the mean of each trimap region.

    These prior tokens accumulate from block to block within a stage.
    """

    def __init__(self, width: int, number: int) -> None:
        super().__init__(width, number, extras=3 * (number + 1))

    def summarise(self, x: Tensor, regions: Tensor) -> Tensor:
        weights = regions.flatten(2)
        return weights / weights.sum(2, keepdim=True).clamp(min=1e-6) @ self.norm1(x).flatten(1, 2)

    def extras(self, windows: Tensor, memory: Tensor) -> Tensor:
        return memory[:, None].expand(len(windows), -1, -1, -1)


class GlobalLocalBlock(Block):
    """ELGT (Hu et al., 2023), as we read its abstract.

    The windows' means attend to each other, and each result joins the attention in its window.
    """

    def __init__(self, width: int, number: int) -> None:
        super().__init__(width, number, extras=1)
        self.extra_attention = nn.MultiheadAttention(width, width // HEAD_WIDTH, batch_first=True)

    def extras(self, windows: Tensor, memory: Tensor) -> Tensor:
        means = windows.mean(2)
        return (means + self.extra_attention(means, means, means, need_weights=False)[0])[
            :, :, None
        ]


class SwinMatting(MattingNetwork):
    """A residual decoder with additive skips, and heads at strides 8, 4 and 1."""

    BACKBONE = "timm/swin_tiny_patch4_window7_224.ms_in1k"

    def __init__(self, block: Callable[[int, int], Block]) -> None:
        super().__init__()
        self.encoder = Swin(block)
        self.skips = nn.ModuleList(map(conv3, (6, 6, *WIDTHS), DECODER_WIDTHS))
        self.merges = nn.ModuleList(map(Merge, DECODER_WIDTHS[1:], DECODER_WIDTHS))
        self.blocks = nn.ModuleList(map(Residual, DECODER_WIDTHS[:-1]))
        self.heads = nn.ModuleList(conv3(DECODER_WIDTHS[level], 1) for level in (0, 2, 3))

    def forward(self, image: Tensor, trimap: Tensor, margin: int = 0) -> Prediction:
        prediction = self._predict(image, trimap, None)[0]
        return prediction._replace(alpha=inset(prediction.alpha, margin))

    def whole(
        self, image: Tensor, trimap: Tensor, prior: Tensor | None
    ) -> tuple[Tensor, list[Tensor]]:
        prediction, summaries = self._predict(image, trimap, None)
        return prediction.alpha, summaries

    def tile(
        self, image: Tensor, trimap: Tensor, guide: Tensor, context: list[Tensor], zoom: float
    ) -> Tensor:
        """Tiles share the whole picture's priors, and take as known what it was sure of."""
        return self._predict(image, tightened(trimap, guide), context)[0].alpha

    def load_backbone(self, state: dict[str, Tensor]) -> None:
        self.encoder.load_pretrained(state)

    def _predict(
        self, image: Tensor, trimap: Tensor, context: list[Tensor] | None
    ) -> tuple[Prediction, list[Tensor]]:
        inputs = stack_channels(standardise(image), one_hot(trimap))
        features, summaries = self.encoder(inputs, context)
        sources = [inputs, F.avg_pool2d(inputs, 2), *features]
        levels = [skip(source).relu_() for skip, source in zip(self.skips, sources, strict=True)]
        for level in reversed(range(len(self.merges))):
            levels[level] = self.blocks[level](self.merges[level](levels[level + 1], levels[level]))
        fine, side4, side8 = (
            head(levels[level]).float().sigmoid()
            for head, level in zip(self.heads, (0, 2, 3), strict=True)
        )
        alpha = _refined(_refined(side8, side4, reach=4), fine, reach=7)
        return Prediction(keep_known(alpha, trimap), side4, side8), summaries


def _refined(coarse: Tensor, fine: Tensor, reach: int) -> Tensor:
    """The finer head replaces the coarser one only near its soft pixels."""
    coarse = resize_like(coarse, fine)
    soft = ((coarse > 1 / 255) & (coarse < 254 / 255)).float()
    return torch.where(F.max_pool2d(soft, 2 * reach + 1, 1, reach) > 0, fine, coarse)


class MatteFormer(SwinMatting):
    def __init__(self) -> None:
        super().__init__(PriorBlock)


class Elgt(SwinMatting):
    def __init__(self) -> None:
        super().__init__(GlobalLocalBlock)
