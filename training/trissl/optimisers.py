"""The paper's Adam and schedule, and Muon for runs that must learn in few steps."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from scribblematte import devices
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
    if devices.fast_dtype(x.device) == torch.bfloat16:
        x = x.bfloat16()
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


def build(network: nn.Module, settings: Optimiser) -> list[torch.optim.Optimizer]:
    rates = settings.muon_rate, settings.muon_encoder_rate
    kernels: tuple[list[Tensor], ...] = [], []
    others: list[Tensor] = []
    for name, weight in network.named_parameters():
        hidden, part = weight.ndim == 4 and min(weight.shape[:2]) >= 16, "encoder" in name
        (kernels[part] if hidden and rates[part] else others).append(weight)
    adam = torch.optim.Adam(others, settings.rate, settings.betas, fused=True)
    return [adam, *(Muon(group, rate) for group, rate in zip(kernels, rates, strict=True) if group)]


def schedule(step: int, steps: int, warm_up: int) -> float:
    """The share of the full rate: a linear warm-up, then a cosine down to zero."""
    if step < warm_up:
        return (step + 1) / warm_up
    return 0.5 + 0.5 * math.cos(math.pi * (step - warm_up) / (steps - warm_up))
