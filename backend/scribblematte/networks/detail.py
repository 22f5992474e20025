"""Detail stages: shallow U-Nets that correct a blurred alpha from the full-size colours around it.

Each maps an image, a trimap and a guide (alpha at stride 4) to alpha. Sides are multiples of 8.
Alpha is locally linear in colour (Levin et al., 2008), so they predict that line's terms.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from scribblematte.networks.base import (
    Conv,
    Merge,
    Residual,
    conv3,
    halved,
    keep_known,
    resize_like,
)
from scribblematte.networks.hints import (
    colour_line,
    light_bend,
    project,
    spread_colours,
    sure_shares,
)


class Detail(nn.Module):
    """The layers at half size and under, and the steps before and after them."""

    def __init__(self) -> None:
        super().__init__()
        self.down4 = nn.Sequential(conv3(32, 48, 2), nn.ReLU(True), Residual(48))
        self.down8 = nn.Sequential(conv3(48, 64, 2), nn.ReLU(True), Residual(64))
        self.up4, self.up2 = Merge(64, 48), Merge(48, 32)

    def _in_context(self, x2: Tensor) -> Tensor:
        x4 = self.down4(x2)
        return self.up2(self.up4(self.down8(x4), x4), x2)

    @staticmethod
    def _layers(small: Tensor, trimap: Tensor, guide: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """At stride 4: the guide held to the trimap, and the colours in front and behind."""
        sure_front, sure_back = sure_shares(trimap)
        guide = guide.clamp(sure_front, 1 - sure_back)
        return guide, *spread_colours(small, guide**6, (1 - guide) ** 6)

    def _finished(self, alpha: Tensor, trimap: Tensor) -> Tensor:
        clipped = alpha.clamp(0, 1)
        if self.training:  # a clipped pixel that is wrong must still learn
            clipped = clipped + 0.1 * ((alpha - clipped) - (alpha - clipped).detach())
        return keep_known(clipped, trimap)


class FullDetail(Detail):
    """Its first and last layers work at full size."""

    def __init__(self) -> None:
        super().__init__()
        self.enter = conv3(16, 16)
        self.down2 = nn.Sequential(conv3(16, 32, 2), nn.ReLU(True), conv3(32, 32), nn.ReLU(True))
        self.up1 = Merge(32, 16)
        self.head = Conv(16, 5, 1, last=True)
        nn.init.zeros_(self.head.weight)

    def forward(self, image: Tensor, trimap: Tensor, guide: Tensor) -> Tensor:
        small = halved(halved(image))
        guide, front, back = self._layers(small, trimap, guide)
        image = image.contiguous()  # arithmetic on so few channels is far faster plane by plane
        smooth = torch.cat([guide, small, back, *colour_line(front, back)], 1).contiguous()
        guide, mean, back, direction, gain = resize_like(smooth, image).split([1, 3, 3, 3, 1], 1)
        offset = (image - back) * gain
        contrast = ((image - mean) * gain).clamp(-2, 2)
        suggested = project(offset, direction) - guide
        x1 = self.enter(
            [
                2 * trimap - 1,
                2 * guide - 1,
                2 * suggested,
                2 / gain,
                offset.clamp(-2, 2),
                3 * contrast,
                direction,
                3 * (image - 0.5),
            ]
        ).relu_()
        x = self.up1(self._in_context(self.down2(x1)), x1)
        shift, trust, slope = self.head(x).contiguous().float().split([1, 1, 3], 1)
        alpha = guide + 0.5 * shift + trust * suggested + (slope * contrast).sum(1, keepdim=True)
        return self._finished(alpha, trimap)


class FoldedDetail(Detail):
    """Folds each 2 x 2 block into channels. On a CPU, thin full-size layers wait on memory."""

    def __init__(self) -> None:
        super().__init__()
        self.enter = conv3(32, 32)
        self.weigh, self.head = Conv(32, 32, 1), Conv(32, 11, 1, last=True)
        nn.init.zeros_(self.head.weight)

    def forward(self, image: Tensor, trimap: Tensor, guide: Tensor) -> Tensor:
        if self.training:  # the guide of a large photo's tile is drawn at a smaller size
            few = len(guide) // 4
            guide = torch.cat([resize_like(halved(guide), guide)[:few], guide[few:]])
        blocks = image.unfold(2, 2, 2).unfold(3, 2, 2).permute(0, 1, 4, 5, 2, 3).flatten(2, 3)
        half = blocks.mean(2)
        small = halved(half)
        guide, front, back = self._layers(small, trimap, guide)
        direction, gain = colour_line(front, back)
        along, aside = light_bend(front, back, direction)
        smooth = torch.cat([guide, small, back, direction, gain, along * gain, aside * gain], 1)
        guide, mean, back, direction, gain, along, aside = resize_like(
            smooth.contiguous(), half
        ).split([1, 3, 3, 3, 1, 1, 3], 1)
        contrast = (blocks - mean[:, :, None]).mul_(gain[:, :, None])
        suggested = _dot(direction, contrast).add_(_dot(direction, (mean - back) * gain))
        suggested = suggested.clamp_(-0.25, 1.25).sub_(guide)
        contrast.clamp_(-2, 2)
        offset, known = (half - back).mul_(gain).clamp_(-2, 2), halved(2 * trimap - 1)
        x = self.enter(
            [
                2 * suggested,
                3 * contrast.flatten(1, 2),
                known,
                known.abs(),
                2 * guide - 1,
                2 / gain,
                offset,
                direction,
                3 * (half - 0.5),
                8 * along,
                (150 * _dot(aside, aside)).clamp_(max=3),
                (150 * _dot(aside, offset)).clamp_(-3, 3),
            ]
        ).relu_()
        x = self.weigh(self._in_context(x)).relu_()
        shift, trust, slope = self.head(x).contiguous().float().split([4, 4, 3], 1)
        alpha = (_dot(slope, contrast) + guide).add_(shift, alpha=0.5).addcmul_(trust, suggested)
        return self._finished(F.pixel_shuffle(alpha, 2), trimap)


def _dot(colour: Tensor, other: Tensor) -> Tensor:
    """Sums over colour. `other` is B x 3 x H x W, or B x 3 x N x H x W for N products at once."""
    reds, greens, blues = (other if other.ndim == 5 else other[:, :, None]).unbind(1)
    red, green, blue = colour.split(1, 1)
    return (red * reds).addcmul_(green, greens).addcmul_(blue, blues)
