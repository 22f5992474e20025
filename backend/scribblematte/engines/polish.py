"""A few steps of closed-form matting (Levin et al., 2008), from the network's alpha and held to it.

The two err in different places: the network copes with wide bands and holes, and the solver is
exact on fine strands. This minimises a'La + sum w (a - a0)^2 by conjugate gradients, where w is
large wherever the network is sure. In one 3 x 3 window L is I - 1/9 - ZZ', with Z the whitened
colours, so it is applied without being built, and only in the windows around soft pixels.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

STEPS = 8
EPSILON = 5e-5
SOFT = 0.01
LEAST_HOLD = 0.01


def polish(image: Tensor, trimap: Tensor, alpha: Tensor) -> Tensor:
    """All are B x C x H x W. The outermost two pixels keep their values."""
    free = (alpha > SOFT) & (alpha < 1 - SOFT) & (trimap == 0.5)
    free = F.pad(free[..., 2:-2, 2:-2], (2, 2, 2, 2)).flatten()
    if not free.any():
        return alpha
    width = alpha.shape[3]
    offsets = torch.tensor(
        [y * width + x for y in (-1, 0, 1) for x in (-1, 0, 1)], device=alpha.device
    )[:, None]
    places = free.nonzero()[:, 0]
    centres = free.index_fill(0, (places + offsets).flatten(), True).nonzero()[:, 0]
    windows = centres + offsets  # 9 x N pixel numbers
    basis = _whitened(image.transpose(0, 1).reshape(3, -1)[:, windows])

    # Each free pixel lies in nine windows, once in each of a window's places.
    numbers = torch.zeros_like(free, dtype=torch.int32)
    numbers[centres] = torch.arange(len(centres), dtype=torch.int32, device=alpha.device)
    rows = torch.arange(9, dtype=torch.int32, device=alpha.device)[:, None] * len(centres)
    shares = (numbers[places - offsets] + rows).flatten()
    numbers.zero_()[places] = torch.arange(
        1, len(places) + 1, dtype=torch.int32, device=alpha.device
    )
    members = numbers[windows].flatten()  # 0 stands for a fixed pixel

    def gathered(per_window: Tensor) -> Tensor:
        return per_window.flatten().index_select(0, shares).view(9, -1).sum(0)

    def laplacian(values: Tensor) -> Tensor:
        result = values - values.mean(0)
        for direction in basis:
            result.addcmul_(direction, (direction * values).sum(0), value=-1)
        return gathered(result)

    owners = places // alpha[0].numel()

    def dot(first: Tensor, second: Tensor) -> Tensor:
        """For each picture on its own, so that a tile's result does not depend on its batch."""
        if len(alpha) == 1:
            return first.dot(second)
        return (
            first.new_zeros(len(alpha))
            .index_add_(0, owners, first * second)
            .index_select(0, owners)
        )

    start = alpha.flatten()
    result = start[places]
    hold = LEAST_HOLD + (2 * result - 1).square().square().square()
    diagonal = hold + gathered(8 / 9 - torch.stack(basis).square().sum(0))
    residual = -laplacian(start[windows])
    heading = residual / diagonal
    energy = dot(residual, heading)
    for _ in range(STEPS):
        pushed = (
            laplacian(F.pad(heading, (1, 0)).index_select(0, members).view(9, -1)) + hold * heading
        )
        length = energy / (dot(heading, pushed) + 1e-20)
        result, residual = result + length * heading, residual - length * pushed
        eased = residual / diagonal
        before, energy = energy, dot(residual, eased)
        heading = eased + energy / (before + 1e-20) * heading
    return start.index_put((places,), result.clamp(0, 1)).view_as(alpha)


def _whitened(colours: Tensor) -> list[Tensor]:
    """Three 9 x N maps Z with ZZ' = C (C'C + eI)^-1 C', for centred colours C (3 x 9 x N).

    This is Gram-Schmidt on C stacked over sqrt(e) I, which is stable in single precision.
    """
    centred = colours - colours.mean(1, keepdim=True)
    ridge = EPSILON**0.5 * torch.eye(3, device=colours.device)[..., None].expand(
        -1, -1, colours.shape[2]
    )
    basis: list[Tensor] = []
    for column in torch.cat([centred, ridge], 1):
        for earlier in basis:
            column = column - earlier * (earlier * column).sum(0)
        basis.append(column * column.square().sum(0).rsqrt())
    return [direction[:9] for direction in basis]
