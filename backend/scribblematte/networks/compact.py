"""The shipped matting network: an outline stage for context, then a detail stage for strands.

Only a stride-4 alpha passes between the two. So the outline can be drawn once, on a small copy
of a large photo, and the detail stage can then sharpen it tile by tile at any size.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from scribblematte.networks.base import (
    Conv,
    MattingNetwork,
    Merge,
    Prediction,
    Residual,
    by_plane,
    conv3,
    halved,
    inset,
    resize_like,
    standardise,
    tightened,
)
from scribblematte.networks.detail import FoldedDetail, FullDetail
from scribblematte.networks.hints import colour_line, project, spread_colours, sure_shares
from scribblematte.networks.resnet import ResNet

# Deep in a wide unknown region, the outline sees nothing sure. There it is pulled to one drawn
# on a smaller copy.
WIDER_SCALE = 4
WIDER_WINDOW = 13  # in 16-pixel cells: the unknown's density is taken over this
WIDER_DENSITY = 0.7  # at which the pull starts
WIDER_SHARE = 0.7  # at full density
# Past this zoom the first pass has lost strands, so each tile's outline is drawn again. A tile
# sees little context, so this share of the broad differences is left as the first pass had it.
REDRAW_ZOOM, GUIDE_TRUST = 2, 0.8
# The trimap head's alpha knows the subject better than the outline does, and its edge worse.
PRIOR_SHARES = (0.2, 0.36)  # of their difference as it is, and of that difference blurred


def _span(wanted: Tensor, axis: int, halo: int) -> slice:
    """The stretch of an axis that holds the true pixels and a halo, in whole multiples of 8."""
    held = wanted.view(torch.uint8).amax([other for other in range(4) if other != axis]).nonzero()
    first, last = held[[0, -1], 0].tolist() if len(held) else (0, 0)
    return slice(max(0, first - halo) // 8 * 8, (last + halo + 8) // 8 * 8)


class Outline(nn.Module):
    """A U-Net on a pretrained encoder, which reads the image at half size."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = ResNet()
        self.read_hints = nn.Sequential(conv3(16, 32), nn.ReLU(inplace=True), conv3(32, 64))
        self.skips = nn.ModuleList(
            Conv(inputs, outputs, 1) for inputs, outputs in [(128, 48), (64, 64), (128, 128)]
        )
        self.up16, self.up8, self.up4 = Merge(256, 128), Merge(128, 64), Merge(64, 48)
        self.block8, self.block4 = Residual(64), Residual(48)
        self.head8, self.head4 = conv3(64, 1, last=True), conv3(48, 1, last=True)

    def forward(self, image: Tensor, trimap: Tensor) -> tuple[Tensor, Tensor]:
        half = halved(image)
        hints = self.read_hints(self._hints(halved(half), trimap))
        s4, s8, s16, s32 = self.encoder(standardise(half), hints.clone())  # it may write on them
        x16 = self.up16(s32, self.skips[2](s16))
        x8 = self.block8(self.up8(x16, self.skips[1](s8)))
        x4 = self.block4(self.up4(x8, self.skips[0]([s4, hints])))
        return self.head4(x4).float().sigmoid(), self.head8(x8).float().sigmoid()

    @staticmethod
    def _hints(image: Tensor, trimap: Tensor) -> list[Tensor]:
        sure_front, sure_back = sure_shares(trimap)
        front, back = spread_colours(image, sure_front, sure_back)
        image, front, back = (maps.contiguous() for maps in (image, front, back))
        direction, gain = colour_line(front, back)
        offset = (image - back) * gain
        return [
            3 * (sure_front - sure_back),
            3 * (1 - sure_front - sure_back),
            2 * project(offset, direction) - 1,
            2 / gain,
            offset.clamp(-2, 2),
            ((image - front) * gain).clamp(-2, 2),
            direction,
            4 * (image - 0.5),
        ]


class Compact(MattingNetwork):
    BACKBONE = "timm/resnet18.a1_in1k"
    TILE = (128, 16)
    DETAIL: type[nn.Module] = FullDetail

    def __init__(self) -> None:
        super().__init__()
        self.outline = Outline()
        self.detail = self.DETAIL()

    def forward(self, image: Tensor, trimap: Tensor, margin: int = 0) -> Prediction:
        side4, side8 = self.outline(image, trimap)
        guide = inset(side4.detach(), margin // 4)
        alpha = self.detail(inset(image, margin), inset(trimap, margin), guide)
        return Prediction(alpha, side4, side8)

    def whole(
        self, image: Tensor, trimap: Tensor, prior: Tensor | None
    ) -> tuple[Tensor, list[Tensor]]:
        guide = self._widened(image, trimap, self.outline(image, trimap)[0])
        if prior is not None:
            change, (sharp, blunt) = F.avg_pool2d(prior, 4) - guide, PRIOR_SHARES
            guide = (guide + sharp * change + blunt * resize_like(halved(change), guide)).clamp(
                0, 1
            )
        unknown = trimap == 0.5
        rows, columns = (_span(unknown, axis, self.TILE[1]) for axis in (2, 3))
        guide = guide[..., rows.start // 4 : rows.stop // 4, columns.start // 4 : columns.stop // 4]
        alpha, band = trimap.clone(), (..., rows, columns)
        alpha[band] = self.detail(image[band], trimap[band], guide)
        return alpha, []

    def tile(
        self, image: Tensor, trimap: Tensor, guide: Tensor, context: list[Tensor], zoom: float
    ) -> Tensor:
        if zoom > REDRAW_ZOOM:
            tight = tightened(trimap, guide)
            sure_front, sure_back = sure_shares(tight)
            redrawn = self.outline(image, tight)[0]
            change = redrawn.clamp(sure_front, 1 - sure_back) - guide.clamp(
                sure_front, 1 - sure_back
            )
            broad = resize_like(F.avg_pool2d(change, 4), change)
            guide = (guide + change - GUIDE_TRUST * broad).clamp(0, 1)
        return self.detail(image, trimap, guide)

    def _widened(self, image: Tensor, trimap: Tensor, guide: Tensor) -> Tensor:
        unknown = F.avg_pool2d((trimap == 0.5).float(), 16)
        density = F.avg_pool2d(unknown, WIDER_WINDOW, 1, WIDER_WINDOW // 2, count_include_pad=False)
        if density.max() <= WIDER_DENSITY:
            return guide
        weight = WIDER_SHARE * ((density - WIDER_DENSITY) / (1 - WIDER_DENSITY)).clamp(0, 1)
        wider = self._wider_outline(image, trimap)
        blurred = resize_like(F.avg_pool2d(guide, WIDER_SCALE), wider)
        change = resize_like(wider - blurred, guide)  # leaves the finer structure alone
        return (guide + change * resize_like(weight, guide)).clamp(0, 1)

    def _wider_outline(self, image: Tensor, trimap: Tensor) -> Tensor:
        size = [
            max(1, round(side / WIDER_SCALE / self.STRIDE)) * self.STRIDE
            for side in image.shape[2:]
        ]
        image, trimap = (by_plane(F.avg_pool2d(x, WIDER_SCALE), size) for x in (image, trimap))
        sure = (trimap - 0.5).abs() > 0.499
        return self.outline(image, torch.where(sure, trimap.round(), 0.5))[0]

    def load_backbone(self, state: dict[str, Tensor]) -> None:
        encoder = self.outline.encoder
        encoder.load_state_dict({name: state[name] for name in encoder.state_dict()})


class Swift(Compact):
    """The same outline, with a detail stage that is faster."""

    DETAIL = FoldedDetail
