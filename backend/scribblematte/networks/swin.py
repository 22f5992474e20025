"""Swin-T (Liu et al., 2021), under timm's tensor names, with room for extra keys in each window.

Feature maps here are B x H x W x C.
"""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

WINDOW = 7
DEPTHS, WIDTHS = (2, 2, 6, 2), (96, 192, 384, 768)
HEAD_WIDTH = 32
APART = -100.0  # the attention bias between tokens that must not see each other


def windows_of(x: Tensor) -> Tensor:
    """B x windows x 49 x C, from a map whose sides are multiples of the window."""
    split = x.unflatten(2, (-1, WINDOW)).unflatten(1, (-1, WINDOW))
    return split.transpose(2, 3).flatten(1, 2).flatten(2, 3)


class WindowAttention(nn.Module):
    offsets: Tensor

    def __init__(self, width: int, extras: int) -> None:
        super().__init__()
        self.heads = width // HEAD_WIDTH
        self.qkv, self.proj = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.relative_position_bias_table = nn.Parameter(
            torch.zeros((2 * WINDOW - 1) ** 2, self.heads)
        )
        self.extra_bias = nn.Parameter(torch.zeros(self.heads, 1, extras))
        places = torch.cartesian_prod(torch.arange(WINDOW), torch.arange(WINDOW))
        down, across = (places[:, None] - places + WINDOW - 1).unbind(2)
        self.register_buffer("offsets", down * (2 * WINDOW - 1) + across, persistent=False)

    def forward(self, windows: Tensor, extras: Tensor, mask: Tensor) -> Tensor:
        """`extras` (B x 1 or windows x E x C) join each window as keys and values, unmasked."""
        own, added = self.qkv(windows), self.qkv(extras).expand(-1, windows.shape[1], -1, -1)
        projected = torch.cat([own, added], 2).unflatten(3, (3, self.heads, HEAD_WIDTH))
        query, key, value = projected.permute(3, 0, 1, 4, 2, 5)  # B x windows x heads x tokens x 32
        bias = self.relative_position_bias_table[self.offsets].permute(2, 0, 1) + mask[:, None]
        bias = torch.cat([bias, self.extra_bias.expand(*bias.shape[:3], -1)], 3)
        scores = query[..., : WINDOW**2, :] @ key.transpose(3, 4) * HEAD_WIDTH**-0.5 + bias
        return self.proj((scores.softmax(4) @ value).transpose(2, 3).flatten(3))


class Block(nn.Module):
    """A subclass says what the extra keys are. `number` is the block's place in its stage."""

    def __init__(self, width: int, number: int, extras: int) -> None:
        super().__init__()
        self.shift = WINDOW // 2 * (number % 2)
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attn = WindowAttention(width, extras)
        layers = OrderedDict(
            fc1=nn.Linear(width, 4 * width), act=nn.GELU(), fc2=nn.Linear(4 * width, width)
        )
        self.mlp = nn.Sequential(layers)

    def summarise(self, x: Tensor, regions: Tensor) -> Tensor:
        """B x T x C tokens that describe the whole input. Tiles can be given another's."""
        return x.new_zeros(len(x), 0, x.shape[3])

    def extras(self, windows: Tensor, memory: Tensor) -> Tensor:
        """`memory` is the summaries of this stage so far."""
        raise NotImplementedError

    def forward(self, x: Tensor, memory: Tensor) -> Tensor:
        height, width = x.shape[1:3]
        # Padding before the map shifts the windows, and does without the usual roll.
        padding = (
            0,
            0,
            self.shift,
            -(width + self.shift) % WINDOW,
            self.shift,
            -(height + self.shift) % WINDOW,
        )
        padded = F.pad(self.norm1(x), padding)
        mask = windows_of(F.pad(x.new_zeros(1, height, width, 1), padding, value=APART))[0]
        windows = windows_of(padded)
        mixed = self.attn(windows, self.extras(windows, memory), mask.transpose(1, 2))
        grid = mixed.unflatten(2, (WINDOW, WINDOW)).unflatten(1, (padded.shape[1] // WINDOW, -1))
        restored = grid.transpose(2, 3).reshape(padded.shape)
        x = x + restored[:, self.shift : self.shift + height, self.shift : self.shift + width]
        return x + self.mlp(self.norm2(x))


class PatchMerging(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.reduction = nn.LayerNorm(2 * width), nn.Linear(2 * width, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        corners = [x[:, down::2, across::2] for across in (0, 1) for down in (0, 1)]
        return self.reduction(self.norm(torch.cat(corners, 3)))


class Stage(nn.Module):
    def __init__(self, blocks: list[Block], width: int) -> None:
        super().__init__()
        self.downsample = PatchMerging(width) if width > WIDTHS[0] else nn.Identity()
        self.blocks = nn.ModuleList(blocks)


class Swin(nn.Module):
    """Reads RGB and a one-hot trimap."""

    def __init__(self, block: Callable[[int, int], Block]) -> None:
        super().__init__()
        self.patch_embed = nn.ModuleDict(
            {"proj": nn.Conv2d(6, WIDTHS[0], 4, 4), "norm": nn.LayerNorm(WIDTHS[0])}
        )
        self.layers = nn.ModuleList(
            Stage([block(width, number) for number in range(depth)], width)
            for depth, width in zip(DEPTHS, WIDTHS, strict=True)
        )

    def forward(
        self, inputs: Tensor, given: list[Tensor] | None
    ) -> tuple[list[Tensor], list[Tensor]]:
        """B x C x h x w features at strides 4 to 32, and each block's summary (or the `given`)."""
        x = self.patch_embed["norm"](self.patch_embed["proj"](inputs).permute(0, 2, 3, 1))
        features: list[Tensor] = []
        summaries: list[Tensor] = []
        stage: Any
        for stage in self.layers:
            x, first = stage.downsample(x), len(summaries)
            regions = F.avg_pool2d(inputs[:, 3:], inputs.shape[2] // x.shape[1])
            for block in stage.blocks:
                summaries.append(given[len(summaries)] if given else block.summarise(x, regions))
                x = block(x, torch.cat(summaries[first:], 1))
            features.append(F.layer_norm(x, x.shape[3:]).permute(0, 3, 1, 2))
        return features, summaries

    def load_pretrained(self, state: dict[str, Tensor]) -> None:
        """The trimap's three channels start at zero, and the layers that we add as they are."""
        stem = "patch_embed.proj.weight"
        state = state | {stem: F.pad(state[stem], (0, 0, 0, 0, 0, 3))}
        own = self.state_dict()
        self.load_state_dict({name: own[name] if "extra_" in name else state[name] for name in own})
