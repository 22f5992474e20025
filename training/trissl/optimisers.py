"""The paper's Adam and schedule, and Muon for runs that must learn in few steps."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from trissl.config import Optimiser


class Muon(torch.optim.Optimizer):
    """Momentum whose update is made orthogonal (Jordan et al., 2024). Torch's takes no kernels."""

    def __init__(self, parameters: Iterable[Tensor], rate: float) -> None:
        super().__init__(parameters, {"lr": rate})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 0.07)
                update = _orthogonal(weight.grad.lerp(momentum, 0.93).flatten(1))
                weight.mul_(1 - 0.02 * group["lr"]).sub_(
                    update.view(weight.shape), alpha=group["lr"]
                )


def _orthogonal(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which push every singular value towards 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T.contiguous()
    x = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


def build(network: nn.Module, settings: Optimiser) -> list[torch.optim.Optimizer]:
    kernels: list[Tensor] = []
    others: list[Tensor] = []
    for name, weight in network.named_parameters():
        hidden = weight.ndim == 4 and min(weight.shape[:2]) >= 16 and "encoder" not in name
        (kernels if hidden and settings.muon_rate else others).append(weight)
    adam = torch.optim.Adam(others, settings.rate, settings.betas, fused=True)
    return [adam, Muon(kernels, settings.muon_rate)] if kernels else [adam]


def schedule(step: int, steps: int, warm_up: int) -> float:
    """The share of the full rate: a linear warm-up, then a cosine down to zero."""
    if step < warm_up:
        return (step + 1) / warm_up
    return 0.5 + 0.5 * math.cos(math.pi * (step - warm_up) / (steps - warm_up))
