"""Colour evidence that is cheap to compute and slow for a small network to learn."""

import torch
from torch import Tensor
from torch.nn import functional as F

from scribblematte.networks.base import halved, resize_like

LEVELS = 5  # colours spread about 2**LEVELS cells


def sure_shares(trimap: Tensor) -> tuple[Tensor, Tensor]:
    """The share of each 4 x 4 cell that is sure foreground, and sure background."""
    return halved(halved(trimap.floor())), 1 - halved(halved(trimap.ceil()))


def spread_colours(image: Tensor, foreground: Tensor, background: Tensor) -> tuple[Tensor, Tensor]:
    """Fills the image with the colours found under each weight map, by push-pull.

    Where no weighted cell is within reach, both fall back to the local mean colour.
    """
    weights = torch.stack([foreground, background], 1) + 1e-4
    sums = torch.cat([image[:, None] * weights, weights], 2).flatten(1, 2)
    pyramid = [sums.contiguous(memory_format=torch.channels_last)]
    for _ in range(LEVELS):
        pyramid.append(F.avg_pool2d(pyramid[-1], 2, ceil_mode=True))
    total = pyramid.pop()
    for level in reversed(pyramid):
        total = level + 0.15 * resize_like(total, level)
    return total[:, 0:3] / total[:, 3:4], total[:, 4:7] / total[:, 7:8]


def colour_line(foreground: Tensor, background: Tensor) -> tuple[Tensor, Tensor]:
    """The direction from background to foreground colour, and one over their distance."""
    line = foreground - background
    gain = (line.square().sum(1, keepdim=True) + 0.003).rsqrt()
    return line * gain, gain


def project(offset: Tensor, direction: Tensor) -> Tensor:
    """Solves I = aF + (1 - a)B for a, given (I - B) and (F - B), both over |F - B|."""
    return (offset * direction).sum(1, keepdim=True).clamp(-0.25, 1.25)


def light_bend(foreground: Tensor, background: Tensor, direction: Tensor) -> tuple[Tensor, Tensor]:
    """Where a half-and-half mix falls if it is made in linear light: along the line, and off it.

    A lens mixes light, and an editor mixes encoded values. Only the second part can tell which.
    """
    shift = ((foreground.square() + background.square()) / 2).sqrt() - (foreground + background) / 2
    along = (shift * direction).sum(1, keepdim=True)
    return along, shift - along * direction
