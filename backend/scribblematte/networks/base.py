"""What every matting network offers, and the layers that they share."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Prediction(NamedTuple):
    """Alpha at full size, and the side outputs at strides 4 and 8. Each is B x 1 x h x w."""

    alpha: Tensor
    side4: Tensor
    side8: Tensor


class MattingNetwork(nn.Module):
    """Maps an image (B x 3 x H x W, 0..1) and a trimap (B x 1 x H x W; 0, 0.5, 1) to alpha.

    H and W are multiples of `STRIDE`.
    """

    STRIDE = 32
    TILE = (384, 64)  # the side of a tile of a large image, and the halo around it
    BACKBONE: str | None = None  # the Hugging Face model that `load_backbone` expects

    def forward(self, image: Tensor, trimap: Tensor, margin: int = 0) -> Prediction:
        """The full-size alpha leaves out `margin` pixels on each side, a multiple of 4."""
        raise NotImplementedError

    def whole(
        self, image: Tensor, trimap: Tensor, prior: Tensor | None
    ) -> tuple[Tensor, list[Tensor]]:
        """Alpha for a whole picture, and whatever `tile` should know of that picture.

        `prior` is another's coarse alpha, of the same size.
        """
        raise NotImplementedError

    def tile(
        self, image: Tensor, trimap: Tensor, guide: Tensor, context: list[Tensor], zoom: float
    ) -> Tensor:
        """Alpha for full-size tiles. `guide` is the whole picture's alpha there, at stride 4.

        `zoom` is how many times larger they are than the copy that `whole` saw.
        """
        raise NotImplementedError

    def load_backbone(self, state: dict[str, Tensor]) -> None:
        """Copies the pretrained tensors of `BACKBONE` into the encoder."""
        raise NotImplementedError


def standardise(image: Tensor) -> Tensor:
    """Applies the ImageNet statistics that every pretrained backbone here expects."""
    mean = image.new_tensor([0.485, 0.456, 0.406]).view(1, 3, 1, 1)
    deviation = image.new_tensor([0.229, 0.224, 0.225]).view(1, 3, 1, 1)
    return (image - mean) / deviation


def one_hot(trimap: Tensor) -> Tensor:
    """B x 3 x H x W: background, unknown, foreground."""
    return torch.cat([trimap == 0, trimap == 0.5, trimap == 1], 1).float()


def keep_known(alpha: Tensor, trimap: Tensor) -> Tensor:
    return torch.where(trimap == 0.5, alpha, trimap)


def tightened(trimap: Tensor, guide: Tensor) -> Tensor:
    """Takes as known what a stride-4 alpha is sure of."""
    for value, distance in ((0.0, guide), (1.0, 1 - guide)):
        sure = resize_like(F.max_pool2d(distance, 5, 1, 2), trimap) < 0.015
        trimap = torch.where(sure & (trimap == 0.5), value, trimap)
    return trimap


def inset(x: Tensor, margin: int) -> Tensor:
    return x[..., margin : x.shape[2] - margin, margin : x.shape[3] - margin]


def halved(x: Tensor) -> Tensor:
    """The mean of each 2 x 2 block. On a CPU this is several times faster than `avg_pool2d`."""
    return by_plane(x, scale_factor=0.5)


def by_plane(x: Tensor, size: list[int] | None = None, scale_factor: float | None = None) -> Tensor:
    """A bilinear resize that rounds alike on any number of threads.

    For three channels, torch picks a kernel by that number, and 8-bit layers magnify the gap.
    """
    planes = F.interpolate(x.flatten(0, 1)[:, None], size, scale_factor, "bilinear")
    return planes[:, 0].unflatten(0, x.shape[:2])


def resize_like(x: Tensor, other: Tensor) -> Tensor:
    return F.interpolate(x, other.shape[-2:], mode="bilinear")


def stack_channels(*parts: Tensor) -> Tensor:
    """Concatenates in the precision and the memory layout in which convolutions are fastest."""
    kind = parts[0].device.type
    if torch.is_autocast_enabled(kind):
        parts = tuple(part.to(torch.get_autocast_dtype(kind)) for part in parts)
    return torch.cat(parts, 1).contiguous(memory_format=torch.channels_last)


def doubled(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2.0)


class Conv(nn.Conv2d):
    """A convolution with the sum that follows it, so that `eight_bit` can do both in one step.

    `last` marks one whose output goes to something other than a ReLU and more of these.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        side: int,
        stride: int = 1,
        *,
        bias: bool = True,
        last: bool = False,
    ) -> None:
        super().__init__(inputs, outputs, side, stride, side // 2, bias=bias)
        self.last = last

    def forward(
        self, x: Tensor | list[Tensor], skip: Tensor | None = None, *, norm: nn.Module | None = None
    ) -> Tensor:
        """A list of maps is stacked. An output of half the size of `skip` is doubled."""
        x = super().forward(stack_channels(*x) if isinstance(x, list) else x)
        x = norm(x) if norm else x
        if skip is None:
            return x
        return (doubled(x) if x.shape[2] < skip.shape[2] else x).add_(skip)


def conv3(inputs: int, outputs: int, stride: int = 1, last: bool = False) -> Conv:
    return Conv(inputs, outputs, 3, stride, last=last)


class Residual(nn.Module):
    """Two convolutions around a skip. It starts as the identity, so needs no batch norm."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = conv3(width, width), conv3(width, width)
        nn.init.zeros_(self.second.weight)

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x).relu_(), x).relu_()


class Merge(nn.Module):
    """One decoder step: doubles the deeper map's size and adds it to the skip."""

    def __init__(self, deep: int, width: int) -> None:
        super().__init__()
        self.narrow = Conv(deep, width, 1)
        self.mix = conv3(width, width)

    def forward(self, deep: Tensor, skip: Tensor) -> Tensor:
        return self.mix(self.narrow(deep, skip)).relu_()
