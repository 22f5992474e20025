"""The losses of Tri-SSL. Every tensor is B x C x H x W."""

from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor

from scribblematte.networks.base import Prediction, inset, keep_known, resize_like

SUPERVISED_WEIGHTS = (0.4, 0.2, 0.2)  # Eq. 6: output, stride 4, stride 8
PYRAMID_LEVELS = 5


def regression(error: Tensor, unknown: Tensor) -> Tensor:
    """Eq. 2, where `error` is the predicted alpha less the true one."""
    return (error.abs() * unknown).sum() / unknown.sum().clamp(min=1)


def composition(error: Tensor, unknown: Tensor, front: Tensor, back: Tensor) -> Tensor:
    """Eq. 3. Two composites of the same layers differ by (alpha error) x (F - B)."""
    contrast = (front - back).square().sum(1, keepdim=True)
    return (error.square() * contrast * unknown).sum() / unknown.sum().clamp(min=1)


def laplacian(error: Tensor) -> Tensor:
    """Eq. 4, with each level averaged. The pyramid is linear, so that of the error serves."""
    total = error.new_zeros(())
    for level in range(PYRAMID_LEVELS):
        rows, columns = (_blur_matrix(length, error.device) for length in error.shape[-2:])
        smaller = rows[::2] @ error @ columns[::2].T
        expanded = 4 * (rows[:, ::2] @ smaller @ columns[:, ::2].T)
        total = total + 2**level * (error - expanded).abs().mean()
        error = smaller
    return total


@cache
def _blur_matrix(length: int, device: torch.device) -> Tensor:
    """The 5-tap binomial filter with mirrored edges. As a matrix it is far faster on a CPU."""
    index = torch.arange(length, device=device)
    matrix = torch.zeros(length, length, device=device)
    for offset, weight in zip(range(-2, 3), (1, 4, 6, 4, 1), strict=True):
        source = (length - 1 - (length - 1 - (index + offset).abs()).abs()).abs()
        matrix = matrix + weight / 16 * (source[:, None] == index)
    return matrix


def full_size(prediction: Prediction, trimap: Tensor) -> list[Tensor]:
    """The three outputs at the trimap's size, with its sure pixels kept."""
    outputs = prediction.alpha, *(resize_like(side, trimap) for side in prediction[1:])
    return [keep_known(output.float(), _middle(trimap, output)) for output in outputs]


def _middle(maps: Tensor, output: Tensor) -> Tensor:
    """The part that an output covers, if it leaves out a margin."""
    return inset(maps, (maps.shape[3] - output.shape[3]) // 2)


def branch_loss(
    outputs: Sequence[Tensor],
    targets: Sequence[Tensor],
    weights: Sequence[float],
    trimap: Tensor,
    front: Tensor,
    back: Tensor,
) -> Tensor:
    """Eq. 5 on each output, weighted as in Eq. 6, 7 or 13."""
    total = trimap.new_zeros(())
    for output, target, weight in zip(outputs, targets, weights, strict=True):
        unknown = (_middle(trimap, output) == 0.5).float()
        error = (output - _middle(target, output)) * unknown
        layers = _middle(front, output), _middle(back, output)
        terms = regression(error, unknown) + composition(error, unknown, *layers)
        total = total + weight * (terms + laplacian(error))
    return total
