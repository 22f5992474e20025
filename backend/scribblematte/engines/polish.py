"""A few steps of closed-form matting (Levin et al., 2008), from the network's alpha and held to it.

The two err in different places: the network copes with wide bands and holes, and the solver is
exact on fine strands. This minimises a'La + sum w (a - a0)^2 by conjugate gradients, where w is
large wherever the network is sure. In one 3 x 3 window L is I - 1/9 - ZZ', with Z the whitened
colours, so it is applied without being built, and only in the windows centred on soft pixels.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

STEPS = 10
EPSILON = 5e-5
SOFT = 0.01
LEAST_HOLD = 0.01


def polish(image: Tensor, trimap: Tensor, alpha: Tensor) -> Tensor:
    """All are B x C x H x W. The outermost pixels keep their values."""
    free = ((alpha - 0.5).abs_() < 0.5 - SOFT) & (trimap == 0.5)
    places = F.pad(free[..., 1:-1, 1:-1], (1, 1, 1, 1)).flatten().nonzero()[:, 0].int()
    count, width = len(places), alpha.shape[3]
    if not count:
        return alpha
    offsets = places.new_tensor([y * width + x for y in (-1, 0, 1) for x in (-1, 0, 1)])
    windows = places + offsets[:, None]  # 9 x N pixel numbers
    basis = _whitened([_taken(plane, windows) for plane in image.unbind(1)])

    # The free pixels are numbered from 1, and 0 stands for a fixed one. Two of them lie in each
    # other's windows, at opposite places.
    numbers = torch.zeros_like(free, dtype=torch.int32).flatten()
    numbers[places] = torch.arange(1, count + 1, dtype=torch.int32, device=alpha.device)
    members = _taken(numbers, windows)
    shares = members + (count + 1) * places.new_tensor(range(8, -1, -1))[:, None]
    scratch = alpha.new_zeros(9, count + 1)
    per_window = scratch[:, 1:]

    def laplacian(values: Tensor) -> Tensor:
        torch.sub(values, values.mean(0), out=per_window)
        for direction in basis:
            per_window.addcmul_(direction, (direction * values).sum(0), value=-1)
        return _taken(scratch, shares).sum(0)

    owners = places // alpha[0].numel()

    def dot(first: Tensor, second: Tensor) -> Tensor:
        """For each picture on its own, so that a tile's result does not depend on its batch."""
        if len(alpha) == 1:
            return first.dot(second)
        return _taken(first.new_zeros(len(alpha)).index_add_(0, owners, first * second), owners)

    start = _taken(alpha, windows)
    result = start[4]
    hold = LEAST_HOLD + (2 * result - 1).square().square().square()
    per_window.fill_(8 / 9)
    for direction in basis:
        per_window.addcmul_(direction, direction, value=-1)
    diagonal = hold + _taken(scratch, shares).sum(0)
    residual = -laplacian(start)
    heading = residual / diagonal
    energy = dot(residual, heading)
    for _ in range(STEPS):
        pushed = laplacian(_taken(F.pad(heading, (1, 0)), members)).addcmul_(hold, heading)
        length = energy / (dot(heading, pushed) + 1e-20)
        result, residual = result + length * heading, residual - length * pushed
        eased = residual / diagonal
        before, energy = energy, dot(residual, eased)
        heading = eased + energy / (before + 1e-20) * heading
    return alpha.flatten().index_put((places,), result.clamp(0, 1)).view_as(alpha)


def _taken(values: Tensor, numbers: Tensor) -> Tensor:
    """As `take`, which is several times slower."""
    return values.reshape(-1).index_select(0, numbers.flatten()).view_as(numbers)


def _whitened(colours: list[Tensor]) -> list[Tensor]:
    """Three 9 x N maps Z with ZZ' = C (C'C + eI)^-1 C', for C the three colours, once centred.

    This is Gram-Schmidt on C stacked over sqrt(e) I, which is stable in single precision.
    """
    basis: list[Tensor] = []
    for channel, colour in enumerate(colours):
        column = F.pad(colour.sub_(colour.mean(0)), (0, 0, 0, 3))
        column[9 + channel] = EPSILON**0.5
        for earlier in basis:
            column.addcmul_(earlier, (earlier * column).sum(0), value=-1)
        basis.append(column.mul_(column.square().sum(0).rsqrt_()))
    return [direction[:9] for direction in basis]
